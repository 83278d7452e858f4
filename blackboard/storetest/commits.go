package storetest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/taskagent/task-agent/blackboard"
)

// oneRacerWins has writers count up by compare and append, so a lost or doubled commit shows in the numbers.
func oneRacerWins(t *testing.T, store blackboard.Store) {
	const sessions, writers, wins = 3, 6, 15
	var racers errgroup.Group
	for writer := range sessions * writers {
		racers.Go(func() error {
			for won := 0; won < wins; {
				err := appendNext(t.Context(), store, fmt.Sprint(writer%sessions), fmt.Sprint(writer, "-", won))
				if err == nil {
					won++
				} else if !isConflict(err) {
					return err
				}
			}
			return nil
		})
	}
	Must(t, racers.Wait())
	for session := range sessions {
		page, err := store.Read(t.Context(), fmt.Sprint(session), blackboard.Frames, 0, 2*writers*wins)
		Must(t, err)
		if len(page.Entries) != writers*wins {
			t.Fatalf("%d commits succeeded and %d are stored", writers*wins, len(page.Entries))
		}
		for i, entry := range page.Entries {
			if string(entry) != fmt.Sprint(i+1) {
				t.Fatalf("entry %d was written as number %s", i+1, entry)
			}
		}
	}
}

func appendNext(ctx context.Context, store blackboard.Store, session, id string) error {
	page, err := store.Read(ctx, session, blackboard.Frames, 0, 0)
	if err != nil {
		return err
	}
	c := &blackboard.Commit{Session: session, From: page.Position, To: blackboard.Position{Epoch: "epoch", Commit: id}}
	c.Append[blackboard.Frames] = [][]byte{fmt.Append(nil, page.Last+1)}
	return store.Commit(ctx, c)
}

func pageEndsAtItsSize(t *testing.T, store blackboard.Store) {
	c := Step("s", 1)
	c.Append[blackboard.Journal] = slices.Repeat([][]byte{bytes.Repeat([]byte("x"), blackboard.PageBytes/2)}, 3)
	c.Append[blackboard.Frames] = [][]byte{bytes.Repeat([]byte("x"), blackboard.PageBytes+1), []byte("next")}
	Must(t, store.Commit(t.Context(), c))
	for log, want := range map[blackboard.Log]int{blackboard.Journal: 2, blackboard.Frames: 1} {
		page, err := store.Read(t.Context(), "s", log, 0, 10)
		Must(t, err)
		if !sameEntries(page.Entries, c.Append[log][:want]) {
			t.Errorf("a page of log %d holds %d entries, want %d", log, len(page.Entries), want)
		}
	}
	stored, err := store.Load(t.Context(), "s")
	Must(t, err)
	if len(stored.Tail) != 3 {
		t.Errorf("Load cut the tail to %d entries", len(stored.Tail))
	}
}

func largeCommitIsWhole(t *testing.T, store blackboard.Store) {
	const size = 9001
	ctx, c := t.Context(), &blackboard.Commit{Session: "s", To: At(1), Index: map[string][]byte{}}
	var keys []string
	for i := range size {
		key := fmt.Sprint(i)
		keys, c.Index[key] = append(keys, key), []byte(key)
		c.Append[blackboard.Journal] = append(c.Append[blackboard.Journal], []byte(key))
		c.Schedule = append(c.Schedule, blackboard.Due{Queue: "q", Session: "s", Item: key, Score: int64(i)})
	}
	expect := func(want int) {
		t.Helper()
		stored, err := store.Load(ctx, "s")
		Must(t, err)
		values, err := store.Lookup(ctx, "s", keys)
		Must(t, err)
		dues, err := store.Peek(ctx, blackboard.Range{Queue: "q", Max: blackboard.MaxScore, Limit: size})
		Must(t, err)
		values, entries := slices.DeleteFunc(values, func(value []byte) bool { return value == nil }), c.Append[blackboard.Journal][:want]
		if !sameEntries(stored.Tail, entries) || !sameEntries(values, entries) || !slices.Equal(dues, c.Schedule[:want]) {
			t.Fatalf("found %d entries, %d index values and %d queued, want %d of each", len(stored.Tail), len(values), len(dues), want)
		}
	}
	Must(t, store.Commit(ctx, c))
	expect(size)
	Must(t, store.Commit(ctx, &blackboard.Commit{Session: "s", From: At(1), Erase: true, Unschedule: c.Schedule}))
	expect(0)
}

func bytesBelongToCaller(t *testing.T, store blackboard.Store) {
	c := Step("s", 1)
	Must(t, store.Commit(t.Context(), c))
	clear(c.Append[blackboard.Journal][0])
	stored, err := store.Load(t.Context(), "s")
	Must(t, err)
	clear(stored.Tail[0])
	WantSteps(t, store, "s", 1)
}

func badCallsChangeNothing(t *testing.T, store blackboard.Store) {
	Must(t, store.Commit(t.Context(), Step("s", 1)))
	for name, spoil := range map[string]func(*blackboard.Commit){
		"a NUL in a name":         func(c *blackboard.Commit) { c.Index = map[string][]byte{"a\x00": {1}} },
		"a long name":             func(c *blackboard.Commit) { c.Session = strings.Repeat("s", 513) },
		"an empty index value":    func(c *blackboard.Commit) { c.Index = map[string][]byte{"a": {}} },
		"a negative score":        func(c *blackboard.Commit) { c.Schedule = []blackboard.Due{{Session: "s", Score: -1}} },
		"another session's entry": func(c *blackboard.Commit) { c.Unschedule = []blackboard.Due{{Session: "other"}} },
		"an unmoved position":     func(c *blackboard.Commit) { c.To = c.From },
		"the zero position":       func(c *blackboard.Commit) { c.To = At(0) },
	} {
		c := Step("s", 2)
		spoil(c)
		if err := store.Commit(t.Context(), c); err == nil || isConflict(err) {
			t.Errorf("a commit with %s returned %v", name, err)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if store.Commit(cancelled, Step("s", 2)) == nil {
		t.Error("a cancelled commit succeeded")
	}
	if _, err := store.Read(t.Context(), "s", blackboard.Journal, -1, 1); err == nil {
		t.Error("a read before the first entry succeeded")
	}
	WantSteps(t, store, "s", 1)
}

func closedStoreRefuses(t *testing.T, store blackboard.Store) {
	Must(t, store.Close())
	_, err := store.Load(t.Context(), "s")
	if err == nil || store.Check(t.Context()) == nil || store.Commit(t.Context(), Step("s", 1)) == nil {
		t.Error("a closed store answered")
	}
}
