package tracing_test

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	"google.golang.org/protobuf/proto"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/llm"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/testmodel"
	"github.com/taskagent/task-agent/tracing"
)

const (
	request     = "Polish the teapot, then water the fern"
	ruling      = `<intent>{"relation":"new","summary":"teapot and fern","deep":true}</intent><reply>On the teapot.</reply>`
	firstStage  = `<stage_task>{"key":"polish","goal":"Polish the teapot"}</stage_task>`
	secondStage = `<stage_task>{"key":"water","goal":"Water the fern"}</stage_task><final_summary>First the teapot.</final_summary>`

	callerTrace, callerSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	traceparent             = "00-" + callerTrace + "-" + callerSpan + "-01"

	root, fast, deep, build = "task-agent.window.submit", "task-agent.fast-brain.run", "task-agent.deep-brain.run", "task-agent.handoff.build"
	observation             = "langfuse.observation."
	patience                = time.Minute
)

var quiet = slog.New(slog.DiscardHandler)

// TestMain keeps the machine's own settings from sending spans anywhere, or changing them.
func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") || strings.HasPrefix(name, "LANGFUSE_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type span struct {
	name, trace, id, parent string
	start, end              uint64
	failed                  bool
	// attributes include the resource's.
	attributes map[string]string
}

// receiver is an OTLP/HTTP collector.
type receiver struct {
	*httptest.Server
	arrived chan struct{}

	mu       sync.Mutex
	spans    []span
	requests []*http.Request
	bytes    []byte
}

func newReceiver(t testing.TB) *receiver {
	r := &receiver{arrived: make(chan struct{}, 1)}
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body := request.Body
		if request.Header.Get("Content-Encoding") == "gzip" {
			body = must(gzip.NewReader(body))
		}
		encoded, batch := must(io.ReadAll(body)), &collector.ExportTraceServiceRequest{}
		if err := proto.Unmarshal(encoded, batch); err != nil {
			t.Error(err)
		}
		r.keep(request, encoded, batch)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) keep(request *http.Request, encoded []byte, batch *collector.ExportTraceServiceRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests, r.bytes = append(r.requests, request), append(r.bytes, encoded...)
	for _, group := range batch.ResourceSpans {
		for _, s := range group.ScopeSpans[0].Spans {
			attributes := map[string]string{}
			for _, pair := range slices.Concat[[]*common.KeyValue](group.Resource.Attributes, s.Attributes) {
				attributes[pair.Key] = pair.Value.GetStringValue()
			}
			r.spans = append(r.spans, span{
				s.Name, hex.EncodeToString(s.TraceId), hex.EncodeToString(s.SpanId), hex.EncodeToString(s.ParentSpanId),
				s.StartTimeUnixNano, s.EndTimeUnixNano, s.Status.GetCode() == 2, attributes,
			})
		}
	}
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

func (r *receiver) named(name string) []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s span) bool { return !strings.HasPrefix(s.name, name) })
}

func (r *receiver) one(t *testing.T, name string) span {
	t.Helper()
	found := r.named(name)
	if len(found) != 1 {
		t.Fatalf("got %d spans named %s", len(found), name)
	}
	return found[0]
}

func (r *receiver) await(t *testing.T, name string, count int) {
	t.Helper()
	for giveUp := time.After(patience); len(r.named(name)) < count; {
		select {
		case <-r.arrived:
		case <-giveUp:
			t.Fatalf("fewer than %d spans named %s came", count, name)
		}
	}
}

// assertTrees checks that each span came once, has its session, and leads up to a window within its trace.
func (r *receiver) assertTrees(t *testing.T, traces int) {
	t.Helper()
	byID, seen := map[string]span{}, map[string]bool{}
	for _, s := range r.named("") {
		if _, twice := byID[s.id]; twice {
			t.Errorf("%s came twice", s.name)
		}
		byID[s.id], seen[s.trace] = s, true
	}
	for _, s := range byID {
		if s.name != root && byID[s.parent].trace != s.trace {
			t.Errorf("%s has no parent in its trace", s.name)
		}
		if s.attributes["langfuse.session.id"] == "" || s.attributes["langfuse.trace.name"] != root || s.end < s.start {
			t.Errorf("got %+v", s)
		}
	}
	if roots := len(r.named(root)); len(seen) != traces || roots != traces {
		t.Errorf("got %d traces and %d roots, want %d", len(seen), roots, traces)
	}
}

func (r *receiver) options() tracing.Options {
	return tracing.Options{Langfuse: tracing.Langfuse{BaseURL: r.URL + "/", PublicKey: "pk", SecretKey: "sk"}, Logger: quiet}
}

// newSink accepts requests and never answers.
func newSink(t testing.TB) *httptest.Server {
	sink := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	t.Cleanup(sink.Close)
	return sink
}

func scripted(t testing.TB, plans ...testmodel.Reply) *testmodel.Server {
	if len(plans) == 0 {
		plans = []testmodel.Reply{testmodel.Say(firstStage + secondStage)}
	}
	return testmodel.Start(t).On("acknowledge", testmodel.Say("NONE")).On("think", testmodel.Say(ruling)).
		On("deep", plans[0], plans[1:]...).On("report", testmodel.Say("The teapot shines."))
}

// node is a service and the one session that a test talks to.
type node struct {
	*session.Session
	t       testing.TB
	service *session.Service
	// stop closes the service, then its tracer.
	stop func()
}

func startNode(t testing.TB, provider *testmodel.Server, options session.Options) *node {
	if provider != nil {
		options.Fast = llm.New(must(model.New(model.Config{BaseURL: provider.URL, Model: "small"})), "")
	}
	options.Logger = cmp.Or(options.Logger, quiet)
	service := must(session.New(options))
	n := &node{Session: must(service.Session("demo")), t: t, service: service}
	n.stop = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		check(t, service.Close(ctx))
		if tracer, ok := options.Tracer.(*tracing.Tracer); ok {
			check(t, tracer.Close(ctx))
		}
	})
	t.Cleanup(n.stop)
	return n
}

func newTracer(t testing.TB, options tracing.Options) *tracing.Tracer {
	return must(tracing.NewTracer(t.Context(), options))
}

func (n *node) say(text, traceparent string) {
	must(n.SubmitWindow(session.WithTraceparent(n.t.Context(), traceparent), blackboard.Window{Events: []blackboard.Event{blackboard.Say(text)}}))
}

func (n *node) await(outcome chat.Outcome) {
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	for must(n.NextChatMessage(ctx)).Payload.Outcome != outcome {
	}
}

// stopWhenIdle waits for the runs that outlast their last message, which a stop would leave to another node.
func (n *node) stopWhenIdle() {
	last, running, ended := must(n.Board(n.t.Context())).JournalSeq, 0, make(chan error, 1)
	errIdle := errors.New("idle")
	stop := must(n.Subscribe(n.t.Context(), blackboard.Journal, session.Cursor{}, chat.AdapterFunc(func(_ context.Context, frame *chat.Frame) error {
		running += map[string]int{blackboard.RecordCallStarted: 1, blackboard.RecordCallEnded: -1}[blackboard.RecordType(frame.Encoded)]
		if frame.Seq >= last && running == 0 {
			return errIdle
		}
		return nil
	}), func(err error) { ended <- err }))
	defer time.AfterFunc(patience, stop).Stop()
	if err := <-ended; !errors.Is(err, errIdle) {
		n.t.Fatalf("the session did not come to rest: %v", err)
	}
	n.stop()
}

func (n *node) work(outcome handoff.Outcome) *handoff.Claim {
	claim := must(n.service.Claim(n.t.Context(), handoff.ClaimRequest{Worker: "robot", WaitMS: patience.Milliseconds()}))
	check(n.t, n.service.Report(n.t.Context(), claim.LeaseID, handoff.Report{Outcome: outcome, FeedbackText: "about the teapot"}))
	return claim
}

// finish does both stages of the plan, and returns the first claim.
func (n *node) finish() *handoff.Claim {
	n.await(chat.Planned)
	claim := n.work(handoff.OutcomeSuccess)
	n.work(handoff.OutcomeSuccess)
	n.await(chat.Completed)
	return claim
}

func assertHolds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
