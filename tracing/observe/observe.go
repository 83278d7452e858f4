// Package observe says what a service tells those who watch it. It imports no telemetry library, so a program that
// embeds the service links one only if it uses package tracing.
package observe

import (
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
)

// Observer watches one node. Its methods are called on the path of a turn and from many goroutines: they must not
// block, call the service, or change what they are given.
type Observer interface {
	// Committed is called once a step is stored, by the node that stored it, in order within a session.
	Committed(step *Step)
	// Speaking is called as the first text of a streamed message goes to the listeners.
	Speaking(sessionID string, origin blackboard.Origin)
	// Called is called after each call of a brain, also one that was cancelled.
	Called(call *Call)
}

// Step is one stored change of a session.
type Step struct {
	SessionID     string
	At            blackboard.Time
	Before, After *blackboard.State
	// Records are the journal's, with payloads of the types that the rules wrote.
	Records []blackboard.Record[any]
	// Window is set if the input was a window.
	Window *blackboard.Window
	// Run is set if the input was a run's output or end. Rescued means that the run's own node went silent.
	Run     *blackboard.Run
	Rescued bool
}

// Call is one call of a brain, with what the journal leaves out.
type Call struct {
	SessionID string
	// User is from the session's profile.
	User    string
	Run     *blackboard.Run
	Request *brain.Request
	brain.Call
	// Output is all that the brain wrote. It is kept only if the service has a tracer.
	Output string
	// FirstToken is zero if no text came.
	Began, FirstToken, Ended time.Time
	Fault                    *brain.Fault
	// Cancelled means that the session stopped listening first.
	Cancelled bool
}
