package session_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/redistest"
)

func TestCloseHandsRunsOverAtNoCost(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fleet) {
		n := f.start(session.Options{})
		n.say("s", byHandDeep)
		var keys []string
		for i := range 4 { // More often than a plan may be continued after a crash.
			deep, user := f.call(brain.Deep), n.listen("s")
			if len(deep.Subject.Stages) != i || i > 0 && deep.Mode != brain.Continue {
				t.Fatalf("run %d was asked to %s after %d stages", i, deep.Mode, len(deep.Subject.Stages))
			}
			keys = append(keys, fmt.Sprint("s", i))
			deep.write(stage(keys[0]) + stage(keys[i]))
			user.wantMessage("Handed off: Do " + keys[i])
			must(t, n.Close(t.Context()))
			if err := receive(t, user.ended); !errors.Is(err, session.ErrClosed) {
				t.Fatalf("the subscription ended with %v", err)
			}
			wantCode(t, n.Ready(t.Context()), blackboard.CodeUnavailable)
			n = f.start(session.Options{})
		}
		f.call(brain.Deep).end("<final_summary>Planned.</final_summary>")
		n.listen("s").wantOutcome(chat.Planned)
		wantList(t, "the stages handed off", n.createdKeys("s"), keys...)
	})
}

func TestAWindowThatAClosedNodeTakesIsAnsweredByAnother(t *testing.T) {
	_, a, b := twoNodes(t, session.Options{})
	must(t, a.Close(t.Context()))
	a.say("s", "hello")
	_, err := a.session("t").AddEvents(t.Context(), []blackboard.Event{blackboard.Say("hi")})
	must(t, err)
	b.listen("s").wantMessage("re: hello")
	b.listen("t").wantMessage("re: hi")
}

func TestALongRunKeepsItsLease(t *testing.T) {
	f, a, b := twoNodes(t, session.Options{})
	a.say("s", byHandDeep)
	deep := f.call(brain.Deep)
	began := b.board("s").JournalSeq
	eventually(t, "the lease has been renewed thrice", func() bool { return b.board("s").JournalSeq >= began+8 })
	deep.end(stage("one"))
	b.await("one", handoff.ClaimRequest{})
}

func wantNoKeys(t *testing.T, server *redistest.Server) {
	t.Helper()
	var keys any
	defer func() { t.Helper(); t.Log("keys left:", keys) }()
	eventually(t, "Redis is empty", func() bool {
		keys, _ = server.Do("keys", "*")
		return fmt.Sprint(keys) == "[]"
	})
}

func TestDeleteStopsAllWorkAndLeavesNoKey(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	f, hook := onRedis(t, server.URL()), newEndpoint(t)
	a, b := f.start(session.Options{Chat: hook}), f.start(session.Options{Chat: hook})
	a.say("s", byHandDeep)
	deep := f.call(brain.Deep)
	deep.write(stage("one", `"action":"mail"`) + stage("two", `"after":[]`))
	hook.next().reply <- refusedForGood{}
	sending := hook.next()
	claim := b.await("one", handoff.ClaimRequest{Actions: []string{"mail"}})

	must(t, b.session("s").Delete(t.Context()))
	receive(t, deep.ctx.Done())
	receive(t, sending.ctx.Done())
	wantCode(t, a.Report(t.Context(), claim.LeaseID, handoff.Report{Outcome: handoff.OutcomeSuccess}), blackboard.CodeLeaseLost)
	if claim := a.claim(handoff.ClaimRequest{}); claim != nil {
		t.Errorf("claimed %+v from an erased session", claim)
	}
	must(t, errors.Join(a.Close(t.Context()), b.Close(t.Context())))
	wantNoKeys(t, server)
}

func TestAnIdleSessionExpiresAndABusyOneDoesNot(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	f := onRedis(t, server.URL())
	writer := f.start(session.Options{})
	writer.say("busy", byHand)
	think := f.call(brain.Think)
	writer.turn("idle", "hello")
	reaper := f.start(session.Options{Limits: session.Limits{SessionTTL: 50 * time.Millisecond}})
	eventually(t, "the idle session has expired", func() bool { return writer.board("idle").JournalSeq == 0 })
	listed, err := reaper.Sessions(t.Context(), 0, 0)
	if must(t, err); len(listed) != 1 || listed[0].SessionID != "busy" {
		t.Fatalf("the sessions are %+v", listed)
	}
	think.end(noop)
	wantNoKeys(t, server)
}

func TestSlowCallsLeaveRoomForAStop(t *testing.T) {
	t.Parallel()
	f := onBolt(t)
	a := f.start(session.Options{Limits: session.Limits{ModelCalls: 4}})
	var running []*call
	for i := range 3 {
		a.say(fmt.Sprint(i), byHandDeep)
		running = append(running, f.call(brain.Deep))
	}
	for _, id := range []string{"gives-up", "waits"} {
		a.say(id, byHandDeep)
		eventually(t, "the plan is due", func() bool { return a.board(id).Processing.Phase == blackboard.PhaseDeep })
	}
	a.turn("other", "hello")
	if len(f.brain.calls) > 0 {
		t.Fatal("a fourth slow call took the last place")
	}
	must(t, a.session("gives-up").Cancel(t.Context()))
	running[0].end(stage("one"))
	if next := f.call(brain.Deep); next.SessionID != "waits" {
		t.Errorf("the place went to %s", next.SessionID)
	}
}

// It is not parallel, so that it counts only its own goroutines.
func TestIdleSessionsHoldNoGoroutine(t *testing.T) {
	const sessions = 200
	discard := chat.AdapterFunc(func(context.Context, *chat.Frame) error { return nil })
	a := onRedis(t, redistest.New(t).URL()).start(session.Options{Chat: discard})
	a.turn("first", "hello")
	before := runtime.NumGoroutine()
	for i := range sessions {
		a.listen(fmt.Sprint(i))
		a.turn(fmt.Sprint(i), plan(stage("one")))
	}
	eventually(t, "the goroutines have ended", func() bool { return runtime.NumGoroutine() <= before+2 })
}
