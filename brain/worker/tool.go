package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/taskagent/task-agent/handoff"
)

// Tool is something that an agent can do. Query and Command make one of a Go function.
type Tool struct {
	// Action is the tool's entry in the catalogue. A tool with Scopes serves only stages that name it, since it is
	// those that the service checks against the user's scopes.
	handoff.Action
	// Run must return soon after ctx ends. Its result is encoded as JSON; a result that is a fmt.Stringer also
	// words the report of a stage that names the tool.
	Run func(ctx context.Context, args json.RawMessage) (any, error)
	// Check finds out what became of a side effect that was interrupted. It returns the result if the effect took
	// place, nil if it surely did not, and an error if it cannot tell. Without an answer, the user is asked.
	Check func(ctx context.Context, args json.RawMessage) (any, error)
	// Precondition, if set, withholds the tool until it is true of the task and what has been done for it.
	Precondition func(claim *handoff.Claim, facts []Fact) bool
	// Timeout is a minute by default.
	Timeout time.Duration

	delegate *delegation
}

// Query makes a tool of a function that changes nothing. A is a struct, from which the schema is derived: a field is
// required unless it is omitempty, and a jsonschema tag describes it. Query panics if A has no schema.
func Query[A, R any](name, description string, run func(context.Context, A) (R, error)) Tool {
	return Tool{Name: name, Description: description, Args: schemaOf[A](), Run: Typed(run)}
}

// Command is Query for a function with side effects, which runs only when allowed or approved.
func Command[A, R any](name, description string, run func(context.Context, A) (R, error)) Tool {
	tool := Query(name, description, run)
	tool.SideEffects = true
	return tool
}

// Typed fits a function to Tool.Run or Tool.Check.
func Typed[A, R any](run func(context.Context, A) (R, error)) func(context.Context, json.RawMessage) (any, error) {
	return func(ctx context.Context, encoded json.RawMessage) (any, error) {
		var args A
		if err := json.Unmarshal(encoded, &args); err != nil {
			return nil, Errorf(BadArguments, "%v", err)
		}
		return run(ctx, args)
	}
}

func schemaOf[A any]() json.RawMessage {
	schema, err := jsonschema.For[A](nil)
	if err != nil {
		panic(fmt.Sprintf("worker: a tool's argument has no schema: %v", err))
	}
	return encode(schema)
}

// Invocation is what a running tool may know of its call.
type Invocation struct {
	// IdempotencyKey stays the same whenever this call is tried again, by any worker.
	IdempotencyKey string
	// OutputBytes is how much of the encoded result is kept. A tool that can give its result in pages should fit it.
	OutputBytes int
}

type invocationKey struct{}

// InvocationOf reads the context of Tool.Run or Tool.Check.
func InvocationOf(ctx context.Context) Invocation {
	if invocation, ok := ctx.Value(invocationKey{}).(Invocation); ok {
		return invocation
	}
	return Invocation{OutputBytes: stageOutputBytes}
}

// ErrorKind tells a model what to change after a failed call.
type ErrorKind string

// The kinds of ToolError. Any other error of a tool counts as Failed.
const (
	UnknownTool  ErrorKind = "unknown_tool"
	BadArguments ErrorKind = "bad_arguments"
	Denied       ErrorKind = "denied"
	Timeout      ErrorKind = "timeout"
	Failed       ErrorKind = "failed"
)

// ErrOutcomeUnknown, in a tool's error, says that its side effect may have taken place, as when a reply was lost.
// The agent then checks or asks before it goes on.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// ToolError is why a call gave no result.
type ToolError struct {
	Kind    ErrorKind `json:"kind"`
	Message string    `json:"message"`
}

// Errorf returns a ToolError.
func Errorf(kind ErrorKind, format string, args ...any) *ToolError {
	return &ToolError{Kind: kind, Message: clip(fmt.Sprintf(format, args...), noteBytes)}
}

func (e *ToolError) Error() string { return string(e.Kind) + ": " + e.Message }
