package storetest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskagent/task-agent/blackboard"
)

const patience = time.Minute

// Gap is how an Inbox shows the nil payload that warns of missed messages.
const Gap = "(gap)"

// Inbox collects the messages of one channel.
type Inbox struct {
	// Stop ends the subscription.
	Stop func()

	tb       testing.TB
	messages chan string
}

// Listen subscribes to a channel.
func Listen(tb testing.TB, bus blackboard.Bus, channel string) *Inbox {
	tb.Helper()
	inbox := &Inbox{tb: tb, messages: make(chan string, 1024)}
	stop, err := bus.Subscribe(tb.Context(), channel, func(payload []byte) {
		if payload == nil {
			payload = []byte(Gap)
		}
		inbox.messages <- string(payload)
	})
	Must(tb, err)
	inbox.Stop = stop
	return inbox
}

// Want fails the test unless want comes next. It passes over gaps that are not asked for, which a busy machine can cause.
func (i *Inbox) Want(want string) {
	i.tb.Helper()
	i.await(want, true)
}

// SkipTo waits for want, and passes over all that comes before it.
func (i *Inbox) SkipTo(want string) {
	i.tb.Helper()
	i.await(want, false)
}

func (i *Inbox) await(want string, strict bool) {
	i.tb.Helper()
	for timeout := time.After(patience); ; {
		select {
		case got := <-i.messages:
			if got == want {
				return
			}
			if strict && got != Gap {
				i.tb.Fatalf("received %q, want %q", got, want)
			}
		case <-timeout:
			i.tb.Fatalf("%q never came", want)
		}
	}
}

// Eventually waits for a state that nothing announces: it repeats try until that succeeds.
func Eventually(tb testing.TB, try func() error) {
	tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatal(err)
		}
	}
}

// Publish returns an error unless the message finds exactly that many listeners.
func Publish(tb testing.TB, bus blackboard.Bus, channel, message string, listeners int) error {
	tb.Helper()
	found, err := bus.Publish(tb.Context(), channel, []byte(message))
	if err == nil && found != listeners {
		return fmt.Errorf("channel %q has %d listeners, want %d", channel, found, listeners)
	}
	return err
}

func busKeepsOrder(t *testing.T, store blackboard.Store) {
	Must(t, Publish(t, store, "~wake", "unheard", 0))
	inbox := Listen(t, store, "~wake")
	for i := range 200 {
		Must(t, Publish(t, store, "~wake", fmt.Sprint(i), 1))
	}
	for i := range 200 {
		inbox.Want(fmt.Sprint(i))
	}
	_, err := store.Publish(t.Context(), "~wake", nil)
	Must(t, err)
	inbox.Want("")
	inbox.Stop()
	Eventually(t, func() error { return Publish(t, store, "~wake", "late", 0) })
	if len(inbox.messages) > 0 {
		t.Error("a message arrived after stop")
	}
}

func onlyNewCommitNotifies(t *testing.T, store blackboard.Store) {
	inbox := Listen(t, store, "s")
	first, stale := Step("s", 1), Step("s", 5)
	first.Notice, stale.Notice = []byte("first"), []byte("stale")
	Must(t, store.Commit(t.Context(), first))
	Must(t, store.Commit(t.Context(), first))
	if err := store.Commit(t.Context(), stale); !isConflict(err) {
		t.Fatalf("a stale commit returned %v", err)
	}
	Must(t, store.Commit(t.Context(), Step("s", 2)))
	Must(t, store.Commit(t.Context(), &blackboard.Commit{Session: "s", From: At(2), Erase: true, Notice: []byte("erased")}))
	inbox.Want("first")
	inbox.Want("erased")
}

func channelCanBeRetaken(t *testing.T, store blackboard.Store) {
	inbox := Listen(t, store, "c")
	if _, err := store.Subscribe(t.Context(), "c", func([]byte) {}); err == nil {
		t.Fatal("a node subscribed to one channel twice")
	}
	for i := range 50 {
		stopOld := inbox.Stop
		stopOld()
		inbox = Listen(t, store, "c")
		stopOld()
		Must(t, Publish(t, store, "c", fmt.Sprint(i), 1))
		inbox.Want(fmt.Sprint(i))
	}
}

func busHoldsManyChannels(t *testing.T, store blackboard.Store) {
	const channels = 10_000
	var (
		heard   atomic.Int64
		callers errgroup.Group
	)
	callers.SetLimit(64)
	for i := range channels {
		callers.Go(func() error {
			channel := fmt.Sprint("session ", i)
			_, err := store.Subscribe(t.Context(), channel, func(payload []byte) {
				if string(payload) == channel {
					heard.Add(1)
				}
			})
			if err != nil {
				return err
			}
			return Publish(t, store, channel, channel, 1)
		})
	}
	Must(t, callers.Wait())
	Eventually(t, func() error {
		if n := heard.Load(); n != channels {
			return fmt.Errorf("%d of %d channels heard their message", n, channels)
		}
		return nil
	})
}
