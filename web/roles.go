package web

import (
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// role is what a caller is, or the set of callers that a route admits. Every route admits the operator.
type role uint8

const (
	operator role = 1 << iota
	// worker holds the worker key.
	worker
	// pushWorker is a worker under push dispatch, where it has no lease to hear and to report through.
	pushWorker
	// user holds a session token, which counts in that session alone.
	user
	// anyone needs no credentials.
	anyone
)

// caller is who sent a request.
type caller struct {
	role role
	// sessionID and expires are those of a session token.
	sessionID string
	expires   time.Time
}

func (c caller) String() string {
	if c.role == user {
		return "a session token"
	}
	return "the worker key"
}

// authorize identifies the caller, and refuses one that is not among the admitted roles.
func (c *call) authorize(admitted role) error {
	if admitted&anyone != 0 {
		return nil
	}
	who, err := c.server.keys.identify(c.Request())
	if err != nil {
		return err
	}
	if who.role == worker && c.server.service.Info().Dispatch == handoff.ModePush {
		who.role |= pushWorker
	}
	if who.role&(admitted|operator) == 0 {
		return blackboard.Refuse(blackboard.CodeForbidden, "Authorization: %v may not use this route", who)
	}
	c.caller = who
	return nil
}

// maySend refuses the events that are not the caller's to tell.
func (c caller) maySend(events []blackboard.Event) error {
	for i, event := range events {
		switch {
		case c.role == operator:
		case c.role == user && event.Type == blackboard.NLPMessage:
		case c.role&pushWorker != 0 && (event.Type == blackboard.TaskFeedback || event.Type == blackboard.ActionInfo):
		default:
			return blackboard.Refuse(blackboard.CodeForbidden, "events[%d].event_type: %v may not send %.40q", i, c, event.Type)
		}
	}
	return nil
}

// onExpiry calls f in a goroutine of its own when the caller's token expires, unless stop is called first.
func (c caller) onExpiry(f func()) (stop func() bool) {
	if c.expires.IsZero() {
		return func() bool { return false }
	}
	return time.AfterFunc(time.Until(c.expires), f).Stop
}
