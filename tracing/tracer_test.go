package tracing_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/testmodel"
	"github.com/taskagent/task-agent/tracing"
)

func TestLangfuseGetsATurnAsOneTrace(t *testing.T) {
	r := newReceiver(t)
	n := startNode(t, scripted(t), session.Options{Tracer: newTracer(t, r.options())})
	check(t, n.SetProfile(t.Context(), blackboard.Profile{User: "ada"}))
	n.say(request, traceparent)
	claim := n.finish()
	n.stopWhenIdle()

	r.assertTrees(t, 1)
	sent := r.requests[0]
	if user, key, _ := sent.BasicAuth(); user != "pk" || key != "sk" || sent.URL.Path != "/api/public/otel/v1/traces" ||
		sent.Header.Get("Content-Type") != "application/x-protobuf" || sent.Header.Get("X-Langfuse-Ingestion-Version") != "4" {
		t.Errorf("got %s with %v", sent.URL, sent.Header)
	}
	for name, kind := range map[string]string{root: "span", fast: "agent", deep: "agent", build: "tool", "task-agent.model.": "generation"} {
		for _, s := range r.named(name) {
			if s.attributes[observation+"type"] != kind || s.attributes["langfuse.user.id"] != "ada" || s.attributes[observation+"input"] == "" {
				t.Errorf("got %+v", s)
			}
		}
	}
	window, planner, call := r.one(t, root), r.one(t, deep), r.one(t, "task-agent.model.deep")
	if window.trace != callerTrace || window.parent != callerSpan || planner.parent != window.id || call.parent != planner.id || len(r.named(fast)) != 3 {
		t.Errorf("got %+v\n%+v\n%+v", window, planner, call)
	}
	assertHolds(t, window.attributes[observation+"input"], request)
	assertHolds(t, window.attributes[observation+"output"], "On the teapot.", "First the teapot.")
	assertHolds(t, call.attributes[observation+"input"], `"role":"system"`, request)
	usage := gjson.Parse(call.attributes[observation+"usage_details"])
	firstToken := uint64(must(time.Parse(time.RFC3339, call.attributes[observation+"completion_start_time"])).UnixNano())
	if call.attributes[observation+"output"] != firstStage+secondStage || call.attributes[observation+"model.name"] != "small" ||
		usage.Get("input").Int() == 0 || usage.Get("output").Int() == 0 || firstToken < call.start || firstToken > call.end {
		t.Errorf("got %+v", call)
	}
	handoffs := r.named(build)
	if len(handoffs) != 2 || handoffs[0].parent != planner.id || claim.Stage.Traceparent != "00-"+callerTrace+"-"+handoffs[0].id+"-01" {
		t.Errorf("%s came beside %+v", claim.Stage.Traceparent, handoffs)
	}
}

func TestEachWindowHasItsOwnTrace(t *testing.T) {
	r := newReceiver(t)
	provider := scripted(t).On("think", testmodel.Say(`<intent>{"relation":"noop"}</intent><reply>Hello.</reply>`))
	n := startNode(t, provider, session.Options{Tracer: newTracer(t, r.options()), Limits: session.Limits{QuietGap: time.Millisecond}})
	n.say("no header", "")
	n.await(chat.Answered)
	n.say("a void header", "00-"+strings.Repeat("0", 32)+"-"+callerSpan+"-01")
	n.await(chat.Answered)
	for _, header := range []string{"", traceparent} {
		must(n.AddEvents(session.WithTraceparent(t.Context(), header), []blackboard.Event{blackboard.Say("cut by the service" + header)}))
		n.await(chat.Answered)
	}
	n.say("not sampled", "00-"+strings.Repeat("1", 32)+"-"+callerSpan+"-00")
	n.await(chat.Answered)
	n.stopWhenIdle()

	r.assertTrees(t, 4)
	for _, window := range r.named(root) {
		input := window.attributes[observation+"input"]
		if joined := strings.Contains(input, traceparent); joined != (window.parent == callerSpan) || !strings.Contains(input, `"text"`) {
			t.Errorf("got %+v", window)
		}
		assertHolds(t, window.attributes[observation+"output"], "Hello.")
	}
}

func TestWorkHandedToAnotherNodeStaysInItsTrace(t *testing.T) {
	r, store, gate := newReceiver(t), memstore.New(), testmodel.NewGate()
	provider := scripted(t, testmodel.Say(firstStage+secondStage).HoldAfter("</stage_task>", gate), testmodel.Say(firstStage+secondStage))
	first := startNode(t, provider, session.Options{Store: store, Tracer: newTracer(t, r.options())})
	first.say(request, "")
	for must(first.NextChatMessage(t.Context())).Kind != chat.StageResult {
	}
	first.stop()
	second := startNode(t, provider, session.Options{Store: store, Tracer: newTracer(t, r.options())})
	claim := second.finish()
	second.stopWhenIdle()

	r.assertTrees(t, 1)
	runs := r.named(deep)
	if len(runs) != 2 || runs[0].attributes[observation+"status_message"] != "handed_over" || len(r.named(build)) != 2 {
		t.Errorf("got %+v", runs)
	}
	assertHolds(t, claim.Stage.Traceparent, r.one(t, root).trace)
}

func TestASampledTraceIsWhole(t *testing.T) {
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
	const windows = 40
	r := newReceiver(t)
	n := startNode(t, nil, session.Options{Tracer: newTracer(t, r.options()), Limits: session.Limits{WindowsPerSecond: 1e6}})
	for range windows {
		n.say("hello", "")
		n.await(chat.Answered)
	}
	n.stopWhenIdle()
	sampled := len(r.named(root))
	if r.assertTrees(t, sampled); sampled == 0 || sampled == windows {
		t.Errorf("%d of %d were sampled", sampled, windows)
	}
}

func TestOmitTextSendsNone(t *testing.T) {
	r := newReceiver(t)
	options := r.options()
	options.OmitText = true
	provider := scripted(t)
	n := startNode(t, provider, session.Options{Tracer: newTracer(t, options)})
	check(t, n.SetProfile(t.Context(), blackboard.Profile{User: "teapot owner"}))
	n.say(request, "")
	n.finish()
	provider.On("think", testmodel.Fail(http.StatusBadRequest, "cannot read: teapot"))
	n.say(request, "")
	n.await(chat.Failed)
	n.stopWhenIdle()

	r.assertTrees(t, 2)
	if bytes.Contains(r.bytes, []byte("teapot")) || bytes.Contains(r.bytes, []byte("olish")) {
		t.Errorf("text was sent: %q", r.bytes)
	}
	for _, name := range []string{root, fast, "task-agent.model.think"} {
		if !slices.ContainsFunc(r.named(name), func(s span) bool { return s.failed && s.attributes[observation+"level"] == "ERROR" }) {
			t.Errorf("no %s shows the fault", name)
		}
	}
	assertHolds(t, r.one(t, "task-agent.model.deep").attributes[observation+"usage_details"], `"output"`)
}

func TestAProvidersWordsReachTheTraceButNotTheLog(t *testing.T) {
	r := newReceiver(t)
	var log strings.Builder
	provider := scripted(t).On("think", testmodel.Fail(http.StatusBadRequest, "cannot read: teapot"))
	n := startNode(t, provider, session.Options{Tracer: newTracer(t, r.options()), Logger: slog.New(slog.NewTextHandler(&log, nil))})
	n.say(request, "")
	n.await(chat.Failed)
	n.stopWhenIdle()
	assertHolds(t, r.one(t, "task-agent.model.think").attributes[observation+"status_message"], "cannot read: teapot")
	if got := log.String(); !strings.Contains(got, "rejected") || !strings.Contains(got, "HTTP 400") || strings.Contains(got, "teapot") {
		t.Errorf("logged %q", got)
	}
}

func TestBrokenAndHugeTextIsStillSent(t *testing.T) {
	r := newReceiver(t)
	sloppy := brain.Func(func(context.Context, *brain.Request) (string, error) {
		return `<intent>{"relation":"noop"}</intent><reply>Hi</reply><reasoning>` + "\xff" + strings.Repeat("茶", 100_000), nil
	})
	n := startNode(t, nil, session.Options{Fast: sloppy, Tracer: newTracer(t, r.options())})
	n.say("hello", "")
	n.await(chat.Answered)
	n.stopWhenIdle()
	if length := len(r.one(t, "task-agent.model.think").attributes[observation+"output"]); length < 60_000 || length > 70_000 {
		t.Errorf("the output has %d bytes", length)
	}
}

func TestAHungCollectorHoldsUpNoTurnAndNoOtherDestination(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", newSink(t).URL)
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "3600000")
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "16")
	r := newReceiver(t)
	options := r.options()
	options.Collector = true
	tracer := newTracer(t, options)
	n := startNode(t, nil, session.Options{Tracer: struct{ *tracing.Tracer }{tracer}, Limits: session.Limits{WindowsPerSecond: 1e6}})
	for turn := range 30 {
		n.say("hello", "")
		n.await(chat.Answered)
		r.await(t, root, turn+1)
	}
	n.stopWhenIdle()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := tracer.Close(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestARefusalIsLoggedOnceWithoutItsText(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "cannot take "+request, http.StatusUnauthorized)
	}))
	defer refuser.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", refuser.URL)
	var log strings.Builder
	tracer := newTracer(t, tracing.Options{Collector: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	n := startNode(t, scripted(t), session.Options{Tracer: tracer})
	n.say(request, "")
	n.finish()
	n.stopWhenIdle()
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "401") || strings.Contains(got, "teapot") {
		t.Errorf("got %q", got)
	}
}

func TestWithoutADestinationATraceparentPassesThrough(t *testing.T) {
	if tracer := newTracer(t, tracing.Options{}); tracer != nil {
		t.Error("there is a tracer")
	}
	for _, header := range []string{"", traceparent} {
		n := startNode(t, scripted(t), session.Options{})
		n.say(request, header)
		if got := n.finish().Stage.Traceparent; got != header {
			t.Errorf("got %q, want %q", got, header)
		}
	}
}

func TestSessionsThatShareAWindowIDShareNoSpan(t *testing.T) {
	seen := map[string]bool{}
	for i := range 1000 {
		origin := blackboard.Origin{Generation: 1, WindowID: "first", At: 1}.Traced(fmt.Sprint("session-", i))
		seen[origin.Span[3:35]], seen[origin.Span[36:52]], seen[origin.SpanOf("run-1")[36:52]] = true, true, true
	}
	if len(seen) != 3000 {
		t.Errorf("got %d different ids", len(seen))
	}
}
