package agui

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/web/exchange"
)

type event = exchange.Event

// view keeps a copy of the client's messages, because only a snapshot of them all can take one back.
type view struct {
	input   *Input
	send    func(any)
	written []*message
}

type message struct {
	id       string
	content  strings.Builder
	metadata event
}

// View returns the view that sends the run's events.
func (in *Input) View(send func(any)) exchange.View { return &view{input: in, send: send} }

func (v *view) Begin(*exchange.Response) {
	v.send(event{"type": "RUN_STARTED", "threadId": v.input.ThreadID, "runId": v.input.RunID})
}

func (v *view) find(id string) *message {
	for _, m := range slices.Backward(v.written) {
		if m.id == id {
			return m
		}
	}
	return nil
}

func (v *view) Open(id string) {
	opened := &message{id: id, metadata: event{}}
	// A client that left half-way through a message has its beginning.
	v.input.Messages = slices.DeleteFunc(v.input.Messages, func(raw json.RawMessage) bool {
		same := gjson.GetBytes(raw, "id").Str == id
		if same {
			opened.content.WriteString(gjson.GetBytes(raw, "content").Str)
		}
		return same
	})
	v.written = append(v.written, opened)
	v.send(event{"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant"})
}

func (v *view) Append(id, text string) {
	v.find(id).content.WriteString(text)
	v.send(event{"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": text})
}

func (v *view) Close(label exchange.Label) {
	closed := v.find(label.MessageID)
	closed.metadata["taskAgent"] = label
	v.send(event{"type": "TEXT_MESSAGE_END", "messageId": closed.id, "metadata": closed.metadata})
}

func (v *view) Withdraw(id string) {
	v.send(event{"type": "TEXT_MESSAGE_END", "messageId": id})
	v.written = slices.DeleteFunc(v.written, func(m *message) bool { return m.id == id })
	messages := []any{}
	for _, raw := range v.input.Messages {
		// A snapshot with no activities leaves the client's own, which are the cards, as they are.
		if gjson.GetBytes(raw, "role").Str != "activity" {
			messages = append(messages, raw)
		}
	}
	for _, m := range v.written {
		messages = append(messages, event{"id": m.id, "role": "assistant", "content": m.content.String(), "metadata": m.metadata})
	}
	v.send(event{"type": "MESSAGES_SNAPSHOT", "messages": messages})
}

func (v *view) Card(card exchange.Card) {
	v.send(event{"type": "ACTIVITY_SNAPSHOT", "messageId": card.TaskID, "activityType": "stage", "content": card})
}

func (v *view) End(ending exchange.Ending) {
	if failure := ending.Failure; failure != nil {
		v.send(event{"type": "RUN_ERROR", "code": failure.Code, "message": failure.Message})
		return
	}
	finished := event{"type": "RUN_FINISHED", "threadId": v.input.ThreadID, "runId": v.input.RunID}
	switch {
	case len(ending.Asks) > 0:
		var interrupts []event
		for _, ask := range ending.Asks {
			interrupts = append(interrupts, interrupt(ask))
		}
		finished["outcome"] = event{"type": "interrupt", "interrupts": interrupts}
	case ending.Outcome == chat.Cancelled:
		finished["outcome"] = event{"type": "cancelled"}
	case ending.Outcome != "":
		finished["result"] = event{"outcome": ending.Outcome}
	}
	v.send(finished)
}

func interrupt(ask exchange.Ask) event {
	reason, field, kind := "input_required", "text", "string"
	if ask.Approval {
		reason, field, kind = "confirmation", "approved", "boolean"
	}
	return event{
		"id": ask.ID, "reason": reason, "message": ask.Text, "metadata": event{"taskAgent": ask},
		"responseSchema": event{"type": "object", "properties": event{field: event{"type": kind}}, "required": []string{field}},
	}
}
