package redisstore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/storetest"
	"github.com/taskagent/task-agent/internal/redistest"
)

var step = storetest.Step

func TestLostReplyIsSettled(t *testing.T) {
	proxy := newProxy(t, redistest.New(t).Addr)
	store := open(t, proxy.url)
	must(t, store.Commit(t.Context(), step("s", 1)))
	proxy.onReply.Store(new(func() {}))
	must(t, store.Commit(t.Context(), step("s", 2)))
	if proxy.onReply.Load() != nil {
		t.Fatal("no reply was lost")
	}
	storetest.WantSteps(t, store, "s", 2)
}

func TestLostReplyIsNeverCalledAConflict(t *testing.T) {
	server := redistest.New(t)
	proxy := newProxy(t, server.Addr)
	store, other := open(t, proxy.url), open(t, server.URL())
	must(t, store.Commit(t.Context(), step("s", 1)))
	overtaken := make(chan error, 1)
	proxy.onReply.Store(new(func() { overtaken <- other.Commit(t.Context(), step("s", 3)) }))
	if err := store.Commit(t.Context(), step("s", 2)); err == nil || errors.Is(err, blackboard.ErrConflict) {
		t.Fatalf("a commit that landed and was overtaken returned %v", err)
	}
	must(t, <-overtaken)
	storetest.WantSteps(t, store, "s", 3)
}

func TestSilentServerFailsEveryCallAndTheBusRecovers(t *testing.T) {
	server := redistest.New(t)
	proxy := newProxy(t, server.Addr)
	inbox := storetest.Listen(t, open(t, proxy.url), "c")
	proxy.silentUpTo.Store(math.MaxInt64)
	hasty := open(t, proxy.url, "timeout=200ms")
	var callers errgroup.Group
	for i := range 300 {
		callers.Go(func() error {
			if hasty.Commit(t.Context(), step(fmt.Sprint(i), 1)) == nil {
				return errors.New("a commit succeeded without a reply")
			}
			return nil
		})
	}
	must(t, callers.Wait())
	if _, err := hasty.Subscribe(t.Context(), "other", func([]byte) {}); err == nil {
		t.Fatal("a subscription succeeded without a reply")
	}
	proxy.silentUpTo.Store(proxy.accepted.Load())
	wantRecovery(t, open(t, server.URL()), inbox, "c")
}

func wantRecovery(t *testing.T, store *Store, inbox *storetest.Inbox, channel string) {
	t.Helper()
	inbox.SkipTo(storetest.Gap)
	message := rand.Text()
	storetest.Eventually(t, func() error { return store.Check(t.Context()) })
	storetest.Eventually(t, func() error { return storetest.Publish(t, store, channel, message, 1) })
	inbox.SkipTo(message)
}

func TestOpensWhileAwayAndSurvivesACrash(t *testing.T) {
	server := redistest.New(t, "--appendonly", "yes", "--appendfsync", "always")
	server.Stop()
	store := open(t, server.URL())
	wantError(t, store.Check(t.Context()), "refused")
	_, err := store.Subscribe(t.Context(), "s", func([]byte) {})
	wantError(t, err, "refused")
	must(t, server.Restart())
	storetest.Eventually(t, func() error { return store.Commit(t.Context(), step("s", 1)) })
	inbox := storetest.Listen(t, store, "s")

	server.Kill()
	wantError(t, store.Commit(t.Context(), step("s", 2)), "redis")
	must(t, server.Restart())
	wantRecovery(t, store, inbox, "s")
	must(t, store.Commit(t.Context(), step("s", 2)))
	storetest.WantSteps(t, store, "s", 2)
}

func TestRefusedCommitChangesNothing(t *testing.T) {
	server := redistest.New(t)
	addUser(t, server)
	store, c := open(t, asUser(server.URL())), step("s", 2)
	must(t, store.Commit(t.Context(), step("s", 1)))
	c.Schedule = []blackboard.Due{{Queue: "first", Session: "s"}, {Queue: "second", Session: "s"}}
	queue := store.partitions[0].queueKey("second")
	for want, change := range map[string][2][]any{
		"OOM":       {{"config", "set", "maxmemory", 1}, {"config", "set", "maxmemory", 0}},
		"WRONGTYPE": {{"set", queue, "foreign"}, {"del", queue}},
		"NOPERM":    {{"acl", "setuser", "agent", "-zadd"}, {"acl", "setuser", "agent", "+zadd"}},
	} {
		do(t, server, change[0]...)
		wantError(t, store.Commit(t.Context(), c), want)
		if want != "WRONGTYPE" {
			wantError(t, store.Check(t.Context()), want)
		}
		do(t, server, change[1]...)
		storetest.WantSteps(t, store, "s", 1)
		if keys := do(t, server, "dbsize"); keys != "1" {
			t.Fatalf("after %s there are %s keys", want, keys)
		}
	}
}

func TestEraseLeavesNoKeyEvenWhenRedisIsFull(t *testing.T) {
	server := redistest.New(t)
	store, c := open(t, server.URL()), step("s", 1)
	c.Snapshot, c.Index, c.Schedule = []byte("x"), map[string][]byte{"k": {1}}, []blackboard.Due{{Queue: "q", Session: "s"}}
	must(t, store.Commit(t.Context(), c))
	do(t, server, "config", "set", "maxmemory", 1)
	must(t, store.Commit(t.Context(), &blackboard.Commit{Session: "s", From: c.To, Erase: true, Unschedule: c.Schedule}))
	if keys := do(t, server, "keys", "*"); keys != "[]" {
		t.Fatalf("left behind: %s", keys)
	}
}

func TestLaterFormatIsRefused(t *testing.T) {
	server := redistest.New(t)
	store := open(t, server.URL())
	do(t, server, "hset", store.partitions[0].sessionKey("s"), "at", "99\x00epoch\x001")
	_, loadErr := store.Load(t.Context(), "s")
	_, lookupErr := store.Lookup(t.Context(), "s", []string{"k"})
	for _, err := range []error{loadErr, lookupErr, store.Commit(t.Context(), step("s", 2))} {
		wantError(t, err, `format "99"`)
	}
}
