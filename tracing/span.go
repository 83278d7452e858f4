package tracing

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/taskagent/task-agent/blackboard"
)

// The names of the spans. A generation's is followed by its purpose.
const (
	windowSpan     = "task-agent.window.submit"
	fastSpan       = "task-agent.fast-brain.run"
	deepSpan       = "task-agent.deep-brain.run"
	handoffSpan    = "task-agent.handoff.build"
	generationSpan = "task-agent.model."
)

const (
	observation = "langfuse.observation."
	// maxText bounds an input or an output, and so the memory of a queue that nobody empties.
	maxText = 64 << 10
)

// span describes an observation that has ended.
type span struct {
	name, kind      string
	sessionID, user string
	origin          blackboard.Origin
	// id and parent name a run, a call or a handoff of the window. Empty stands for the window itself.
	id, parent string
	start, end time.Time
	attributes []attribute.KeyValue
	// input and output are text, or values to write as JSON.
	input, output any
	// fault marks an error, and warning work that was cut short. Neither holds anybody's text; detail may.
	fault, warning, detail string
}

func metadata(key, value string) attribute.KeyValue {
	return attribute.String(observation+"metadata."+key, clip(value))
}

func instant(at blackboard.Time) time.Time { return time.UnixMilli(int64(at)) }

// emit queues a span, unless its trace is not sampled.
func (t *Tracer) emit(s span) {
	if s.origin.Span == "" {
		return // The window was taken by a node that does not trace.
	}
	// Each span starts its window's anew, and leaves it unended, so that the sampler decides alike on every node.
	caller := trace.ContextWithRemoteSpanContext(context.Background(), parse(s.origin.Traceparent))
	ctx, live := t.start(caller, s.origin.Span, windowSpan, s.start, trace.SpanKindServer)
	if s.id != "" && live.IsRecording() {
		if s.parent != "" {
			ctx = trace.ContextWithSpanContext(ctx, live.SpanContext().WithSpanID(parse(s.origin.SpanOf(s.parent)).SpanID()))
		}
		_, live = t.start(ctx, s.origin.SpanOf(s.id), s.name, s.start, trace.SpanKindInternal)
	}
	if !live.IsRecording() {
		return
	}
	// Langfuse filters on the session, the user and the trace's name only where every span has them.
	live.SetAttributes(append(s.attributes,
		attribute.String(observation+"type", s.kind), attribute.String("langfuse.trace.name", windowSpan),
		attribute.String("langfuse.session.id", s.sessionID), attribute.String("session.id", s.sessionID),
		metadata("window_id", s.origin.WindowID), attribute.Int64(observation+"metadata.generation", s.origin.Generation))...)
	if !t.omitText {
		setText(live, "langfuse.user.id", s.user)
		setText(live, observation+"input", s.input)
		setText(live, observation+"output", s.output)
	}
	t.setStatus(live, s)
	live.End(trace.WithTimestamp(s.end))
}

func (t *Tracer) setStatus(live trace.Span, s span) {
	level, message := "WARNING", s.warning
	if s.fault != "" {
		level, message = "ERROR", s.fault
		if s.detail != "" && !t.omitText {
			message += ": " + s.detail
		}
		live.SetStatus(codes.Error, clip(message))
	}
	if message != "" {
		live.SetAttributes(attribute.String(observation+"level", level), attribute.String(observation+"status_message", clip(message)))
	}
}

func setText(live trace.Span, key string, value any) {
	text, isText := value.(string)
	if !isText && value != nil {
		text = asJSON(value)
	}
	if text != "" {
		live.SetAttributes(attribute.String(key, clip(text)))
	}
}

// asJSON leaves tags readable. It is empty for a value that JSON cannot hold.
func asJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}

// clip also mends broken UTF-8, for which protobuf would refuse the whole batch.
func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

func (t *Tracer) start(ctx context.Context, traceparent, name string, at time.Time, kind trace.SpanKind) (context.Context, trace.Span) {
	return t.tracer.Start(context.WithValue(ctx, givenIDs{}, parse(traceparent)), name, trace.WithTimestamp(at), trace.WithSpanKind(kind))
}

func parse(traceparent string) trace.SpanContext {
	carrier := propagation.MapCarrier{"traceparent": traceparent}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// givenIDs hands the SDK the ids that start has put in the context.
type givenIDs struct{}

func (key givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	given, _ := ctx.Value(key).(trace.SpanContext)
	return given.TraceID(), given.SpanID()
}

func (key givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := key.NewIDs(ctx)
	return id
}
