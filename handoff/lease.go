package handoff

import "encoding/json"

// Mode says how action agents get their work.
type Mode string

// The dispatch modes. Under ModeClaim a claim is the permission to act; under ModePush task.created is.
const (
	ModeClaim Mode = "claim"
	ModePush  Mode = "push"
)

// ClaimRequest asks for one task.
type ClaimRequest struct {
	Worker  string `json:"worker"`
	WaitMS  int64  `json:"wait_ms,omitempty"`
	LeaseMS int64  `json:"lease_ms,omitempty"`
	// Actions, if not empty, limits the claim to stages that name one of them. "" stands for stages that name none.
	Actions []string `json:"actions,omitempty"`
}

// Claim is the permission to work on one task until the lease ends.
type Claim struct {
	LeaseID string  `json:"lease_id"`
	LeaseMS int64   `json:"lease_ms"`
	Attempt int     `json:"attempt"`
	Handoff Handoff `json:"handoff"`
	Stage   Stage   `json:"stage"`
	Inputs  []Input `json:"inputs"`
	// Progress is the last that an earlier lease saved, or null.
	Progress json.RawMessage `json:"progress"`
	// Answer is the user's reply to the task's last Question, which the planner may have asked.
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	// Replaces holds the last reports on the tasks whose place this one has taken, oldest first. What they did stays done.
	Replaces []Input `json:"replaces,omitempty"`
	// Approved is the call that the user allowed in reply to the task's last request for approval.
	Approved *Call `json:"approved,omitempty"`
}

// Input is the result of a stage that a task follows.
type Input struct {
	TaskID       string          `json:"task_id"`
	Key          string          `json:"key"`
	FeedbackText string          `json:"feedback_text"`
	Output       json.RawMessage `json:"output"`
}

// Call is an action with its exact arguments.
type Call struct {
	Action string          `json:"action"`
	Args   json.RawMessage `json:"args,omitempty"`
}

// Heartbeat extends a lease.
type Heartbeat struct {
	Progress json.RawMessage `json:"progress,omitempty"`
	// Actions need no TaskID.
	Actions []ActionInfo `json:"actions,omitempty"`
}

// ActionInfo tells of one thing that an agent did for a task.
type ActionInfo struct {
	TaskID     string          `json:"task_id,omitempty"`
	ActionName string          `json:"action_name"`
	Details    json.RawMessage `json:"details,omitempty"`
}

// Pulse is the reply to a Heartbeat.
type Pulse struct {
	// Cancelled asks the worker to stop and then report what it has done.
	Cancelled bool `json:"cancelled"`
	// Facts are reports that earlier attempts sent after they had lost the task.
	Facts []LateReport `json:"facts,omitempty"`
}

// LateReport is a report from a lease that no longer held its task.
type LateReport struct {
	Attempt int `json:"attempt"`
	Report
}

// Outcome is how a piece of work went.
type Outcome string

// The outcomes.
const (
	OutcomeSuccess Outcome = "success"
	OutcomeFailed  Outcome = "failed"
	OutcomeBlocked Outcome = "blocked"
	OutcomePartial Outcome = "partial"
)

// Report is an agent's feedback on a task. With OutcomeBlocked, FeedbackText is the question for the user.
type Report struct {
	Outcome      Outcome         `json:"outcome"`
	FeedbackText string          `json:"feedback_text"`
	Output       json.RawMessage `json:"output,omitempty"`
	// Approval, with OutcomeBlocked, asks the user to approve this call instead of answering a question.
	Approval *Call `json:"approval,omitempty"`
}

// Announcement lists what a worker can do.
type Announcement struct {
	Actions []Action `json:"actions"`
	// TTLMS, if set, lets the service forget the list when it has not been announced again for so long.
	TTLMS int64 `json:"ttl_ms,omitempty"`
}

// OperatorActions are entries of the operator's catalogue. Those for a worker's actions are the reply to its
// Announcement: the service checks only the call that a stage names, so the worker must apply them to any other.
type OperatorActions struct {
	Actions []Action `json:"actions,omitempty"`
}

// Action is an entry of the catalogue that stages are checked against.
type Action struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Args is a JSON Schema.
	Args json.RawMessage `json:"args,omitempty"`
	// Scopes must all be in the session's profile.
	Scopes      []string `json:"scopes,omitempty"`
	SideEffects bool     `json:"side_effects,omitempty"`
	Risk        Risk     `json:"risk,omitempty"`
	// Validators are expressions over `args` and `output` that must hold for a success to count.
	Validators []string `json:"validators,omitempty"`
}
