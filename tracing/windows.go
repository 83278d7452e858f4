package tracing

import (
	"slices"
	"sync"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/tracing/observe"
)

const (
	// longestQuiet is how long a window's span stays open with no step, and doubtedQuiet how long once another node
	// may have ended its runs.
	longestQuiet = 5 * time.Minute
	doubtedQuiet = 10 * time.Second
	// maxOpen is per session. Past it, the oldest window's span ends early.
	maxOpen = 64
)

// window is the root span of a trace. It stays open until the brains have finished with the window, because Langfuse
// shows the root's input and output as those of the whole trace.
type window struct {
	span
	// cut is the last entry of the window.
	cut    int64
	said   []utterance
	giveUp time.Time
}

type utterance struct {
	Role    string    `json:"role"`
	Kind    chat.Kind `json:"kind"`
	Content string    `json:"content"`
}

// openWindows holds the open spans of each session.
type openWindows struct {
	mu        sync.Mutex
	bySession map[string][]*window
}

func (t *Tracer) endWindows(ended []*window) {
	for _, w := range ended {
		if len(w.said) > 0 {
			w.output = w.said
		}
		t.emit(w.span)
	}
}

// follow opens the windows of a step, and takes those that it has finished.
func (o *openWindows) follow(step *observe.Step) []*window {
	o.mu.Lock()
	defer o.mu.Unlock()
	open := append(o.bySession[step.SessionID], opened(step)...)
	if origin, lost := lostWindow(step); lost && !slices.ContainsFunc(open, func(w *window) bool { return w.origin == origin }) {
		open = append(open, newWindow(step, origin, subjectOf(step.Before, step.Run)))
	}
	for _, w := range open {
		w.hear(step)
	}
	return o.take(step.SessionID, open, func(w *window) bool {
		return !w.busy(step.After) || len(open) > maxOpen && w == open[0]
	})
}

func newWindow(step *observe.Step, origin blackboard.Origin, input any) *window {
	w := &window{span: stepSpan(step, windowSpan, "span", origin), cut: step.After.Turn.Cut, giveUp: time.Now().Add(longestQuiet)}
	w.start, w.input = instant(origin.At), input
	return w
}

// opened returns the windows that a step took: one that the service cut, one that was submitted, or both in that order.
func opened(step *observe.Step) (windows []*window) {
	for _, record := range step.Records {
		origin, ok := record.Payload.(blackboard.Origin)
		switch {
		case !ok || record.Type != blackboard.RecordWindow:
		case step.Window == nil:
			windows = append(windows, newWindow(step, origin, unread(step.After, step.Before.Turn.Cut, step.After.Turn.Cut)))
		case origin == step.After.Turn.Latest:
			windows = append(windows, newWindow(step, origin, slices.Clone(step.Window.Events)))
		default:
			windows = append(windows, newWindow(step, origin, unread(step.Before, step.Before.Turn.Cut, step.Before.Counters.Entries)))
		}
	}
	return windows
}

// lostWindow names a window whose open span went down with the node that was ruling on it or writing its first plan.
func lostWindow(step *observe.Step) (blackboard.Origin, bool) {
	if !step.Rescued {
		return blackboard.Origin{}, false
	}
	run := step.Run
	intent := step.Before.Intent(run.IntentID)
	planning := run.Purpose == brain.Deep && intent != nil && intent.ParentID == "" && intent.Spent.Revisions == 0
	return run.Origin, run.Purpose == brain.Think || planning
}

func (w *window) hear(step *observe.Step) {
	if w.running(step.Before) || w.running(step.After) {
		w.end, w.giveUp = instant(step.At), time.Now().Add(longestQuiet)
	}
	for _, record := range step.Records {
		message, ok := record.Payload.(*chat.Message)
		if !ok || message.Generation != w.origin.Generation {
			continue
		}
		w.end, w.said = instant(step.At), append(w.said, utterance{brain.RoleAssistant, message.Kind, message.Text})
		if message.Payload.Outcome == chat.Failed {
			w.fault = string(message.Payload.Reason)
		}
	}
}

func (w *window) running(state *blackboard.State) bool {
	return slices.ContainsFunc(state.Runs, func(run *blackboard.Run) bool {
		return run.Origin.Generation == w.origin.Generation && run.Purpose != brain.Summarize
	})
}

// busy reports whether the window has a run, waits for one, or has output that waits for a ruling.
func (w *window) busy(state *blackboard.State) bool {
	return w.running(state) || w.cut > max(state.Turn.Tried, state.Turn.Ruled) ||
		slices.ContainsFunc(state.Held, func(held *blackboard.Held) bool {
			intent := state.Intent(held.IntentID)
			return intent != nil && intent.Brief.Origin.Generation == w.origin.Generation
		})
}

// doubt notes that a run was cancelled, perhaps by a step that this node will never see.
func (o *openWindows) doubt(sessionID string, origin blackboard.Origin) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, w := range o.bySession[sessionID] {
		if w.origin == origin {
			w.giveUp = time.Now().Add(doubtedQuiet)
		}
	}
}

func (o *openWindows) takeAll(ended func(*window) bool) (taken []*window) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for sessionID, open := range o.bySession {
		taken = append(taken, o.take(sessionID, open, ended)...)
	}
	return taken
}

// take keeps those of a session's windows that have not ended, and returns the others.
func (o *openWindows) take(sessionID string, open []*window, ended func(*window) bool) (taken []*window) {
	var kept []*window
	for _, w := range open {
		if ended(w) {
			taken = append(taken, w)
		} else {
			kept = append(kept, w)
		}
	}
	if len(kept) == 0 {
		delete(o.bySession, sessionID)
	} else {
		o.bySession[sessionID] = kept
	}
	return taken
}
