package aisdk

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/taskagent/task-agent/web/exchange"
)

type chunk = exchange.Event

// Header, with the value Version, marks a response as a UI message stream.
const (
	Header  = "X-Vercel-Ai-Ui-Message-Stream"
	Version = "v1"
)

// view writes one assistant message. The client can take back only a whole step, so each text begins one, and the
// rest of that step is kept, to be sent again.
type view struct {
	send      func(any)
	continued message
	id        string
	step      []chunk
	open      int
}

// View returns the view that sends the response's chunks.
func (in *Input) View(send func(any)) exchange.View {
	return &view{send: send, continued: in.continued()}
}

func (v *view) Begin(response *exchange.Response) {
	v.id = cmp.Or(v.continued.ID, response.ID())
	v.send(chunk{"type": "start", "messageId": v.id})
	for _, p := range v.continued.Parts {
		switch {
		case p.askID() == "" || p.State != "approval-responded":
		case !response.Taken[p.askID()]:
			v.expire(p)
		case p.Approval.Approved != nil && *p.Approval.Approved:
			v.send(chunk{"type": "tool-output-available", "toolCallId": p.ToolCallID, "output": chunk{"approved": true}})
		default:
			v.send(chunk{"type": "tool-output-denied", "toolCallId": p.ToolCallID})
		}
	}
	// In a new step, the calls that were just answered do not make the client send them again.
	v.send(chunk{"type": "start-step"})
}

func (v *view) expire(p part) {
	v.send(chunk{"type": "tool-output-error", "toolCallId": p.ToolCallID, "errorText": "This was already settled."})
}

func (v *view) add(c chunk) {
	v.step = append(v.step, c)
	v.send(c)
}

func (v *view) Open(id string) {
	if v.open == 0 && len(v.step) > 0 {
		v.step = nil
		v.send(chunk{"type": "finish-step"})
		v.send(chunk{"type": "start-step"})
	}
	v.open++
	v.add(chunk{"type": "text-start", "id": id})
}

func (v *view) Append(id, text string) { v.add(chunk{"type": "text-delta", "id": id, "delta": text}) }

func (v *view) Close(label exchange.Label) {
	v.open--
	v.add(chunk{"type": "text-end", "id": label.MessageID, "providerMetadata": chunk{"taskAgent": label}})
}

func (v *view) Withdraw(id string) {
	v.open--
	v.step = slices.DeleteFunc(v.step, func(c chunk) bool { return c["id"] == id })
	v.send(chunk{"type": "reset-step"})
	for _, c := range v.step {
		v.send(c)
	}
}

func (v *view) Card(card exchange.Card) {
	v.add(chunk{"type": stagePart, "id": card.TaskID, "data": card})
}

func (v *view) End(ending exchange.Ending) {
	defer v.send(json.RawMessage("[DONE]"))
	if ending.Failure != nil {
		v.send(chunk{"type": "error", "errorText": ending.Failure.Message})
		return
	}
	finish := chunk{"type": "finish", "finishReason": "stop"}
	if ending.Outcome != "" {
		finish["messageMetadata"] = chunk{"outcome": ending.Outcome}
	}
	if len(ending.Asks) > 0 {
		finish["finishReason"] = "tool-calls"
	}
	v.ask(ending.Asks)
	v.send(chunk{"type": "finish-step"})
	v.send(finish)
}

// ask leaves the message with one waiting call for each open ask, and no others.
func (v *view) ask(asks []exchange.Ask) {
	waiting := map[string]bool{}
	for _, p := range v.continued.Parts {
		if id := p.askID(); id != "" && (p.State == "approval-requested" || p.State == "input-available") {
			waiting[id] = true
			if !slices.ContainsFunc(asks, func(ask exchange.Ask) bool { return ask.ID == id }) {
				v.expire(p)
			}
		}
	}
	for _, ask := range asks {
		switch id := callID(ask.ID, v.id); {
		case waiting[ask.ID]:
		case ask.Approval:
			v.send(chunk{"type": "tool-input-available", "toolCallId": id, "toolName": approvalTool, "input": ask, "providerExecuted": true})
			v.send(chunk{"type": "tool-approval-request", "toolCallId": id, "approvalId": id})
		default:
			v.send(chunk{"type": "tool-input-available", "toolCallId": id, "toolName": questionTool, "input": ask})
		}
	}
}
