// Package chat is the one way out to a user: messages, the frames that carry them, and the adapters that send frames.
package chat

import (
	"encoding/json"

	"github.com/taskagent/task-agent/handoff"
)

// Kind says what a message is for.
type Kind string

// The kinds of message.
const (
	Acknowledgement Kind = "acknowledgement"
	Progress        Kind = "progress"
	StageResult     Kind = "stage_result"
	Blocker         Kind = "blocker"
	Final           Kind = "final"
)

// Outcome says how a request ended. Blockers use only Failed.
type Outcome string

// The outcomes.
const (
	Answered  Outcome = "answered"
	Planned   Outcome = "planned"
	Completed Outcome = "completed"
	Cancelled Outcome = "cancelled"
	Failed    Outcome = "failed"
)

// Reason says why a blocker was sent.
type Reason string

// The reasons. Question is settled by an answer to the message's task, and Approval by an approve call.
const (
	ReasonWarning     Reason = "warning"
	ReasonQuestion    Reason = "question"
	ReasonApproval    Reason = "approval"
	ReasonStageFailed Reason = "stage_failed"
	ReasonBadStage    Reason = "bad_stage"
	ReasonModelFault  Reason = "model_fault"
	ReasonLateReport  Reason = "late_report"
	ReasonUnclaimed   Reason = "unclaimed"
	ReasonRejected    Reason = "rejected"
	ReasonLimit       Reason = "limit"
)

// Message is something said to the user.
type Message struct {
	MessageID  string  `json:"message_id"`
	Kind       Kind    `json:"kind"`
	Text       string  `json:"text"`
	Generation int64   `json:"generation"`
	WindowID   string  `json:"window_id"`
	IntentID   *string `json:"intent_id"`
	TaskID     *string `json:"task_id"`
	Payload    Payload `json:"payload"`
	CreatedAt  float64 `json:"created_at"`
}

// Payload is the part of a message that programs read.
type Payload struct {
	// Status is the status of the message's task.
	Status  handoff.Status `json:"status,omitempty"`
	Reason  Reason         `json:"reason,omitempty"`
	Outcome Outcome        `json:"outcome,omitempty"`
	// Cause names a model fault, such as "key", "quota" or "stalled".
	Cause string `json:"cause,omitempty"`
	// Stage describes the message's task, so that a front end can draw the plan from frames alone.
	Stage *StageCard `json:"stage,omitempty"`
	// Action and Args are the exact call that an approval is for.
	Action string          `json:"action,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	// Revoked lists the tasks that were withdrawn since the last message that listed any.
	Revoked []string `json:"revoked,omitempty"`
}

// StageCard is a task's place in its plan.
type StageCard struct {
	Key        string   `json:"key"`
	Goal       string   `json:"goal"`
	StageIndex int      `json:"stage_index"`
	After      []string `json:"after"`
}
