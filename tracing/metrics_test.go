package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/testmodel"
	"github.com/taskagent/task-agent/tracing"
	"github.com/taskagent/task-agent/tracing/observe"
)

func scrape(metrics *tracing.Metrics) string {
	reply := httptest.NewRecorder()
	metrics.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func assertSamples(t *testing.T, scraped string, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		if !strings.Contains(scraped, "\ntask_agent_"+sample+"\n") {
			name, _, _ := strings.Cut(strings.Fields(sample)[0], "{")
			t.Errorf("want %s, got %q", sample, regexp.MustCompile("(?m)^task_agent_"+name+".*").FindAllString(scraped, -1))
		}
	}
}

func TestMetricsCountAConversation(t *testing.T) {
	store := memstore.New()
	metrics := tracing.NewMetrics(store)
	plan := firstStage + secondStage
	provider := scripted(t, testmodel.Say(plan), testmodel.Say(`<stage_task>{"key":"polish"}</stage_task>`), testmodel.Say(plan))
	n := startNode(t, provider, session.Options{Store: store, Observers: []observe.Observer{metrics}})
	n.say(request, "")
	n.await(chat.Planned)
	check(t, n.SetProfile(t.Context(), blackboard.Profile{})) // Listeners hear of a step first; the next one waits for its observers.
	scraped := scrape(metrics)
	assertSamples(t, scraped, `queue_depth{queue="offers"} 1`, `queue_depth{queue="dead"} 0`, "sessions 1", "store_up 1",
		"first_text_seconds_count 1", "first_handoff_seconds_count 1", `final_seconds_count{outcome="planned"} 1`, `handoffs_total{source="deep_brain"} 2`)
	assertHolds(t, scraped, `queue_age_seconds{queue="offers"}`)

	n.work(handoff.OutcomeFailed)
	n.finish()
	provider.On("think", testmodel.Say(strings.Replace(ruling, `"new"`, `"replace"`, 1)))
	n.say("No, the other teapot", "")
	n.await(chat.Planned)
	provider.On("think", testmodel.Fail(http.StatusUnauthorized, "bad key"))
	n.say("And now?", "")
	n.await(chat.Failed)
	check(t, n.Cancel(t.Context()))
	n.stopWhenIdle()

	scraped = scrape(metrics)
	assertSamples(t, scraped, "windows_total 3", "first_text_seconds_count 3", `final_seconds_count{outcome="completed"} 1`,
		`final_seconds_count{outcome="failed"} 1`, `model_faults_total{call="think",cause="key"} 1`, `model_calls_total{call="think",result="ok"} 2`,
		`rulings_total{relation="new"} 1`, `rulings_total{relation="replace"} 1`, "user_corrections_total 1", "refused_stages_total 1",
		`corrections_total{strategy="replan"} 1`, `intents_ended_total{status="completed"} 1`, `intents_ended_total{status="cancelled"} 1`,
		"leases_started_total 3", `leases_ended_total{result="failed"} 1`, `leases_ended_total{result="success"} 2`, "claim_wait_seconds_count 3",
		`queue_depth{queue="offers"} 0`, fmt.Sprintf(`model_tokens_total{call="think",model="small",type="output"} %d`, 2*len(testmodel.Tokenize(ruling))))
	for _, word := range []string{"demo", "teapot", "robot"} {
		if strings.Contains(scraped, word) {
			t.Errorf("a label holds %q", word)
		}
	}
	manual := string(must(os.ReadFile("../docs/observability.md")))
	for _, name := range regexp.MustCompile(`# TYPE task_agent_(\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(manual, "`"+name[1]+"`") {
			t.Errorf("docs/observability.md lacks %s", name[1])
		}
	}
}

func TestWhatAProviderReportsCannotGrowOrBreakTheMetrics(t *testing.T) {
	metrics := tracing.NewMetrics(memstore.New())
	for i := range 1000 {
		metrics.Called(&observe.Call{Run: &blackboard.Run{Purpose: brain.Deep}, Model: fmt.Sprint("\xff", i), InputTokens: -1, OutputTokens: 1})
	}
	scraped := scrape(metrics)
	if series := strings.Count(scraped, `type="output"`); series != 33 {
		t.Errorf("got %d series", series)
	}
	assertSamples(t, scraped, `model_tokens_total{call="deep",model="other",type="output"} 968`)
}

// awayStore stands for a store that does not answer.
type awayStore struct{ blackboard.Store }

func (awayStore) Peek(context.Context, blackboard.Range) ([]blackboard.Due, error) {
	return nil, errors.New("away")
}

func TestAScrapeOutlastsTheStoreAndCountsWebhooks(t *testing.T) {
	metrics, refusal := tracing.NewMetrics(awayStore{}), errors.New("refused")
	hook := metrics.Webhook("chat", chat.AdapterFunc(func(_ context.Context, frame *chat.Frame) error {
		return map[int64]error{1: refusal}[frame.Seq]
	}))
	for seq := range int64(3) {
		if err := hook.Send(t.Context(), &chat.Frame{Seq: seq}); errors.Is(err, refusal) != (seq == 1) {
			t.Errorf("frame %d got %v", seq, err)
		}
	}
	assertSamples(t, scrape(metrics), "store_up 0", `webhook_requests_total{result="ok",target="chat"} 2`, `webhook_requests_total{result="failed",target="chat"} 1`)
}

// recording keeps a turn, to play it to other observers.
type recording struct {
	mu    sync.Mutex
	steps []*observe.Step
	calls []*observe.Call
}

func (r *recording) Speaking(string, blackboard.Origin) {}

func (r *recording) Committed(step *observe.Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, step)
}

func (r *recording) Called(call *observe.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, call)
}

// BenchmarkTurn times what observers add to a turn of two stages, from its window to its report, without the export.
func BenchmarkTurn(b *testing.B) {
	turn := &recording{}
	n := startNode(b, scripted(b), session.Options{Tracer: turn})
	n.say(request, "")
	n.finish()
	n.stopWhenIdle()
	tracer := newTracer(b, tracing.Options{Langfuse: tracing.Langfuse{BaseURL: newSink(b).URL, PublicKey: "pk", SecretKey: "sk"}, Logger: quiet})
	b.Cleanup(func() { _ = tracer.Close(b.Context()) }) // The context has ended by then, so nothing is sent.
	for name, observer := range map[string]observe.Observer{"metrics": tracing.NewMetrics(memstore.New()), "tracer": tracer} {
		b.Run(name+"/commits", func(b *testing.B) {
			for b.Loop() {
				for _, step := range turn.steps {
					observer.Committed(step)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(turn.steps)), "ns/commit")
		})
		b.Run(name+"/calls", func(b *testing.B) {
			for b.Loop() {
				for _, call := range turn.calls {
					observer.Called(call)
				}
			}
		})
	}
}
