package worker

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/handoff"
)

func TestApprovalCoversExactlyOneCall(t *testing.T) {
	b := newBench(t)
	b.script(call("send", `{"text":"a"}`), call("send", `{"text":"b"}`), call("send", `{"text":"a"}`), say("Sent."))
	b.expect(handoff.OutcomeBlocked, "send")
	b.claim.Answer, b.claim.Approved = "yes, approved", &handoff.Call{Action: "send", Args: json.RawMessage(`{"text":"b"}`)}
	b.expect(handoff.OutcomeBlocked, "send")
	for _, sent := range []string{"", "a", "a,b"} {
		approval := b.expect(handoff.OutcomeBlocked, "send").Approval
		b.expectSent(sent)
		b.claim.Approved = approval
	}
	b.expect(handoff.OutcomeSuccess, "Sent.")
	b.expectSent("a,b,a")
	if b.keys[0] == b.keys[2] || !strings.HasPrefix(b.keys[0], "task-1:") {
		t.Errorf("keys are %v", b.keys)
	}
}

func TestOnlyAPersonLetsHighRiskRun(t *testing.T) {
	b := newBench(t)
	b.options.Allow, b.options.Tools[0].Risk = []string{"*"}, handoff.RiskHigh
	b.stage("send", `{ "text": "<hi>" }`)
	b.expect(handoff.OutcomeBlocked, "send")
	b.claim.Stage.Approved = true
	b.expect(handoff.OutcomeSuccess, "")
	b.expectSent("<hi>")
}

func TestApprovedStageDoesNotCoverOtherArguments(t *testing.T) {
	b := newBench(t)
	b.stage("send", `{"txt":"hi"}`)
	b.claim.Stage.Approved = true
	b.script(call("send", `{"text":"hi"}`))
	b.expect(handoff.OutcomeBlocked, "send")
	b.expectSent("")
}

func TestKilledAtAnySaveNoEffectIsRepeated(t *testing.T) {
	for _, canCheck := range []bool{true, false} {
		for killAt := 1; killAt <= 8; killAt++ {
			b := newBench(t)
			b.options.Allow, b.killAt = []string{"send"}, killAt
			if canCheck {
				b.options.Tools[0].Check = Typed(func(_ context.Context, args textArgs) (any, error) {
					if slices.Contains(b.sent, args.Text) {
						return "found", nil
					}
					return nil, nil
				})
			}
			b.script(call("send", `{"text":"a"}`), call("echo", `{"text":"x"}`), call("send", `{"text":"b"}`), say("Sent."))
			if _, err := b.handle(t.Context()); err != nil && !errors.Is(err, errKilled) {
				t.Fatal(err)
			}
			b.killAt = 0
			if inDoubt := killAt == 3 || killAt == 8; inDoubt && !canCheck {
				b.expect(handoff.OutcomeBlocked, "cannot tell")
				b.claim.Answer = "not done, I think"
				b.expect(handoff.OutcomeBlocked, "cannot tell")
				b.claim.Answer = "Done."
			}
			b.expect(handoff.OutcomeSuccess, "Sent.")
			b.expectSent("a,b")
		}
	}
}

func TestLostReplyIsRetriedOnlyOnRequestWithTheSameKey(t *testing.T) {
	b := newBench(t)
	send := b.options.Tools[0].Run
	b.options.Tools[0].Run = func(ctx context.Context, args json.RawMessage) (any, error) {
		if result, err := send(ctx, args); len(b.sent) > 1 {
			return result, err
		}
		return nil, ErrOutcomeUnknown
	}
	b.options.Allow = []string{"send"}
	b.stage("send", `{"text":"hi"}`)
	b.expect(handoff.OutcomeBlocked, "cannot tell")
	b.claim.Answer = "重试"
	b.claim.Attempt++ // The answer may be to an earlier question.
	b.expect(handoff.OutcomeBlocked, "cannot tell")
	b.expect(handoff.OutcomeSuccess, "")
	if len(b.keys) != 2 || b.keys[0] != b.keys[1] {
		t.Errorf("keys are %v", b.keys)
	}
}

func TestWorkOfOtherAttemptsIsNotRepeated(t *testing.T) {
	b := newBench(t)
	b.options.Allow, b.claim.Progress = []string{"send"}, json.RawMessage(`"another agent's note"`)
	b.stage("send", `{"text":"hi"}`)
	b.expect(handoff.OutcomeBlocked, "cannot tell")
	b.late = []handoff.LateReport{{Outcome: handoff.OutcomeSuccess, FeedbackText: "Sent late."}}
	b.expect(handoff.OutcomeSuccess, "Sent late.")
	b.expectSent("")
}

func TestRevocationStopsTheToolAndTellsWhatHappened(t *testing.T) {
	b, revoked := newBench(t), errors.New("revoked")
	ctx, revoke := context.WithCancelCause(t.Context())
	b.options.Allow = []string{"*"}
	b.options.Tools = append(b.options.Tools, Command("upload", "", func(ctx context.Context, _ struct{}) (any, error) {
		revoke(revoked)
		<-ctx.Done()
		return nil, ctx.Err()
	}))
	b.script(call("send", `{"text":"hi"}`), call("upload", ``), call("send", `{"text":"again"}`))
	_, err := b.handle(ctx)
	if !errors.Is(err, revoked) || !strings.HasSuffix(err.Error(), "Already done: send {\"text\":\"hi\"}\nMay have been done: upload {}") ||
		!strings.Contains(b.partial, "Already done: send") {
		t.Errorf("got %v, after the report %q", err, b.partial)
	}
	b.expectSent("hi")
}

func TestOperatorsEntriesBindTheModelsCalls(t *testing.T) {
	for want, rule := range map[string]handoff.Action{
		"needs scopes": {Scopes: []string{"mail"}},
		"maxLength":    {Args: json.RawMessage(`{"properties":{"text":{"maxLength":1}}}`)},
		"May I":        {SideEffects: true},
	} {
		b := newBench(t)
		rule.Name = "send"
		b.options.Allow, b.rules = []string{"*"}, []handoff.Action{rule}
		b.script(call("send", `{"text":"hi"}`))
		if report, err := b.handle(t.Context()); err != nil || !strings.Contains(report.FeedbackText+b.server.Requests("act")[len(b.server.Requests("act"))-1].Last(), want) {
			t.Errorf("got %q, %v; want %q", report.FeedbackText, err, want)
		}
		b.expectSent("")
	}
}

func TestAnotherGoAtAStageRepeatsNoEffectUnasked(t *testing.T) {
	b := newBench(t)
	b.options.Allow = []string{"send"}
	b.script(call("send", `{"text":"hi"}`), call(giveUp, `{"text":"Lost."}`))
	failed := b.expect(handoff.OutcomeFailed, "Lost.")
	b.claim.Progress, b.claim.Replaces = nil, []handoff.Input{{FeedbackText: failed.FeedbackText, Output: failed.Output}}
	b.script(call("send", `{"text":"hi"}`), say("Sent."))
	approval := b.expect(handoff.OutcomeBlocked, "again").Approval
	b.expectTold(3, "In an earlier go. Already done: send")
	b.expectSent("hi")
	b.claim.Approved = approval
	b.expect(handoff.OutcomeSuccess, "Sent.")
	b.expectSent("hi,hi")

	b.claim.Progress, b.claim.Approved = nil, nil
	b.options.Tools[0].Check = func(context.Context, json.RawMessage) (any, error) { return "found", nil }
	b.expect(handoff.OutcomeSuccess, "Sent.")
	b.expectSent("hi,hi")
}

func TestRetryAfterAnotherAgentIsNoApproval(t *testing.T) {
	b := newBench(t)
	b.claim.Progress = json.RawMessage(`"another agent's note"`)
	b.stage("send", `{"text":"hi"}`)
	b.expect(handoff.OutcomeBlocked, "cannot tell")
	b.claim.Answer = "retry"
	approval := b.expect(handoff.OutcomeBlocked, "May I").Approval
	b.expectSent("")
	b.claim.Answer, b.claim.Approved = "", approval
	b.expect(handoff.OutcomeSuccess, "")
	b.expectSent("hi")
}
