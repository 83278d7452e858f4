package session_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/redistest"
)

func TestAnyNodeServesAnySession(t *testing.T) {
	_, a, b := twoNodes(t, session.Options{})
	onA, onB := a.listen("s"), b.listen("s")
	a.turn("s", plan(stage("one"), stage("two")))
	a.finish(b.await("one", handoff.ClaimRequest{}))
	b.finish(a.await("two", handoff.ClaimRequest{}))
	onA.wantOutcome(chat.Completed)
	onB.wantOutcome(chat.Completed)
}

func TestRacingNodesTakeEachWindowOnce(t *testing.T) {
	_, a, b := twoNodes(t, session.Options{})
	const windows = 40
	readers := []*reader{a.listen("s"), b.listen("s")}
	var generations [2][windows]int64
	var group sync.WaitGroup
	for n, node := range []node{a, b} {
		for i := range windows {
			group.Go(func() {
				receipt, err := node.session("s").SubmitWindow(t.Context(), window(fmt.Sprint("w", i), "hello"))
				if generations[n][i] = receipt.Generation; err != nil {
					t.Error(err)
				}
			})
		}
	}
	group.Wait()
	wantList(t, "the generations that each node gave", generations[0][:], generations[1][:]...)
	eventually(t, "the session is idle", func() bool {
		return a.board("s").Processing == blackboard.Processing{Phase: blackboard.PhaseIdle, Generation: windows}
	})
	last := b.board("s").LastSeq
	for _, r := range readers {
		r.until("every frame has come", func() bool { return r.seq == last })
	}
}

func TestDeltasReachEarlyAndLateReadersOnEachNode(t *testing.T) {
	f, a, b := twoNodes(t, session.Options{})
	readers := []*reader{a.listen("s"), b.listen("s")}
	a.say("s", byHand)
	think := f.call(brain.Think)
	think.write(noop + "<reply>你好, the")
	for _, r := range readers {
		r.wantDraft("你好, the")
	}
	readers = append(readers, a.listen("s"), b.listen("s"), f.start(session.Options{}).listen("s"))
	think.write("re")
	for _, r := range readers {
		r.follow(think, "你好, there")
	}
	think.end("</reply>")
	for _, r := range readers {
		r.wantMessage("你好, there")
		r.wantNoDraft()
	}
}

// summarizing has a deep run on a stream its summary to a reader on each node.
func summarizing(f *fleet, a, b node) (*call, []*reader) {
	readers := []*reader{a.listen("s"), b.listen("s")}
	a.say("s", byHandDeep)
	deep := f.call(brain.Deep)
	deep.write(stage("one") + "<final_summary>First")
	for _, r := range readers {
		r.follow(deep, "First")
	}
	return deep, readers
}

func TestAHoldKeepsAStreamedMessageForLater(t *testing.T) {
	f, a, b := twoNodes(t, session.Options{})
	deep, readers := summarizing(f, a, b)
	b.say("s", byHand)
	think := f.call(brain.Think)
	deep.end(" and last</final_summary>")
	receive(t, deep.ctx.Done())
	if board := a.board("s"); !board.Intents[0].PlanOpen {
		t.Fatal("the plan closed under a hold")
	}
	think.end(noop + "<reply>Go on.</reply>")
	for _, r := range readers {
		r.wantOutcome(chat.Planned)
		r.wantNoDraft()
	}
}

func TestAnInterruptionOnAnotherNodeStopsTheRunAndAbortsItsMessage(t *testing.T) {
	f, a, b := twoNodes(t, session.Options{})
	deep, readers := summarizing(f, a, b)
	b.say("s", byHand)
	f.call(brain.Think).end(`<intent>{"relation":"cancel"}</intent><reply>Stopped.</reply>`)
	receive(t, deep.ctx.Done())
	for _, r := range readers {
		r.wantOutcome(chat.Cancelled)
		r.wantNoDraft()
	}
	if claim := a.claim(handoff.ClaimRequest{}); claim != nil {
		t.Errorf("claimed %+v after the stop", claim)
	}
}

// patchyBus is a node's store whose subscriptions can miss messages, and then say so as a reconnect does.
type patchyBus struct {
	blackboard.Store
	deaf   atomic.Bool
	handle func([]byte)
}

func (p *patchyBus) Subscribe(ctx context.Context, channel string, handle func([]byte)) (func(), error) {
	if channel == "s" {
		p.handle = handle
	}
	return p.Store.Subscribe(ctx, channel, func(payload []byte) {
		if !p.deaf.Load() {
			handle(payload)
		}
	})
}

func (p *patchyBus) reconnect() {
	p.deaf.Store(false)
	p.handle(nil)
}

func TestAGapInTheBusBreaksNoStreamedMessage(t *testing.T) {
	t.Parallel()
	for name, during := range map[string]func(*fleet, node, *call, *reader, *patchyBus){
		"it goes on": func(f *fleet, _ node, deep *call, r *reader, bus *patchyBus) {
			bus.reconnect()
			// A further node makes the writer send the whole text again.
			f.start(session.Options{}).listen("s").follow(deep, "First")
			deep.end("</final_summary>")
			r.wantOutcome(chat.Planned)
		},
		"it is finished": func(_ *fleet, a node, deep *call, r *reader, bus *patchyBus) {
			deep.end("</final_summary>")
			a.listen("s").wantOutcome(chat.Planned)
			bus.reconnect()
			r.wantOutcome(chat.Planned)
		},
		"it is aborted": func(f *fleet, a node, _ *call, r *reader, bus *patchyBus) {
			must(f.t, a.session("s").Cancel(f.t.Context()))
			must(f.t, a.Close(f.t.Context()))
			probe := f.open()
			eventually(f.t, "the bus has carried all before", func() bool { return bus.heard(probe) })
			bus.reconnect()
			r.wantOutcome(chat.Cancelled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := onRedis(t, redistest.New(t).URL())
			bus := &patchyBus{Store: f.open()}
			a := f.start(session.Options{})
			deep, readers := summarizing(f, a, f.start(session.Options{Store: bus}))
			bus.deaf.Store(true)
			during(f, a, deep, readers[1], bus)
			readers[1].wantNoDraft()
		})
	}
}

// heard sends a message through the node's connection, behind all that is under way on it.
func (p *patchyBus) heard(from blackboard.Store) bool {
	came := make(chan struct{}, 2)
	stop, err := p.Store.Subscribe(context.Background(), "probe", func([]byte) { came <- struct{}{} })
	if err != nil {
		return false
	}
	defer stop()
	if _, err = from.Publish(context.Background(), "probe", []byte("x")); err == nil {
		<-came
	}
	return err == nil
}

func TestASlowReaderIsDroppedAndResumesWithoutLoss(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fleet) {
		a := f.start(session.Options{})
		slow, quick := newReader(t), a.listen("s")
		slow.attach(a, "s", chat.AdapterFunc(func(ctx context.Context, frame *chat.Frame) error {
			if frame.Seq < 2 {
				return slow.Send(ctx, frame)
			}
			<-ctx.Done()
			return ctx.Err()
		}))
		many := blackboard.Window{}
		for range 250 {
			many.Events = append(many.Events, blackboard.Say("hello"))
		}
		for range 7 {
			_, err := a.session("s").SubmitWindow(t.Context(), many)
			must(t, err)
			eventually(t, "the session is idle", func() bool { return a.board("s").Processing.Phase == blackboard.PhaseIdle })
		}
		if err := receive(t, slow.ended); !errors.Is(err, session.ErrSlow) {
			t.Fatalf("the subscription ended with %v", err)
		}
		slow.attach(a, "s", slow)
		a.turn("s", "the end")
		slow.wantMessage("re: the end")
		quick.wantMessage("re: the end")
	})
}

func TestDeleteLosesCursorsOnEveryNode(t *testing.T) {
	_, a, b := twoNodes(t, session.Options{})
	readers := []*reader{a.listen("s"), b.listen("s")}
	a.turn("s", "hello")
	old := session.Cursor{After: 1, Epoch: b.board("s").Epoch}
	for _, r := range readers {
		r.wantMessage("re: hello")
	}
	must(t, b.session("s").Delete(t.Context()))
	for _, r := range readers {
		wantCode(t, receive(t, r.ended), blackboard.CodeCursorLost)
	}
	if reply := a.turn("s", "again"); reply.Generation != 1 {
		t.Errorf("the new session began at generation %d", reply.Generation)
	}
	_, err := a.session("s").Read(t.Context(), blackboard.Frames, old, 0)
	wantCode(t, err, blackboard.CodeCursorLost)
	_, err = b.session("s").Subscribe(t.Context(), blackboard.Frames, old, newReader(t), nil)
	wantCode(t, err, blackboard.CodeCursorLost)
}
