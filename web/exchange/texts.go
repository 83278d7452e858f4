package exchange

import (
	"maps"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/chat"
)

// texts turns deltas, aborts and whole messages into texts that only grow or are withdrawn.
type texts struct {
	view View
	// held is what the client had before this response.
	held map[string]string
	open map[string]*text
}

// text is a message under way. Its deltas start from the first word, also when the client has some of it.
type text struct{ streamed, shown strings.Builder }

func (t *texts) begin(id string) *text {
	if t.open[id] == nil {
		t.open[id] = &text{}
		t.open[id].shown.WriteString(t.held[id])
		t.view.Open(id)
	}
	return t.open[id]
}

func (t *texts) delta(frame *chat.Frame) {
	// An acknowledgement is short, and is often dropped half-way. Both protocols withdraw text at some cost.
	if frame.Kind == chat.Acknowledgement {
		return
	}
	current := t.begin(frame.MessageID)
	current.streamed.WriteString(frame.Text)
	if streamed := current.streamed.String(); len(streamed) > current.shown.Len() {
		more := streamed[current.shown.Len():]
		current.shown.WriteString(more)
		t.view.Append(frame.MessageID, more)
	}
}

func (t *texts) whole(message *chat.Message) {
	id := message.MessageID
	if t.open[id] == nil && t.held[id] == message.Text {
		return
	}
	rest, continues := strings.CutPrefix(message.Text, t.begin(id).shown.String())
	if !continues {
		t.withdraw(id)
		t.view.Open(id)
	}
	if rest != "" {
		t.view.Append(id, rest)
	}
	delete(t.open, id)
	label := Label{MessageID: id, Kind: message.Kind, Payload: message.Payload}
	label.Stage, label.Revoked = nil, nil // Cards say these.
	t.view.Close(label)
}

func (t *texts) withdraw(id string) {
	if t.open[id] != nil {
		delete(t.open, id)
		t.view.Withdraw(id)
	}
}

// withdrawAll clears what is unfinished when a response ends. A later response brings it whole.
func (t *texts) withdrawAll() {
	for _, id := range slices.Sorted(maps.Keys(t.open)) {
		t.withdraw(id)
	}
}
