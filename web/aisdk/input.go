// Package aisdk reads the chat requests of Vercel's AI SDK, and writes its UI message stream.
package aisdk

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/web/exchange"
)

// The names under which asks appear as tool calls, and cards as data.
const (
	approvalTool = "approval"
	questionTool = "question"
	stagePart    = "data-stage"
)

// Input is the body that DefaultChatTransport posts. Its zero value stands for a request to resume.
type Input struct {
	ID        string    `json:"id"`
	Messages  []message `json:"messages"`
	Trigger   string    `json:"trigger"`
	MessageID string    `json:"messageId"`
}

type message struct {
	ID    string `json:"id"`
	Role  string `json:"role"`
	Parts []part `json:"parts"`
}

type part struct {
	Type             string          `json:"type"`
	Text             string          `json:"text"`
	State            string          `json:"state"`
	ProviderMetadata json.RawMessage `json:"providerMetadata"`
	Data             json.RawMessage `json:"data"`
	ToolCallID       string          `json:"toolCallId"`
	Output           json.RawMessage `json:"output"`
	Approval         struct {
		Approved *bool `json:"approved"`
	} `json:"approval"`
}

// callID names an ask in one message. The client finds a call by its id alone, and an ask may be in several messages.
func callID(askID, messageID string) string { return askID + "/" + messageID }

// askID is empty for a part that is not an ask.
func (p part) askID() string {
	if p.Type != "tool-"+approvalTool && p.Type != "tool-"+questionTool {
		return ""
	}
	id, _, _ := strings.Cut(p.ToolCallID, "/")
	return id
}

// Session returns the session's id, and the field that holds it.
func (in *Input) Session() (field, id string) { return "id", in.ID }

// Request returns what the input asks for.
func (in *Input) Request() (exchange.Request, error) {
	request := exchange.Request{Held: map[string]string{}}
	if len(in.Messages) == 0 {
		return request, blackboard.Refuse(blackboard.CodeInvalid, "messages: must hold at least one message")
	}
	for i, m := range in.Messages {
		switch field := fmt.Sprintf("messages[%d]", i); m.Role {
		case "user":
			request.Hear(m.said(field))
		case "assistant":
			request.Trailing = 0
			m.recall(field, &request)
		case "system":
		default:
			return request, blackboard.Refuse(blackboard.CodeInvalid, "%s.role: must be user, assistant or system", field)
		}
	}
	return request, nil
}

func (m message) said(field string) exchange.Said {
	said := exchange.Said{Field: field, ID: m.ID}
	var texts []string
	for _, p := range m.Parts {
		if p.Type == "text" {
			texts = append(texts, p.Text)
		}
		said.Attached = said.Attached || p.Type == "file"
	}
	said.Text = strings.Join(texts, "\n")
	return said
}

// recall adds what an assistant's message holds. A text has its id only once it is whole.
func (m message) recall(field string, request *exchange.Request) {
	for i, p := range m.Parts {
		switch {
		case p.Type == "text":
			request.Held[gjson.GetBytes(p.ProviderMetadata, "taskAgent.message_id").Str] = p.Text
		case p.Type == stagePart && gjson.GetBytes(p.Data, "kind").Str == "stage_result":
			request.Held[gjson.GetBytes(p.Data, "message_id").Str] = gjson.GetBytes(p.Data, "text").Str
		case p.Type == "tool-"+approvalTool && p.State == "approval-responded":
			request.Replies = append(request.Replies, exchange.Reply{
				Field: fmt.Sprintf("%s.parts[%d].approval", field, i), AskID: p.askID(), Approved: p.Approval.Approved,
			})
		case p.Type == "tool-"+questionTool && p.State == "output-available":
			request.Replies = append(request.Replies, exchange.Reply{
				Field: fmt.Sprintf("%s.parts[%d].output", field, i), AskID: p.askID(), Text: gjson.ParseBytes(p.Output).Str,
			})
		}
	}
}

// continued returns the assistant's message that the client will add the response to, if any.
func (in *Input) continued() message {
	i := slices.IndexFunc(in.Messages, func(m message) bool { return m.ID == in.MessageID })
	if i < 0 || in.MessageID == "" {
		i = len(in.Messages) - 1
	}
	if i < 0 || in.Trigger == "regenerate-message" || in.Messages[i].Role != "assistant" {
		return message{}
	}
	return in.Messages[i]
}
