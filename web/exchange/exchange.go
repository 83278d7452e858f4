// Package exchange shows a session's frames as requests and responses, for the chat protocols whose clients resend
// their whole history. It keeps nothing between requests: the history and the stored frames say where a client is.
package exchange

import (
	"encoding/json"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// Request is what a client's history amounts to.
type Request struct {
	// Said holds the user's messages, oldest first. The last Trailing of them have no other message after them.
	Said     []Said
	Trailing int
	// Held maps the ids of the service's messages that the client has to as much of their text as it has.
	Held map[string]string
	// Replies may include some that were taken before.
	Replies []Reply
	// UntilDone keeps the response open past a plan's summary, while its stages run.
	UntilDone bool
}

// Said is a user's message.
type Said struct {
	// Field names the message in a refusal.
	Field    string
	ID, Text string
	// Attached is true if the message has more than text.
	Attached bool
}

// Hear adds the next message of a history, which is the user's.
func (r *Request) Hear(said Said) {
	r.Said = append(r.Said, said)
	r.Trailing++
}

// Reply is the user's answer to a question, or decision on an approval.
type Reply struct {
	Field string
	// AskID is the id of the message that asked. A task's id would not do: it may since have asked something else.
	AskID    string
	Text     string
	Approved *bool
}

// Card is a stage as its latest message left it.
type Card struct {
	chat.StageCard
	TaskID   string         `json:"task_id"`
	IntentID *string        `json:"intent_id"`
	Status   handoff.Status `json:"status"`
	// MessageID, Kind and Text are those of that message.
	MessageID string    `json:"message_id"`
	Kind      chat.Kind `json:"kind"`
	Text      string    `json:"text"`
}

func cardOf(message *chat.Message) Card {
	return Card{
		StageCard: *message.Payload.Stage, TaskID: *message.TaskID, IntentID: message.IntentID,
		Status: message.Payload.Status, MessageID: message.MessageID, Kind: message.Kind, Text: message.Text,
	}
}

// Ask is a question or a request for approval that is still open.
type Ask struct {
	ID       string `json:"-"`
	Approval bool   `json:"-"`
	TaskID   string `json:"task_id"`
	Text     string `json:"text"`
	// Action and Args are the exact call that an approval is for.
	Action string          `json:"action,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
}

// Label is what programs may want to know of a text.
type Label struct {
	MessageID string    `json:"message_id"`
	Kind      chat.Kind `json:"kind"`
	chat.Payload
}

// Ending says how a response ended.
type Ending struct {
	// Outcome is empty if the response held none.
	Outcome chat.Outcome
	// Failure is why the request failed, or why the response was cut short.
	Failure *blackboard.Error
	Asks    []Ask
}

// View writes a response in one protocol. Texts may overlap; each that is opened is closed or withdrawn before End.
type View interface {
	Begin(response *Response)
	Open(id string)
	Append(id, text string)
	Close(label Label)
	// Withdraw takes back all of an open text.
	Withdraw(id string)
	// Card replaces the card of the same task.
	Card(card Card)
	End(ending Ending)
}

// Event is one of a protocol's JSON objects.
type Event = map[string]any
