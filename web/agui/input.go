// Package agui reads and writes AG-UI, the Agent-User Interaction protocol.
package agui

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/web/exchange"
)

// Input is the part of a RunAgentInput that counts here.
type Input struct {
	ThreadID string `json:"threadId"`
	RunID    string `json:"runId"`
	// Messages stay as they came, since a snapshot gives them back.
	Messages []json.RawMessage `json:"messages"`
	Resume   []struct {
		InterruptID string          `json:"interruptId"`
		Status      string          `json:"status"`
		Payload     json.RawMessage `json:"payload"`
	} `json:"resume"`
}

// Session returns the session's id, and the field that holds it.
func (in *Input) Session() (field, id string) { return "threadId", in.ThreadID }

// Request returns what the input asks for.
func (in *Input) Request() (exchange.Request, error) {
	request := exchange.Request{Held: map[string]string{}}
	if in.RunID == "" {
		return request, blackboard.Refuse(blackboard.CodeInvalid, "runId: is required")
	}
	for i, raw := range in.Messages {
		message, field := gjson.ParseBytes(raw), fmt.Sprintf("messages[%d]", i)
		switch message.Get("role").Str {
		case "":
			return request, blackboard.Refuse(blackboard.CodeInvalid, "%s.role: is required", field)
		case "user":
			request.Hear(said(field, message))
		case "assistant":
			request.Held[message.Get("id").Str], request.Trailing = message.Get("content").Str, 0
		}
	}
	for i, entry := range in.Resume {
		switch field := fmt.Sprintf("resume[%d]", i); entry.Status {
		case "resolved":
			request.Replies = append(request.Replies, reply(field+".payload", entry.InterruptID, gjson.ParseBytes(entry.Payload)))
		case "cancelled": // It stays open: passing over a question is no decision.
		default:
			return request, blackboard.Refuse(blackboard.CodeInvalid, "%s.status: must be resolved or cancelled", field)
		}
	}
	return request, nil
}

func said(field string, message gjson.Result) exchange.Said {
	content := message.Get("content")
	said := exchange.Said{Field: field, ID: message.Get("id").Str, Text: content.Str}
	if content.IsArray() {
		var texts []string
		for _, part := range content.Array() {
			texts = append(texts, part.Get("text").Str)
			said.Attached = said.Attached || part.Get("type").Str != "text"
		}
		said.Text = strings.Join(texts, "\n")
	}
	return said
}

func reply(field, askID string, payload gjson.Result) exchange.Reply {
	reply := exchange.Reply{Field: field, AskID: askID, Text: payload.Get("text").Str}
	if approved := payload.Get("approved"); approved.IsBool() {
		reply.Approved = new(approved.Bool())
	}
	return reply
}
