package worker

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/testmodel"
)

var (
	errKilled = errors.New("killed")
	say, call = testmodel.Say, testmodel.Call
)

type textArgs struct {
	Text string `json:"text"`
}

// bench is one task, the service's side of its lease, a scripted model, and a world with one side effect.
type bench struct {
	t       *testing.T
	server  *testmodel.Server
	options Options
	claim   handoff.Claim

	late    []handoff.LateReport
	rules   []handoff.Action
	actions []handoff.ActionInfo
	partial string
	// killAt is the number of the save from which on none gets through.
	saves, killAt int

	sent, keys []string
}

func newBench(t *testing.T) *bench {
	t.Helper()
	b := &bench{t: t, server: testmodel.Start(t)}
	client, err := model.New(model.Config{BaseURL: b.server.URL, Model: "test", Retries: -1})
	if err != nil {
		t.Fatal(err)
	}
	b.server.On("verify", say("All is met.\n**Verdict: PASS**"))
	b.claim.Handoff.Task = handoff.TaskGoalCard{TaskID: "task-1", Goal: "Send a greeting", Constraints: []string{"no shouting"}}
	b.options = Options{Model: client, Logger: slog.New(slog.DiscardHandler), Tools: []Tool{
		Command("send", "Send a message.", func(ctx context.Context, args textArgs) (int, error) {
			b.sent, b.keys = append(b.sent, args.Text), append(b.keys, InvocationOf(ctx).IdempotencyKey)
			return len(b.sent), nil
		}),
		Query("echo", "Repeat a text.", func(_ context.Context, args textArgs) (textArgs, error) { return args, nil }),
	}}
	return b
}

func (b *bench) Facts() []handoff.LateReport { return b.late }

func (b *bench) Restrictions() []handoff.Action { return b.rules }

func (b *bench) Partial(_ context.Context, report handoff.Report) error {
	b.partial = report.FeedbackText
	return nil
}

func (b *bench) Save(_ context.Context, beat handoff.Heartbeat) error {
	if b.saves++; b.killAt > 0 && b.saves >= b.killAt {
		return errKilled
	}
	b.claim.Progress, b.actions = beat.Progress, append(b.actions, beat.Actions...)
	return nil
}

// handle gives the task to a new agent, which knows only what was saved.
func (b *bench) handle(ctx context.Context) (handoff.Report, error) {
	b.t.Helper()
	agent, err := New(b.options)
	if err != nil {
		b.t.Fatal(err)
	}
	return agent.Handle(ctx, b.claim, b)
}

func (b *bench) expect(outcome handoff.Outcome, text string) handoff.Report {
	b.t.Helper()
	report, err := b.handle(b.t.Context())
	if err != nil || report.Outcome != outcome || !strings.Contains(report.FeedbackText, text) {
		b.t.Fatalf("got %s %q, %v; want %s with %q", report.Outcome, report.FeedbackText, err, outcome, text)
	}
	return report
}

func (b *bench) expectSent(want string) {
	b.t.Helper()
	if got := strings.Join(b.sent, ","); got != want {
		b.t.Fatalf("sent %q, want %q", got, want)
	}
}

// expectTold checks the last message of the nth act call.
func (b *bench) expectTold(n int, want string) {
	b.t.Helper()
	if got := b.server.Requests("act")[n-1].Last(); !strings.Contains(got, want) {
		b.t.Errorf("round %d was told %q, want %q", n, got, want)
	}
}

func (b *bench) stage(action, args string) {
	b.claim.Stage = handoff.Stage{Action: action, Args: json.RawMessage(args)}
}

// script answers by how far the conversation has come, so that it suits a successor too.
func (b *bench) script(replies ...testmodel.Reply) {
	b.server.Handle("act", func(request *testmodel.Request) testmodel.Reply {
		rounds := 0
		for _, message := range request.Messages {
			if message.Role == "assistant" {
				rounds++
			}
		}
		return replies[min(rounds, len(replies)-1)]
	})
}
