// Package ledger accounts for a session from its journal: what each intent cost in model calls and in attempts.
package ledger

import (
	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// Running is the result of a call or an attempt that has not ended.
const Running = "running"

// Ledger is a session's account, oldest first.
type Ledger struct {
	SessionID string `json:"session_id"`
	// JournalSeq is the last record that was read.
	JournalSeq int64            `json:"journal_seq"`
	Intents    []*IntentAccount `json:"intents"`
	// Windows hold the calls that belong to no intent, such as acknowledgements.
	Windows []*WindowAccount `json:"windows"`
	Totals  Totals           `json:"totals"`
}

// IntentAccount is all that was done for one intent.
type IntentAccount struct {
	IntentID       string                  `json:"intent_id"`
	ParentIntentID string                  `json:"parent_intent_id,omitempty"`
	Summary        string                  `json:"summary"`
	Status         blackboard.IntentStatus `json:"status"`
	CreatedAt      float64                 `json:"created_at"`
	EndedAt        float64                 `json:"ended_at,omitempty"`
	Rulings        []WindowRuling          `json:"rulings"`
	Calls          []*ModelCall            `json:"calls"`
	Tasks          []*TaskAccount          `json:"tasks"`
	Totals         Totals                  `json:"totals"`
}

// WindowAccount is what a window cost beside its intents.
type WindowAccount struct {
	WindowID   string       `json:"window_id"`
	Generation int64        `json:"generation"`
	Calls      []*ModelCall `json:"calls"`
	Totals     Totals       `json:"totals"`
}

// WindowRuling is what the fast brain made of a window.
type WindowRuling struct {
	WindowID string         `json:"window_id"`
	Relation brain.Relation `json:"relation"`
	At       float64        `json:"at"`
}

// ModelCall is one call of a brain. A think that ruled on several intents counts for the last.
type ModelCall struct {
	blackboard.CallRecord
	StartedAt float64 `json:"started_at"`
}

// TaskAccount is a stage that was handed off.
type TaskAccount struct {
	TaskID   string         `json:"task_id"`
	Key      string         `json:"key"`
	Goal     string         `json:"goal"`
	Status   handoff.Status `json:"status"`
	Attempts []*Attempt     `json:"attempts"`
}

// Attempt is one lease of a task, or one push of it. An attempt that asks a question goes on under the same number.
type Attempt struct {
	Attempt   int     `json:"attempt"`
	Worker    string  `json:"worker"`
	StartedAt float64 `json:"started_at"`
	LatencyMS int64   `json:"latency_ms,omitempty"`
	Result    string  `json:"result"`
}

// Totals add up calls and attempts.
type Totals struct {
	Calls        int   `json:"calls"`
	InputTokens  int   `json:"input_tokens"`
	OutputTokens int   `json:"output_tokens"`
	ModelMS      int64 `json:"model_ms"`
	Attempts     int   `json:"attempts"`
}

func (t *Totals) add(call *ModelCall) {
	t.Calls++
	t.InputTokens += call.InputTokens
	t.OutputTokens += call.OutputTokens
	t.ModelMS += call.LatencyMS
}
