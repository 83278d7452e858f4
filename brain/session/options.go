package session

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/tracing/observe"
)

// Options configure a Service. The zero value runs in memory with the offline planner.
type Options struct {
	// Store keeps the sessions. The caller closes it after Service.Close.
	Store blackboard.Store
	// Fast and Deep are the brains. If only one is set it serves as both; if neither is, the offline planner does.
	Fast, Deep brain.Brain

	// Chat gets every session's message frames, and Handoffs every task event: in order within a session, at least
	// once, and retried across restarts. An error may have the methods RetryAfter() time.Duration and Permanent() bool.
	// For deltas, subscribe to a session instead.
	Chat, Handoffs chat.Adapter
	// Dispatch is push by default if Handoffs is set, and claim otherwise.
	Dispatch handoff.Mode
	// Actions are the operator's entries in the catalogue.
	Actions []handoff.Action
	// Review says which plans are scored and revised. By default, those with a high-risk stage.
	Review blackboard.ReviewMode
	// Playbooks are plans that are reused for known requests.
	Playbooks PlaybookOptions
	// Speculate starts the deep brain beside the fast one, before it is known that a message needs a plan.
	Speculate bool

	// Observers, such as a *tracing.Metrics, hear of each step that this node stores and each brain that it calls.
	Observers []observe.Observer
	// Tracer, such as a *tracing.Tracer, is an observer that also gets what the brains wrote. With one, each window
	// has a span, and each handoff a traceparent within it.
	Tracer observe.Observer

	Limits Limits
	Logger *slog.Logger
}

// Limits bound what sessions may use. A zero field takes its default.
type Limits struct {
	// WindowsPerSecond is per session: 50.
	WindowsPerSecond float64
	// LiveIntents is per session: 16. Stages is per plan: 64. ModelCalls is in flight on this node: 2048.
	LiveIntents, Stages, ModelCalls int
	// Stored events are cut into a window after QuietGap with no more (400 ms), or LongestWait after the first (2 s).
	QuietGap, LongestWait time.Duration
	// Unclaimed is how long a task is on offer before the user is told: 2 minutes.
	Unclaimed time.Duration
	// SessionTTL is how long a session that nobody calls is kept: until it is deleted.
	SessionTTL time.Duration
}

// Settings returns the part of the options that the rules read, with the defaults filled in.
func (o Options) Settings() blackboard.Settings {
	dispatch := handoff.ModeClaim
	if o.Handoffs != nil {
		dispatch = handoff.ModePush
	}
	settings := blackboard.Settings{
		Dispatch:         cmp.Or(o.Dispatch, dispatch),
		WindowsPerSecond: cmp.Or(o.Limits.WindowsPerSecond, 50),
		LiveIntents:      cmp.Or(o.Limits.LiveIntents, 16),
		Stages:           cmp.Or(o.Limits.Stages, 64),
		QuietGap:         cmp.Or(o.Limits.QuietGap, 400*time.Millisecond),
		LongestWait:      cmp.Or(o.Limits.LongestWait, 2*time.Second),
		Review:           cmp.Or(o.Review, blackboard.ReviewRisky),
		Speculate:        o.Speculate,
		Unclaimed:        cmp.Or(o.Limits.Unclaimed, 2*time.Minute),
		Traced:           o.Tracer != nil,
	}
	settings.Deliver[blackboard.Frames], settings.Deliver[blackboard.Handoffs] = o.Chat != nil, o.Handoffs != nil
	return settings
}
