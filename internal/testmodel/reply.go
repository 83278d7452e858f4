package testmodel

import (
	"encoding/json"
	"maps"
	"net/http"
	"sync"
	"time"
)

type object = map[string]any

// Reply is the scripted answer to one request.
type Reply struct {
	// Text is streamed as Tokenize splits it, unless Tokens gives the pieces.
	Text   string
	Tokens []string
	// Reasoning is streamed first, as reasoning_content.
	Reasoning string
	ToolCalls []ToolCall
	Pace      Pace
	// Gates hold the stream after the token that first completes each key. The key "" holds it before any token.
	Gates map[string]*Gate
	// Finish is the finish_reason. It defaults to "stop", or "tool_calls" if there are any.
	Finish string
	End    Ending

	// Status refuses the request with Error and Code. Without Status, they end the stream after its text.
	Status int
	Error  string
	Code   string
	Header http.Header
	// Raw is sent as the whole body, in place of all that the server would write.
	Raw string
}

// ToolCall is a scripted call of a tool. ID may be left empty.
type ToolCall struct{ ID, Name, Arguments string }

// Pace times a reply from the arrival of its request. Delays do not add up: a late token is followed sooner by
// the next. The zero Pace is as fast as possible.
type Pace struct {
	FirstToken      time.Duration
	TokensPerSecond float64
}

// Ending is how a stream ends after its text.
type Ending int

// The endings.
const (
	// Finished sends finish_reason, usage if it was asked for, and [DONE].
	Finished Ending = iota
	// Cut ends the response cleanly with none of them.
	Cut
	// Reset breaks the connection.
	Reset
	// Stall sends only keep-alives until the client leaves.
	Stall
)

// Say is a reply of text.
func Say(text string) Reply { return Reply{Text: text} }

// Call is a reply that calls one tool with JSON arguments.
func Call(name, arguments string) Reply {
	return Reply{ToolCalls: []ToolCall{{Name: name, Arguments: arguments}}}
}

// Fail is an HTTP error in OpenAI's form.
func Fail(status int, message string) Reply { return Reply{Status: status, Error: message} }

// HoldAfter returns the reply with a gate after text, or before the first token if text is empty.
func (r Reply) HoldAfter(text string, gate *Gate) Reply {
	gates := map[string]*Gate{text: gate}
	maps.Copy(gates, r.Gates)
	r.Gates = gates
	return r
}

func (r Reply) errorBody() object {
	return object{"error": object{"message": r.Error, "code": r.Code}}
}

func (r Reply) refuse(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	if r.Raw != "" {
		_, _ = w.Write([]byte(r.Raw))
		return
	}
	_ = json.NewEncoder(w).Encode(r.errorBody())
}

// Gate holds streams until a test opens it.
type Gate struct {
	reached, opened chan struct{}
	reach, open     sync.Once
}

// NewGate returns a closed gate.
func NewGate() *Gate { return &Gate{reached: make(chan struct{}), opened: make(chan struct{})} }

// Reached is closed once a stream has written all that comes before the gate.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Open lets all streams through, now and later.
func (g *Gate) Open() { g.open.Do(func() { close(g.opened) }) }
