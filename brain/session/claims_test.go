package session_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

func TestClaimsGoByActionThenPriorityThenAge(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fleet) {
		a := f.start(session.Options{})
		for i, text := range []string{
			stage("low", `"priority":"low"`), stage("older"), stage("mail", `"action":"mail"`, `"priority":"low"`),
			stage("newer"), stage("high", `"priority":"high"`),
		} {
			a.turn(fmt.Sprint(9-i), plan(text))
			time.Sleep(2 * time.Millisecond) // Age is counted in milliseconds.
		}
		if claim := a.claim(handoff.ClaimRequest{Actions: []string{"print"}}); claim != nil {
			t.Fatalf("a worker that only prints got %+v", claim)
		}
		a.await("mail", handoff.ClaimRequest{Actions: []string{"print", "mail"}})
		a.await("high", handoff.ClaimRequest{Actions: []string{""}})
		for _, key := range []string{"older", "newer", "low"} {
			a.await(key, handoff.ClaimRequest{})
		}
		if claim := a.claim(handoff.ClaimRequest{}); claim != nil {
			t.Fatalf("claimed %+v a second time", claim)
		}
	})
}

// blindPeeks is a store whose queues of offers look empty, so that only a wake-up can bring a task.
type blindPeeks struct {
	blackboard.Store
	peeked chan struct{}
}

func (b blindPeeks) Peek(ctx context.Context, r blackboard.Range) ([]blackboard.Due, error) {
	if !blackboard.IsOfferQueue(r.Queue) {
		return b.Store.Peek(ctx, r)
	}
	select {
	case b.peeked <- struct{}{}:
	default:
	}
	return nil, nil
}

func TestAWaitingClaimIsWokenFromAnotherNode(t *testing.T) {
	f, a, _ := twoNodes(t, session.Options{})
	store := blindPeeks{f.open(), make(chan struct{}, 1)}
	b, claimed := f.start(session.Options{Store: store}), make(chan *handoff.Claim)
	go func() {
		claim, _ := b.Claim(t.Context(), handoff.ClaimRequest{Worker: "worker", WaitMS: patience.Milliseconds()})
		claimed <- claim
	}()
	receive(t, store.peeked)
	a.say("s", plan(stage("one")))
	if claim := receive(t, claimed); claim == nil {
		t.Fatal("the claim was not woken")
	}
}

func TestEachTaskGoesToOneWorker(t *testing.T) {
	_, a, b := twoNodes(t, session.Options{})
	const sessions, stages = 30, 10 // More than a node keeps of a queue.
	var parallel []string
	for i := range stages {
		parallel = append(parallel, stage(fmt.Sprint("s", i), `"after":[]`))
	}
	for i := range sessions {
		a.turn(fmt.Sprint(i), plan(parallel...))
	}
	ctx, cancel := context.WithCancel(t.Context())
	claims := make(chan *handoff.Claim, 2*sessions*stages)
	var workers sync.WaitGroup
	for i := range 8 {
		workers.Go(func() {
			for ctx.Err() == nil {
				if claim, _ := []node{a, b}[i%2].Claim(ctx, handoff.ClaimRequest{Worker: "worker", WaitMS: 60_000, LeaseMS: 600_000}); claim != nil {
					claims <- claim
				}
			}
		})
	}
	held := map[string]bool{}
	for range sessions * stages {
		held[receive(t, claims).Handoff.Task.TaskID] = true
	}
	cancel()
	workers.Wait()
	if len(held) != sessions*stages || len(claims) > 0 {
		t.Errorf("%d claims held %d tasks", sessions*stages+len(claims), len(held))
	}
}

func TestAnExpiredLeaseIsOfferedAgain(t *testing.T) {
	_, a, b := twoNodes(t, session.Options{})
	user := a.listen("s")
	a.turn("s", plan(stage("one")))
	first := a.await("one", handoff.ClaimRequest{LeaseMS: 500})
	must(t, a.Close(t.Context()))
	_ = receive(t, user.ended)
	user.attach(b, "s", user)

	second := b.await("one", handoff.ClaimRequest{LeaseMS: 600_000})
	if second.Attempt != 2 || second.Handoff.HandoffID != first.Handoff.HandoffID || second.Handoff.Task.TaskID != first.Handoff.Task.TaskID {
		t.Fatalf("after %+v came %+v", first, second)
	}
	_, err := b.Heartbeat(t.Context(), first.LeaseID, handoff.Heartbeat{})
	wantCode(t, err, blackboard.CodeLeaseLost)
	wantCode(t, b.Report(t.Context(), first.LeaseID, handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: "late"}), blackboard.CodeLeaseLost)
	pulse, err := b.Heartbeat(t.Context(), second.LeaseID, handoff.Heartbeat{})
	if must(t, err); len(pulse.Facts) != 1 || pulse.Facts[0].FeedbackText != "late" {
		t.Errorf("the second attempt was told %+v", pulse)
	}
	b.finish(second)
	b.finish(second)
	user.wantOutcome(chat.Completed)
}

func TestAMessageOnOneNodeHoldsClaimsOnAnother(t *testing.T) {
	f, a, b := twoNodes(t, session.Options{})
	a.turn("s", plan(stage("one", `"after":[]`), stage("two", `"after":[]`)))
	first := b.claim(handoff.ClaimRequest{WaitMS: patience.Milliseconds()}) // Now b knows of the other offer.
	a.say("s", byHand)
	think := f.call(brain.Think)
	if claim := b.claim(handoff.ClaimRequest{}); claim != nil {
		t.Fatalf("claimed %+v under a hold", claim)
	}
	think.end(noop)
	b.await(map[string]string{"one": "two", "two": "one"}[first.Stage.Key], handoff.ClaimRequest{})
	must(t, a.session("s").Cancel(t.Context()))
	pulse, err := b.Heartbeat(t.Context(), first.LeaseID, handoff.Heartbeat{})
	if must(t, err); !pulse.Cancelled {
		t.Error("the worker was not told of the stop")
	}
}
