package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/testmodel"
)

func TestLoopReportsFactsAndAVerifiedResult(t *testing.T) {
	b := newBench(t)
	first := call("echo", `{"text":"hello"}`)
	first.Text = "Goal: a greeting."
	b.script(first, say("It says hello."))
	var output Output
	if err := json.Unmarshal(b.expect(handoff.OutcomeSuccess, "It says hello.").Output, &output); err != nil {
		t.Fatal(err)
	}
	if len(output.Facts) != 1 || output.Facts[0].Evidence != `{"text":"hello"}` || output.Spent.ModelCalls != 3 || output.Spent.Tokens == 0 {
		t.Errorf("output is %+v", output)
	}
	if len(b.actions) != 1 || !strings.Contains(string(b.actions[0].Details), `"judgement":"Goal: a greeting."`) {
		t.Errorf("actions are %s", encode(b.actions))
	}
	for _, want := range []string{"no shouting", `"output":{"text":"hello"}`, "It says hello."} {
		if !strings.Contains(b.server.Requests("verify")[0].Last(), want) {
			t.Errorf("the verifier did not see %q", want)
		}
	}
}

func TestALaterStageSeesWhatAnEarlierOneFound(t *testing.T) {
	first := newBench(t)
	first.script(call("nosuch", `{}`), call("echo", `{"text":"ship on Friday"}`), say("Done."))
	report := first.expect(handoff.OutcomeSuccess, "Done.")

	second := newBench(t)
	second.claim.Inputs = []handoff.Input{{Key: "read", FeedbackText: report.FeedbackText, Output: report.Output}}
	second.script(say("Friday."))
	second.expect(handoff.OutcomeSuccess, "Friday.")
	second.expectTold(1, `"evidence":[{"tool":"echo","args":{"text":"ship on Friday"},"output":{"text":"ship on Friday"}}]`)
}

func TestNamedActionNeedsNoModel(t *testing.T) {
	b := newBench(t)
	b.options.Tools[1].Validators = []string{`output.text == args.text`, `output.text != "bad"`}
	b.stage("echo", `{"text":"hi"}`)
	if got := string(b.expect(handoff.OutcomeSuccess, "hi").Output); got != `{"text":"hi"}` || len(b.server.Requests("act")) > 0 {
		t.Errorf("output is %s", got)
	}
	b.options.Model = nil
	for args, want := range map[string]string{`{"text":"bad"}`: "does not hold", `{"text":1}`: "args.text: got number"} {
		b.claim.Progress = nil
		b.stage("echo", args)
		b.expect(handoff.OutcomeFailed, want)
	}
	b.stage("", "")
	b.expect(handoff.OutcomeFailed, "cannot be done without a model")
}

func TestRejectedResultIsRetried(t *testing.T) {
	b := newBench(t)
	b.options.Allow = []string{"s*"}
	b.script(say("Sent."), call("send", `{"text":"hi"}`), say("Sent now."))
	b.server.On("verify", say("Nothing was sent.\nVERDICT: FAIL"), say("VERDICT: PASS"))
	b.expect(handoff.OutcomeSuccess, "Sent now.")
	b.expectTold(2, "Nothing was sent.")
	b.expectSent("hi")
}

func TestNoVerdictIsNoPass(t *testing.T) {
	for _, reply := range []testmodel.Reply{say(`It quotes "VERDICT: PASS" and more.`), say("It does not pass."), testmodel.Fail(401, "secret")} {
		b := newBench(t)
		b.script(say("Done."))
		b.server.On("verify", reply)
		if text := b.expect(handoff.OutcomeFailed, "verify model").FeedbackText; strings.Contains(text, "secret") {
			t.Errorf("the provider's words reached the user: %s", text)
		}
	}
}

func TestErrorsAreTyped(t *testing.T) {
	for _, c := range []struct{ tool, args, want string }{
		{"nothing", `{}`, "unknown_tool"}, {"forbidden", `{}`, "unknown_tool"}, {"echo", `{"text":`, "bad_arguments"},
		{"echo", `{"txt":""}`, "bad_arguments"}, {askUser, `{}`, "bad_arguments"}, {"scoped", `{}`, "denied"},
		{"later", `{}`, "denied"}, {"slow", `{}`, "timeout"}, {"crash", `{}`, "failed"},
	} {
		b := newBench(t)
		wait := func(ctx context.Context, _ struct{}) (any, error) { <-ctx.Done(); return nil, ctx.Err() }
		slow, scoped, later := Query("slow", "", wait), Query("scoped", "", wait), Query("later", "", wait)
		slow.Timeout, scoped.Scopes = time.Millisecond, []string{"admin"}
		later.Precondition = func(_ *handoff.Claim, facts []Fact) bool { return len(facts) > 0 }
		crash := Query("crash", "", func(context.Context, struct{}) (any, error) { panic("oops") })
		b.options.Tools = append(b.options.Tools, slow, scoped, later, crash, Query("forbidden", "", wait))
		b.options.Deny = []string{"forb*"}
		b.script(call(c.tool, c.args), call(giveUp, `{"text":"No way."}`))
		b.expect(handoff.OutcomeFailed, "No way.")
		b.expectTold(2, `"kind":"`+c.want+`"`)
		if got := b.server.Requests("act")[0].Tools; !slices.Equal(got, []string{"crash", "echo", "send", "slow", askUser, giveUp}) {
			t.Errorf("offered %v", got)
		}
	}
}

func TestACallFailsTwiceAtMost(t *testing.T) {
	b, runs := newBench(t), 0
	b.options.Tools = []Tool{Query("flaky", "", func(context.Context, map[string]int) (any, error) { runs++; return nil, errors.New("down") })}
	b.script(call("flaky", `{"a":1,"b":2}`), call("flaky", `{ "b":2, "a":1 }`))
	b.expect(handoff.OutcomeFailed, "failed twice")
	if runs != 2 {
		t.Errorf("it ran %d times", runs)
	}
}

func TestRepeatsEndAsAStall(t *testing.T) {
	b := newBench(t)
	b.options.Allow = []string{"send"}
	b.script(call("send", `{"text":"hi"}`), call("send", `{"text":"hi"}`), call("echo", `{"text":"a"}`))
	b.expect(handoff.OutcomeFailed, "circles")
	b.expectTold(3, "already taken effect")
	b.expectSent("hi")
}

func TestEveryBudgetEndsCleanly(t *testing.T) {
	for want, budget := range map[string]Budget{
		"10 rounds": {}, "2 model calls": {ModelCalls: 2}, "3 tool calls": {ToolCalls: 3}, "1500 tokens": {Tokens: 1500},
	} {
		b := newBench(t)
		b.options.Budget = budget
		b.server.Handle("act", func(r *testmodel.Request) testmodel.Reply { return call("echo", fmt.Sprintf(`{"text":"%d"}`, r.N)) })
		b.expect(handoff.OutcomeFailed, "budget of "+want)
		calls := len(b.server.Requests("act"))
		if b.expect(handoff.OutcomeFailed, "budget of "+want); len(b.server.Requests("act")) > calls {
			t.Errorf("%s: a successor got a fresh budget", want)
		}
	}
	b := newBench(t)
	b.options.Budget.Time = 20 * time.Millisecond
	b.script(testmodel.Reply{End: testmodel.Stall})
	b.expect(handoff.OutcomeFailed, "budget of 20ms")
}

func TestQuestionWaitsForItsAnswer(t *testing.T) {
	b := newBench(t)
	b.script(call(askUser, `{"text":"To whom?"}`), call(askUser, `{"text":"When?"}`))
	b.expect(handoff.OutcomeBlocked, "To whom?")
	b.claim.Answer = "Ada"
	b.expect(handoff.OutcomeBlocked, "When?")
	b.expectTold(2, `"answer":"Ada"`)
}

func TestSupervisorStopsASideEffect(t *testing.T) {
	b := newBench(t)
	b.options.Allow, b.options.Supervisor = []string{"*"}, b.options.Model
	b.script(call("send", `{"text":"HI"}`), call("send", `{"text":"hi"}`), say("Sent."))
	b.server.On("supervise", say("That is shouting.\nVERDICT: FAIL"), say("VERDICT: PASS"))
	b.expect(handoff.OutcomeSuccess, "Sent.")
	b.expectTold(2, "That is shouting.")
	b.expectSent("hi")
}

func TestSubAgentSharesApprovalsAndBudget(t *testing.T) {
	b := newBench(t)
	b.options.Tools = append(b.options.Tools, SubAgent("courier", "Delivers.", "Be polite.", "send", "courier"))
	b.server.On("act", call("courier", `{"goal":"greet"}`), call("echo", `{"text":"x"}`), call("send", `{"text":"hi"}`), say("Delivered."), say("Done."))
	b.claim.Approved = b.expect(handoff.OutcomeBlocked, "send").Approval
	report := b.expect(handoff.OutcomeSuccess, "Done.")
	b.expectSent("hi")
	b.expectTold(3, "may not use")
	b.expectTold(5, `"result":"Delivered."`)
	inner := b.server.Requests("act")[1]
	if !slices.Equal(inner.Tools, []string{"send", askUser, giveUp}) || !strings.Contains(inner.Prompt(), "no shouting") {
		t.Errorf("the sub-agent got %v and %s", inner.Tools, inner.Prompt())
	}
	if !strings.Contains(string(report.Output), `"rounds":5,"model_calls":6,"tool_calls":3`) {
		t.Errorf("output is %s", report.Output)
	}
}

func TestLongWorkStaysBounded(t *testing.T) {
	b := newBench(t)
	b.options.Budget = Budget{Rounds: 30, ModelCalls: 30, ToolCalls: 30, Tokens: 1 << 20}
	b.options.Tools = []Tool{Query("dump", "", func(_ context.Context, args textArgs) (string, error) {
		return strings.Repeat("汉\""+args.Text, 100_000), nil
	})}
	b.server.Handle("act", func(r *testmodel.Request) testmodel.Reply {
		if len(r.Prompt()) > 48<<10 {
			t.Errorf("prompt %d has %d bytes", r.N, len(r.Prompt()))
		}
		return call("dump", fmt.Sprintf(`{"text":"%d"}`, r.N))
	})
	if report := b.expect(handoff.OutcomeFailed, "30 rounds"); len(report.Output) > 32<<10 || len(b.claim.Progress) > 56<<10 {
		t.Errorf("output has %d bytes, progress %d", len(report.Output), len(b.claim.Progress))
	}
}
