package blackboard

import (
	"encoding/json"

	"github.com/taskagent/task-agent/handoff"
)

// EventType says how to read an event's payload.
type EventType string

// The five event types.
const (
	NLPMessage   EventType = "nlp_message"
	TaskFeedback EventType = "task_feedback"
	ActionInfo   EventType = "action_info"
	SystemInfo   EventType = "system_info"
	Others       EventType = "others"
)

// Event is one thing that happened upstream. The service fills in a missing ID and Timestamp.
type Event struct {
	ID        string          `json:"event_id,omitempty"`
	Type      EventType       `json:"event_type"`
	Payload   json.RawMessage `json:"payload"`
	Timestamp float64         `json:"timestamp,omitempty"`
}

// Window is a group of events that is taken whole or refused whole.
type Window struct {
	ID     string  `json:"window_id,omitempty"`
	Events []Event `json:"events"`
}

// Receipt says that a window is stored.
type Receipt struct {
	SessionID  string `json:"session_id"`
	WindowID   string `json:"window_id"`
	Generation int64  `json:"generation"`
}

// Utterance is the payload of an nlp_message.
type Utterance struct {
	Speaker string `json:"speaker"`
	Text    string `json:"text"`
}

// Feedback is the payload of a task_feedback.
type Feedback struct {
	TaskID string `json:"task_id"`
	handoff.Report
}

// Information is the payload of system_info and of others.
type Information struct {
	Content  string          `json:"content"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// Profile says whom a session serves.
type Profile struct {
	User     string   `json:"user,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
	Timezone string   `json:"timezone,omitempty"`
}

// Say returns the event of a user's message.
func Say(text string) Event {
	return NewEvent(NLPMessage, Utterance{Speaker: "user", Text: text})
}

// NewEvent returns an event with the given payload. One that cannot be encoded is refused when it is submitted.
func NewEvent[P Utterance | Feedback | handoff.ActionInfo | Information](kind EventType, payload P) Event {
	encoded, _ := json.Marshal(payload)
	return Event{Type: kind, Payload: encoded}
}
