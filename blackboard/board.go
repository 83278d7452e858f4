package blackboard

import (
	"encoding/json"

	"github.com/taskagent/task-agent/handoff"
)

// Board is a session as operators see it: its live intents and the latest finished ones, oldest first.
type Board struct {
	SessionID  string       `json:"session_id"`
	Epoch      string       `json:"epoch"`
	Intents    []IntentView `json:"intents"`
	Tasks      []TaskView   `json:"tasks"`
	Facts      []Fact       `json:"facts,omitempty"`
	Processing Processing   `json:"processing"`
	Profile    Profile      `json:"profile"`
	// LastSeq is the seq of the latest stored frame, and JournalSeq that of the latest journal event.
	LastSeq    int64 `json:"last_seq"`
	JournalSeq int64 `json:"journal_seq"`
}

// IntentStatus says whether an intent is live, or how it ended.
type IntentStatus string

// The statuses of an intent.
const (
	IntentActive     IntentStatus = "active"
	IntentCompleted  IntentStatus = "completed"
	IntentFailed     IntentStatus = "failed"
	IntentSuperseded IntentStatus = "superseded"
	IntentCancelled  IntentStatus = "cancelled"
)

// IntentView is one thing that the user wants.
type IntentView struct {
	IntentID     string       `json:"intent_id"`
	RootIntentID string       `json:"root_intent_id"`
	Summary      string       `json:"summary"`
	Status       IntentStatus `json:"status"`
	SupersededBy string       `json:"superseded_by,omitempty"`
	// PlanOpen is true while more stages may come.
	PlanOpen   bool    `json:"plan_open"`
	Revisions  int     `json:"revisions"`
	Generation int64   `json:"generation"`
	CreatedAt  float64 `json:"created_at"`
	EndedAt    float64 `json:"ended_at,omitempty"`
	// ParentIntentID and ParentTaskID are set on a child intent. Cleanup marks one that cancels another's tries.
	ParentIntentID string `json:"parent_intent_id,omitempty"`
	ParentTaskID   string `json:"parent_task_id,omitempty"`
	Cleanup        bool   `json:"cleanup,omitempty"`
	// Plan is absent while the plan is no more than its stages.
	Plan *Plan `json:"plan,omitempty"`
	// Playbook is the one that the ruling named, with what code made of that.
	Playbook *PlaybookChoice `json:"playbook,omitempty"`
}

// TaskView is a task's card with its place in the plan and what has become of it.
type TaskView struct {
	handoff.TaskGoalCard
	Stage handoff.Stage `json:"stage"`
	// Worker is set while a lease is held.
	Worker  string `json:"worker,omitempty"`
	Attempt int    `json:"attempt"`
	// Checking is true while a model verifies a reported success.
	Checking bool `json:"checking,omitempty"`
	// ChildIntentID is set once the stage is being planned as an intent of its own.
	ChildIntentID string `json:"child_intent_id,omitempty"`
	// Waiting is "answer" or "approval" while the task waits for the user, and Question says for what.
	Waiting      string          `json:"waiting,omitempty"`
	Question     string          `json:"question,omitempty"`
	FeedbackText string          `json:"feedback_text,omitempty"`
	Output       json.RawMessage `json:"output,omitempty"`
	CreatedAt    float64         `json:"created_at"`
	StartedAt    float64         `json:"started_at,omitempty"`
	EndedAt      float64         `json:"ended_at,omitempty"`
}

// Phase says what a session's brains are doing.
type Phase string

// The phases. Interrupted means that a user message without a ruling holds other work back.
const (
	PhaseIdle        Phase = "idle"
	PhaseFast        Phase = "fast_thinking"
	PhaseDeep        Phase = "deep_thinking"
	PhaseInterrupted Phase = "interrupted"
)

// Processing is a session's phase and the generation of its latest window.
type Processing struct {
	Phase      Phase `json:"phase"`
	Generation int64 `json:"generation"`
}
