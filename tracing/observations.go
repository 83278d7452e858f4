package tracing

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/tracing/observe"
)

// The results of a call that are no fault.
const (
	resultOK         = "ok"
	resultCancelled  = "cancelled"
	resultHandedOver = "handed_over"
)

// Committed emits a span for each run that ended and each handoff. Taking these from the stored step gives each
// exactly one, whichever node began the work.
func (t *Tracer) Committed(step *observe.Step) {
	for _, record := range step.Records {
		switch payload := record.Payload.(type) {
		case blackboard.CallRecord:
			if run := step.Before.Run(payload.RunID); run != nil && record.Type == blackboard.RecordCallEnded {
				t.emit(runSpan(step, run, payload))
			}
		case handoff.Notice:
			if task := announced(step, payload); task != nil {
				t.emit(taskSpan(step, task, payload))
			}
		}
	}
	t.endWindows(t.windows.follow(step))
}

// announced returns the task that a notice hands off, if it does.
func announced(step *observe.Step, notice handoff.Notice) *blackboard.Task {
	if notice.Handoff == nil {
		return nil
	}
	return step.After.Task(notice.TaskID)
}

func stepSpan(step *observe.Step, name, kind string, origin blackboard.Origin) span {
	return span{name: name, kind: kind, sessionID: step.SessionID, user: step.After.Setup.Profile.User, origin: origin, end: instant(step.At)}
}

func runSpan(step *observe.Step, run *blackboard.Run, call blackboard.CallRecord) span {
	s := stepSpan(step, deepSpan, "agent", run.Origin)
	if run.Purpose.Fast() {
		s.name = fastSpan
	}
	s.id, s.start, s.input, s.output = run.ID, instant(run.StartedAt), subjectOf(step.Before, run), call
	s.attributes = []attribute.KeyValue{metadata("purpose", string(run.Purpose)), metadata("run_id", run.ID), metadata("result", call.Result)}
	if call.IntentID != "" {
		s.attributes = append(s.attributes, metadata("intent_id", call.IntentID))
	}
	switch call.Result {
	case resultOK:
	case resultCancelled, resultHandedOver:
		s.warning = call.Result
	default:
		s.fault = call.Result
	}
	return s
}

// subjectOf returns the lines that a run answers.
func subjectOf(state *blackboard.State, run *blackboard.Run) any {
	if run.Purpose == brain.Think || run.Purpose == brain.Acknowledge {
		return unread(state, run.After, run.Through)
	}
	if intent := state.Intent(run.IntentID); intent != nil {
		return intent.Brief.Request
	}
	return nil
}

func unread(state *blackboard.State, after, through int64) []brain.Line {
	lines := []brain.Line{}
	for _, entry := range state.Unread {
		if entry.Number > after && entry.Number <= through {
			lines = append(lines, entry.Line)
		}
	}
	return lines
}

func taskSpan(step *observe.Step, task *blackboard.Task, notice handoff.Notice) span {
	s := stepSpan(step, handoffSpan, "tool", task.Spec.Origin)
	s.id, s.start, s.input, s.output = task.Spec.HandoffID, instant(task.Spec.CreatedAt), task.Spec.Stage, notice.Handoff
	s.attributes = []attribute.KeyValue{metadata("task_id", task.ID), metadata("intent_id", notice.IntentID), metadata("source", string(task.Spec.Source))}
	if step.Run != nil && step.Run.Origin == s.origin {
		s.parent = step.Run.ID
	}
	return s
}

// Speaking does nothing: a generation has the time of its first token.
func (t *Tracer) Speaking(string, blackboard.Origin) {}

// Called emits a generation under the run's span.
func (t *Tracer) Called(call *observe.Call) {
	purpose := string(call.Run.Purpose)
	s := span{
		name: generationSpan + purpose, kind: "generation", sessionID: call.SessionID, user: call.User, origin: call.Run.Origin,
		id: call.Run.ID + "/call", parent: call.Run.ID, start: call.Began, end: call.Ended, input: call.Prompt, output: call.Output,
		attributes: append(usage(call.Call), metadata("purpose", purpose)),
	}
	if s.input == nil {
		s.input = call.Request // The brain tells of no prompt.
	}
	if !call.FirstToken.IsZero() {
		s.attributes = append(s.attributes,
			attribute.String(observation+"completion_start_time", call.FirstToken.UTC().Format(time.RFC3339Nano)),
			attribute.Float64("gen_ai.response.time_to_first_chunk", call.FirstToken.Sub(call.Began).Seconds()))
	}
	if call.Fault != nil {
		s.fault, s.detail = string(call.Fault.Cause), call.Fault.Detail
	}
	if call.Cancelled {
		s.warning = resultCancelled
		t.windows.doubt(call.SessionID, call.Run.Origin)
	}
	t.emit(s)
}

// usage describes a call in Langfuse's terms, and in OpenTelemetry's for other backends.
func usage(call brain.Call) []attribute.KeyValue {
	if call.Model == "" {
		return nil
	}
	// Langfuse adds the kinds up, so cached tokens must not count as input too.
	details := map[string]int{"input": call.InputTokens - call.CachedTokens, "output": call.OutputTokens, "total": call.InputTokens + call.OutputTokens}
	if call.CachedTokens > 0 {
		details["input_cached_tokens"] = call.CachedTokens
	}
	return []attribute.KeyValue{
		attribute.String(observation+"model.name", clip(call.Model)), attribute.String(observation+"usage_details", asJSON(details)),
		attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.request.model", clip(call.Model)),
		attribute.Int("gen_ai.usage.input_tokens", call.InputTokens), attribute.Int("gen_ai.usage.output_tokens", call.OutputTokens),
	}
}
