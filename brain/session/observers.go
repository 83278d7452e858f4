package session

import (
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/tracing/observe"
)

type observers []observe.Observer

func (o Options) observers() observers {
	all := append(observers(nil), o.Observers...)
	if o.Tracer != nil {
		all = append(all, o.Tracer)
	}
	return all
}

func (all observers) committed(sessionID string, before *blackboard.State, in *rules.Input, result *rules.Result) {
	if len(all) == 0 {
		return
	}
	step := &observe.Step{SessionID: sessionID, At: in.At, Before: before, After: result.State, Records: result.Records, Window: in.Window}
	if in.Output != nil {
		step.Run = before.Run(in.Output.RunID)
		step.Rescued = step.Run != nil && step.Run.Lease.Node != "" && in.Node != "" && step.Run.Lease.Node != in.Node
	}
	for _, observer := range all {
		observer.Committed(step)
	}
}

func (all observers) speaking(sessionID string, origin blackboard.Origin) {
	for _, observer := range all {
		observer.Speaking(sessionID, origin)
	}
}

// watchedCall gathers a brain's call for the observers. A nil one does nothing.
type watchedCall struct {
	observe.Call
	keepsOutput bool
	output      strings.Builder
}

func (p *performance) watch(request *brain.Request) *watchedCall {
	if len(p.service.observers) == 0 {
		return nil
	}
	return &watchedCall{
		SessionID: p.slot.id, User: p.slot.view.Load().state.Setup.Profile.User, Run: p.run, Request: request, Began: time.Now(),
		keepsOutput: p.service.settings.Traced,
	}
}

func (w *watchedCall) take(piece brain.Piece) {
	if w == nil {
		return
	}
	if piece.Call != nil {
		w.Call.Call = *piece.Call
	}
	if piece.Text != "" && w.FirstToken.IsZero() {
		w.FirstToken = time.Now()
	}
	if w.keepsOutput {
		w.output.WriteString(piece.Text)
	}
}

func (w *watchedCall) end(end *blackboard.End, cancelled bool) {
	if w == nil {
		return
	}
	w.Ended, w.Output, w.Cancelled = time.Now(), w.output.String(), cancelled
	if !cancelled {
		w.Fault = end.Fault
	}
}

func (all observers) called(watched *watchedCall) {
	if watched == nil {
		return
	}
	for _, observer := range all {
		observer.Called(&watched.Call)
	}
}
