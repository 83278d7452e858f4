// Package handoff is what action agents see: task cards, the v1 envelope, and the calls of a lease.
package handoff

import "encoding/json"

// SchemaVersion names the envelope's schema.
const SchemaVersion = "task-agent.action-handoff.v1"

// Status says how far a task has come.
type Status string

// The statuses of a task.
const (
	Draft      Status = "draft"
	Active     Status = "active"
	Partial    Status = "partial"
	Blocked    Status = "blocked"
	Completed  Status = "completed"
	Failed     Status = "failed"
	Superseded Status = "superseded"
	Cancelled  Status = "cancelled"
)

// Final reports whether the status can never change again.
func (s Status) Final() bool { return s == Completed || s.Revoked() }

// Revoked reports whether the task was withdrawn before it was done.
func (s Status) Revoked() bool { return s == Superseded || s == Cancelled }

// Priority orders the tasks on offer.
type Priority string

// The priorities.
const (
	PriorityLow    Priority = "low"
	PriorityNormal Priority = "normal"
	PriorityHigh   Priority = "high"
)

// Risk says whether a stage needs a person's approval and must not be repeated unasked.
type Risk string

// The risks.
const (
	RiskLow  Risk = "low"
	RiskHigh Risk = "high"
)

// Source names what planned a stage.
type Source string

// The sources.
const (
	FastBrain Source = "fast_brain"
	DeepBrain Source = "deep_brain"
	Playbook  Source = "playbook"
)

// TaskGoalCard is one stage of a plan. Its keys are fixed by the v1 schema; lists are never null.
type TaskGoalCard struct {
	TaskID             string   `json:"task_id"`
	IntentID           string   `json:"intent_id"`
	Goal               string   `json:"goal"`
	ContextSummary     string   `json:"context_summary"`
	Constraints        []string `json:"constraints"`
	Priority           Priority `json:"priority"`
	CompletionCriteria []string `json:"completion_criteria"`
	Status             Status   `json:"status"`
	SupersededBy       *string  `json:"superseded_by"`
	ParentTaskID       *string  `json:"parent_task_id"`
	RootIntentID       string   `json:"root_intent_id"`
	StageIndex         int      `json:"stage_index"`
	StageLabel         *string  `json:"stage_label"`
	IsFinal            bool     `json:"is_final"`
}

// Dispatch says where a handoff came from.
type Dispatch struct {
	Source     Source  `json:"source"`
	Generation int64   `json:"generation"`
	SessionID  string  `json:"session_id"`
	WindowID   string  `json:"window_id"`
	CreatedAt  float64 `json:"created_at"`
}

// Handoff is the v1 envelope. Its keys are fixed; anything further goes in Stage.
type Handoff struct {
	HandoffID     string       `json:"handoff_id"`
	SchemaVersion string       `json:"schema_version"`
	Task          TaskGoalCard `json:"task"`
	Dispatch      Dispatch     `json:"dispatch"`
}

// Stage travels beside a handoff with all that the v1 envelope has no key for.
type Stage struct {
	Key string `json:"key"`
	// After holds the keys of the stages that this one follows.
	After  []string        `json:"after"`
	Action string          `json:"action,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	Risk   Risk            `json:"risk"`
	// Approved is true once a person has approved exactly this Action and Args.
	Approved   bool            `json:"approved,omitempty"`
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
	Redo       bool            `json:"redo,omitempty"`
	// Phase is set on a try and on what settles it. Settles is then the try's task id.
	Phase       string `json:"phase,omitempty"`
	Settles     string `json:"settles,omitempty"`
	Traceparent string `json:"traceparent,omitempty"`
}

// The phases of try, confirm, cancel.
const (
	PhaseTry     = "try"
	PhaseConfirm = "confirm"
	PhaseCancel  = "cancel"
)

// The types of the task events.
const (
	TaskCreated    = "task.created"
	TaskReady      = "task.ready"
	TaskUpdated    = "task.updated"
	TaskSuperseded = "task.superseded"
	TaskCancelled  = "task.cancelled"
)

// Notice is the payload of every task event. Only task.created has Handoff and Stage.
type Notice struct {
	TaskID       string   `json:"task_id"`
	IntentID     string   `json:"intent_id"`
	Key          string   `json:"key"`
	Status       Status   `json:"status"`
	SupersededBy string   `json:"superseded_by,omitempty"`
	Handoff      *Handoff `json:"handoff,omitempty"`
	Stage        *Stage   `json:"stage,omitempty"`
	// Constraints come with the task.updated that tells of a change to the card's.
	Constraints []string `json:"constraints,omitempty"`
	// The rest come with the event that lets a pushed task start or go on, and mean what they do in a Claim.
	Inputs   []Input `json:"inputs,omitempty"`
	Replaces []Input `json:"replaces,omitempty"`
	Question string  `json:"question,omitempty"`
	Answer   string  `json:"answer,omitempty"`
	Approved *Call   `json:"approved,omitempty"`
}
