package session_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// endpoint is a webhook whose every reply the test gives.
type endpoint struct {
	t     *testing.T
	posts chan post
}

type post struct {
	*chat.Frame
	ctx   context.Context
	reply chan error
}

func newEndpoint(t *testing.T) *endpoint { return &endpoint{t, make(chan post, 1024)} }

func (e *endpoint) Send(ctx context.Context, frame *chat.Frame) error {
	p := post{frame, ctx, make(chan error, 1)}
	e.posts <- p
	select {
	case err := <-p.reply:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *endpoint) next() post { e.t.Helper(); return receive(e.t, e.posts) }

// want returns the next post, whose body must hold each part.
func (e *endpoint) want(parts ...string) post {
	e.t.Helper()
	p := e.next()
	for _, part := range parts {
		if !strings.Contains(string(p.JSON()), part) {
			e.t.Fatalf("got %s, want %s", p.JSON(), part)
		}
	}
	return p
}

type refusedForGood struct{}

func (refusedForGood) Error() string   { return "410 Gone" }
func (refusedForGood) Permanent() bool { return true }

func TestDeliveriesKeepTheirOrderAcrossFailuresAndRestarts(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fleet) {
		hook := newEndpoint(t)
		a := f.start(session.Options{Chat: hook})
		for _, text := range []string{"one", "two", "three"} {
			a.turn("s", text)
		}
		hook.want("re: one").reply <- errors.New("503")
		hook.want("re: one").reply <- nil
		hook.want("re: two").reply <- nil
		hook.want("re: three")
		must(t, a.Close(t.Context()))

		b := f.start(session.Options{Chat: hook})
		hook.want("re: three").reply <- nil
		b.turn("s", "four")
		hook.want("re: four").reply <- nil
	})
}

func TestADeadDeliveryIsListedAndSentAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fleet) {
		hook := newEndpoint(t)
		a := f.start(session.Options{Chat: hook})
		a.turn("s", "one")
		a.turn("s", "two")
		lost := hook.want("re: one")
		lost.reply <- refusedForGood{}
		hook.want("re: two").reply <- nil
		dead, err := a.DeadDeliveries(t.Context(), 0)
		if must(t, err); len(dead) != 1 || dead[0].FromSeq != lost.Seq || dead[0].ToSeq != lost.Seq || dead[0].Error != "410 Gone" {
			t.Fatalf("the dead deliveries are %+v", dead)
		}
		must(t, a.session("s").Redeliver(t.Context()))
		hook.want("re: one").reply <- nil
		a.turn("s", "three")
		hook.want("re: three")
		dead, err = a.DeadDeliveries(t.Context(), 0)
		if must(t, err); len(dead) != 0 {
			t.Errorf("the dead deliveries are still %+v", dead)
		}
	})
}

func TestAPushedTaskWaitsForARulingAndIsNotSentOnceRevoked(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fleet) {
		hook := newEndpoint(t)
		a := f.start(session.Options{Handoffs: hook})
		_, err := a.Claim(t.Context(), handoff.ClaimRequest{Worker: "worker"})
		wantCode(t, err, blackboard.CodeClaimsRefused)
		a.turn("s", plan(stage("one"), stage("two", `"after":[]`), stage("three", `"after":[]`)))
		first := hook.want(handoff.TaskCreated, "Do one")

		a.say("s", byHand)
		think := f.call(brain.Think)
		first.reply <- nil
		eventually(t, "the outbox has paused", func() bool {
			stored, err := f.open().Load(t.Context(), "s")
			must(t, err)
			state, err := blackboard.Fold(stored)
			must(t, err)
			return state.Outboxes[blackboard.Handoffs].Paused
		})
		think.end(noop)
		second := hook.want(handoff.TaskCreated, "Do two")
		must(t, a.session("s").Cancel(t.Context()))
		second.reply <- nil
		hook.want(handoff.TaskCancelled)
	})
}

func TestAnEndpointThatHangsSlowsNothingElse(t *testing.T) {
	t.Parallel()
	hanging, tasks := newEndpoint(t), newEndpoint(t)
	a := onBolt(t).start(session.Options{Chat: hanging, Handoffs: tasks})
	for i := range 300 { // More than a node sends to one endpoint at once.
		a.say(fmt.Sprint(i), "hello")
	}
	a.turn("last", plan(stage("one")))
	tasks.want(handoff.TaskCreated, "Do one")
	must(t, a.Close(t.Context()))
}

func TestDeleteOnAnotherNodeStopsADelivery(t *testing.T) {
	hook := newEndpoint(t)
	_, a, b := twoNodes(t, session.Options{Chat: hook})
	a.turn("s", "one")
	sending := hook.want("re: one")
	eventually(t, "the session is idle", func() bool { return a.board("s").Processing.Phase == blackboard.PhaseIdle })
	must(t, b.session("s").Delete(t.Context()))
	receive(t, sending.ctx.Done())
}

// commitSpy tells of a node's commits, and keeps other nodes' hints from it.
type commitSpy struct {
	blackboard.Store
	conflicts atomic.Int64
}

func (c *commitSpy) Subscribe(ctx context.Context, channel string, handle func([]byte)) (func(), error) {
	if strings.HasPrefix(channel, "~") {
		return func() {}, nil
	}
	return c.Store.Subscribe(ctx, channel, handle)
}

func (c *commitSpy) Commit(ctx context.Context, commit *blackboard.Commit) error {
	err := c.Store.Commit(ctx, commit)
	if errors.Is(err, blackboard.ErrConflict) {
		c.conflicts.Add(1)
	}
	return err
}

func TestADeliveryFromAnErasedSessionDoesNotCountForItsSuccessor(t *testing.T) {
	t.Parallel()
	hook := newEndpoint(t)
	f := onBolt(t)
	spy := &commitSpy{Store: f.open()}
	a := f.start(session.Options{Chat: hook, Store: spy})
	a.turn("s", "old")
	old := hook.want("re: old")
	eventually(t, "the session is idle", func() bool { return a.board("s").Processing.Phase == blackboard.PhaseIdle })
	b := f.start(session.Options{Chat: hook})
	must(t, b.session("s").Delete(t.Context()))
	b.turn("s", "new")
	fresh := hook.want("re: new")

	old.reply <- nil
	eventually(t, "the first node has found out", func() bool { return spy.conflicts.Load() > 0 })
	a.board("s") // It waits for that node's step.
	fresh.reply <- errors.New("503")
	hook.want("re: new")
}
