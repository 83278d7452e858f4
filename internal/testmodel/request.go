package testmodel

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Request is a call that the server received.
type Request struct {
	// Purpose is the X-Task-Agent-Call header, and N counts the requests of that purpose from 1.
	Purpose  string
	N        int
	Received time.Time
	Header   http.Header
	Body     []byte
	Model    string
	Messages []Message
	// Tools names the tools on offer.
	Tools []string
	// Input holds the texts to embed.
	Input []string

	wantsUsage bool
	done       chan struct{}

	mu      sync.Mutex
	tokens  []string
	written []time.Time
	aborted bool
}

// Message is one turn of a request's conversation.
type Message struct {
	Role       string `json:"role"`
	Content    string `json:"content"`
	ToolCallID string `json:"tool_call_id"`
}

func readRequest(r *http.Request) (*Request, error) {
	request := &Request{Purpose: r.Header.Get("X-Task-Agent-Call"), Received: time.Now(), Header: r.Header, done: make(chan struct{})}
	var err error
	if request.Body, err = io.ReadAll(r.Body); err != nil {
		return nil, err
	}
	var body struct {
		Model    string
		Messages []Message
		Input    []string
		Tools    []struct{ Function struct{ Name string } }
		Options  struct {
			Usage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	err = json.Unmarshal(request.Body, &body)
	request.Model, request.Messages, request.Input, request.wantsUsage = body.Model, body.Messages, body.Input, body.Options.Usage
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	return request, err
}

// Prompt joins the text of all messages.
func (r *Request) Prompt() string {
	var prompt strings.Builder
	for _, message := range r.Messages {
		prompt.WriteString(message.Content)
		prompt.WriteByte('\n')
	}
	return prompt.String()
}

// Last is the text of the last message.
func (r *Request) Last() string {
	if len(r.Messages) == 0 {
		return ""
	}
	return r.Messages[len(r.Messages)-1].Content
}

// Done is closed when the reply has ended, or the client has gone.
func (r *Request) Done() <-chan struct{} { return r.done }

// Aborted reports whether the client left before the reply ended.
func (r *Request) Aborted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.aborted
}

// WrittenAt says when the server began to write the token that first completed text. For "" it is the first token.
func (r *Request) WrittenAt(text string) (at time.Time, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := tokenCompleting(r.tokens, text); i >= 0 && i < len(r.written) {
		return r.written[i], true
	}
	return time.Time{}, false
}

// Written counts the tokens of text that the server has written.
func (r *Request) Written() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.written)
}
