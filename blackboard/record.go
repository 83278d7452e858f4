package blackboard

import (
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/brain"
)

// Record is an event of the journal or of the handoff feed. Read one with a json.RawMessage or the payload's type.
type Record[P any] struct {
	Seq        int64   `json:"seq"`
	Type       string  `json:"event_type"`
	SessionID  string  `json:"session_id"`
	Generation int64   `json:"generation"`
	CreatedAt  float64 `json:"created_at"`
	// Epoch is set on the handoff feed.
	Epoch   string `json:"epoch,omitempty"`
	Payload P      `json:"payload"`
}

// The types of record, beside the task events of package handoff. Each commit begins with RecordInput and, if the
// state changed, ends with RecordChange; the others say what happened in between.
const (
	RecordInput  = "input"
	RecordChange = "state.changed"

	RecordWindow       = "window.accepted"
	RecordRuling       = "window.ruled"
	RecordInterrupting = "interrupting"
	RecordIntent       = "intent.updated"
	RecordContext      = "context.updated"
	RecordChat         = "chat.sent"
	RecordError        = "error"
	RecordReasoning    = "deep.reasoning"
	RecordMilestone    = "deep.milestone"
	RecordStage        = "deep.stage_task"
	RecordRefused      = "deep.refused"
	RecordWarning      = "deep.warning"
	RecordSummary      = "deep.final_summary"
	RecordDiscarded    = "deep.discarded"
	RecordPlan         = "plan.updated"
	RecordCorrected    = "plan.corrected"
	RecordReviewed     = "plan.reviewed"
	RecordTrust        = "fact.updated"
	RecordCallStarted  = "call.started"
	RecordCallEnded    = "call.ended"
	RecordAttemptBegan = "attempt.started"
	RecordAttemptEnded = "attempt.ended"
)

// CallRecord is the payload of call.started and call.ended.
type CallRecord struct {
	RunID    string        `json:"run_id"`
	Purpose  brain.Purpose `json:"purpose"`
	WindowID string        `json:"window_id,omitempty"`
	IntentID string        `json:"intent_id,omitempty"`
	Mode     brain.Mode    `json:"mode,omitempty"`
	brain.Call
	FirstTokenMS int64 `json:"first_token_ms,omitempty"`
	LatencyMS    int64 `json:"latency_ms,omitempty"`
	// Result is "ok", "cancelled", "handed_over" or the cause of a fault.
	Result string `json:"result,omitempty"`
}

// AttemptRecord is the payload of attempt.started and attempt.ended.
type AttemptRecord struct {
	TaskID   string `json:"task_id"`
	IntentID string `json:"intent_id"`
	Attempt  int    `json:"attempt"`
	// Lease counts the task's leases; an attempt that asks a question has several.
	Lease  int    `json:"lease"`
	Worker string `json:"worker"`
	// Result is the outcome reported, "expired" or "taken_over".
	Result string `json:"result,omitempty"`
}

// TextRecord is the payload of context.updated, error, plan.updated, fact.updated and the deep.* records.
type TextRecord struct {
	IntentID string `json:"intent_id,omitempty"`
	TaskID   string `json:"task_id,omitempty"`
	// Kind is a note's source, a fault's cause, a tag, a refused stage's key, or a fact's new trust.
	Kind string `json:"kind,omitempty"`
	Text string `json:"text"`
}

// ReviewRecord is the payload of plan.reviewed.
type ReviewRecord struct {
	IntentID string `json:"intent_id"`
	Review
}

// RulingRecord is the payload of window.ruled.
type RulingRecord struct {
	brain.Ruling
	WindowID string `json:"window_id"`
	IntentID string `json:"intent_id,omitempty"`
}

// RecordType returns the type of an encoded record without decoding the rest.
func RecordType(encoded []byte) string { return gjson.GetBytes(encoded, "event_type").Str }

// Fold rebuilds a session's state from what its store holds.
func Fold(stored Stored) (*State, error) {
	state := &State{}
	if stored.Snapshot != nil {
		if err := json.Unmarshal(stored.Snapshot, state); err != nil {
			return nil, fmt.Errorf("read the snapshot: %w", err)
		}
	}
	return state, state.Fold(stored.Tail)
}

// Fold applies the journal entries that follow s.Seq to a state that nobody else holds.
func (s *State) Fold(entries [][]byte) error {
	for _, entry := range entries {
		s.Seq++
		if RecordType(entry) != RecordChange {
			continue
		}
		var record Record[Change]
		if err := json.Unmarshal(entry, &record); err != nil {
			return fmt.Errorf("read journal record %d: %w", s.Seq, err)
		}
		if record.Seq != s.Seq {
			return fmt.Errorf("journal record %d stands where %d belongs", record.Seq, s.Seq)
		}
		s.Apply(&record.Payload)
	}
	return nil
}
