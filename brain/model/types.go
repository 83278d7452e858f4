package model

import (
	"encoding/json"

	"github.com/taskagent/task-agent/brain"
)

// Request is one chat completion.
type Request struct {
	// Purpose is sent as the X-Task-Agent-Call header.
	Purpose  brain.Purpose
	Messages []Message
	Tools    []Tool
	// ToolChoice is "auto" (the default), "required" or "none".
	ToolChoice string

	// The rest is optional: a provider that rejects one of these is asked again without it.

	// MaxTokens bounds the output, hidden reasoning included. An answer that reaches it is cut.
	MaxTokens   int
	Temperature *float64
	// Schema is a JSON Schema that the answer's text should follow.
	Schema json.RawMessage
	// Grammar is a GBNF grammar that the text must follow. It is sent only where Config.Grammar asks for it.
	Grammar string
	// CacheKey routes requests that share a prefix to the same prompt cache.
	CacheKey string
}

// Message is one turn of the conversation.
type Message struct {
	Role      string     `json:"role"`
	Content   string     `json:"content"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// ToolCallID names the call that a tool message answers.
	ToolCallID string `json:"tool_call_id,omitempty"`
}

// System makes a system message.
func System(text string) Message { return Message{Role: "system", Content: text} }

// User makes a user message.
func User(text string) Message { return Message{Role: "user", Content: text} }

// Assistant makes a message of the model's own.
func Assistant(text string, calls ...ToolCall) Message {
	return Message{Role: "assistant", Content: text, ToolCalls: calls}
}

// ToolResult makes the message that answers a tool call.
func ToolResult(callID, text string) Message {
	return Message{Role: "tool", Content: text, ToolCallID: callID}
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is the JSON Schema of the arguments.
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// ToolCall is the model's call of a Tool. Its JSON form is the provider's.
type ToolCall struct {
	ID   string
	Name string
	// Arguments is as the model wrote it, so it may not be valid JSON.
	Arguments string
	// Extra is state that the provider wants back with the call, such as Gemini's thought signature.
	Extra json.RawMessage
}

type wireToolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c ToolCall) MarshalJSON() ([]byte, error) {
	wire := wireToolCall{ID: c.ID, Type: "function", Extra: c.Extra}
	wire.Function.Name, wire.Function.Arguments = c.Name, c.Arguments
	return json.Marshal(wire)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *ToolCall) UnmarshalJSON(data []byte) error {
	var wire wireToolCall
	err := json.Unmarshal(data, &wire)
	*c = ToolCall{ID: wire.ID, Name: wire.Function.Name, Arguments: wire.Function.Arguments, Extra: wire.Extra}
	return err
}

// Chunk is the next part of a streamed answer.
type Chunk struct {
	Text string
	// Start comes with the first text, for a caller that may not read to the end. Its tokens are the prompt's estimate.
	Start *brain.Call
	// End is set on the last chunk, also on the one that comes with an error. Its Text is empty.
	End *Reply
}

// Reply is a model's answer and what it cost.
type Reply struct {
	Text      string
	ToolCalls []ToolCall
	// Call names the model that answered and counts its tokens. Its Prompt is the request's []Message.
	Call brain.Call
}

// Message is the reply as the next turn of the conversation.
func (r Reply) Message() Message { return Assistant(r.Text, r.ToolCalls...) }
