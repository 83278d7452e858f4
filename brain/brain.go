// Package brain defines what a session asks of its fast and deep brains, and what their answers mean.
package brain

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/taskagent/task-agent/handoff"
)

// Brain answers a request with a stream of text in the tags of its purpose. A stream that ends without an error is
// complete; an error ends it. The stream stops promptly when ctx ends or the loop breaks.
type Brain interface {
	Stream(ctx context.Context, request *Request) iter.Seq2[Piece, error]
}

// Func makes a Brain of a function that gives its whole answer at once.
type Func func(ctx context.Context, request *Request) (string, error)

// Stream yields f's answer as one piece.
func (f Func) Stream(ctx context.Context, request *Request) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		text, err := f(ctx, request)
		yield(Piece{Text: text}, err)
	}
}

// Piece is the next part of an answer.
type Piece struct {
	Text string
	// Call, if set, describes the model call behind the answer. The latest one counts; a stream that fails yields
	// it too, before or with the error.
	Call *Call
}

// Call describes a model call for the ledger and for traces.
type Call struct {
	Model string `json:"model,omitempty"`
	// Tokens are estimated where the provider reports none.
	InputTokens  int `json:"input_tokens,omitempty"`
	OutputTokens int `json:"output_tokens,omitempty"`
	CachedTokens int `json:"cached_tokens,omitempty"`
	// Prompt is what the model was sent. It is not stored.
	Prompt any `json:"-"`
}

// Purpose says why a brain is asked.
type Purpose string

// The purposes. Deep and Diagnose, Review and Verify go to the deep brain, the others to the fast one.
const (
	Acknowledge Purpose = "acknowledge"
	Think       Purpose = "think"
	Deep        Purpose = "deep"
	Report      Purpose = "report"
	Summarize   Purpose = "summarize"
	Diagnose    Purpose = "diagnose"
	Review      Purpose = "review"
	Verify      Purpose = "verify"
)

// Plain reports whether the answer is plain text rather than tags.
func (p Purpose) Plain() bool { return p == Acknowledge || p == Report || p == Summarize }

// Fast reports whether the call goes to the fast brain.
func (p Purpose) Fast() bool { return p.Plain() || p == Think }

// Mode says what a deep run is to do with the stages already issued.
type Mode string

// The modes of a deep run.
const (
	// Plan writes the first plan, after any stage that the fast brain issued.
	Plan Mode = "plan"
	// Continue only adds the stages that a cut run did not reach, or writes refused ones again.
	Continue Mode = "continue"
	// Revise writes the whole plan again, keeping what still holds.
	Revise Mode = "revise"
)

// Request is all that a brain may know. Its size is bounded however old the session is.
type Request struct {
	Purpose   Purpose
	SessionID string
	// Now is in the user's time zone.
	Now time.Time
	// Language is "zh" or "en", judged from the user's latest words.
	Language string

	// Intents are the live intents and the last few finished ones, oldest first.
	Intents []Intent
	// Notes are recent things to know, such as late reports and system events.
	Notes []string
	// Summary condenses the talk before Talk.
	Summary string
	// Talk is the recent conversation without Window. For Summarize it is the part to condense.
	Talk []Line
	// Window is what to respond to. Its user messages must reach the model whole.
	Window []Line

	// Subject is the intent that any call but Acknowledge, Think and Summarize is about. It points into Intents.
	Subject *Intent
	Mode    Mode
	// Problems say why the brain is asked again: a failed stage, a refused stage, a missing tag.
	// For Verify they are the criteria to judge.
	Problems []string
	// Focus is the stage that Verify or Diagnose is about.
	Focus *IssuedStage

	// Facts are the latest things that plans take to be true. For Diagnose they are all that Focus rests on.
	Facts []Fact
	// Actions are the entries of the catalogue that best fit the request. With none, stages are not limited to any.
	Actions []handoff.Action
	// Playbooks are those that a Think may name, best first.
	Playbooks []Playbook
}

// Fact is a fact as a brain sees it.
type Fact struct {
	// Name is what refers to it: a key, or "i2.key" for a fact of another intent than the subject.
	Name string
	Text string
	// Source is "user", "model" or "task". Trust is verified, available, suspicious, invalid or dirty.
	Source, Trust string
}

// Constraint is a limit in the user's own words.
type Constraint struct {
	Ref, Text string
	Hard      bool
}

// Line is one event or message as text.
type Line struct {
	// ID is the event's id, where there is one.
	ID string `json:"id,omitempty"`
	// Role is RoleUser, RoleAssistant or RoleSystem.
	Role string `json:"role"`
	// Speaker names the user, or the type of a system event.
	Speaker string `json:"speaker,omitempty"`
	Text    string `json:"text"`
}

// The roles of a Line.
const (
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleSystem    = "system"
)

// Intent is an intent as a brain sees it.
type Intent struct {
	ID string
	// Ref is a short name such as "i3". A ruling's target is a Ref or an ID.
	Ref     string
	Summary string
	// Status is "active" while the intent is live.
	Status string
	// Planning is true while its plan is being written.
	Planning bool
	// Request holds the user's own words: the first request, then each amendment.
	Request     []Line
	Constraints []Constraint
	// Parts is the rest of the subject's plan as JSON: goal, context, choices, checkpoints and corrections.
	Parts string
	// FailedPaths are the goals of the subject's stages that have failed.
	FailedPaths []string
	// Stages are those issued and not revoked, in order.
	Stages []IssuedStage
}

// Words returns what the intent is about, to search by.
func (i *Intent) Words() string {
	words := i.Summary
	if count := len(i.Request); count > 0 {
		text := i.Request[count-1].Text
		words += " " + strings.ToValidUTF8(text[:min(len(text), 1000)], "")
	}
	return words
}

// IssuedStage is a stage that has a task.
type IssuedStage struct {
	Stage
	Status handoff.Status
	// Result is the latest feedback text, and Output its output as JSON.
	Result string
	Output string
	// Question is set while the stage waits for the user's answer.
	Question string
}
