// Package storetest is the contract suite of blackboard.Store. A new store passes it by calling Run from a test.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
)

// Run checks the contract. Each call of open must return an empty store, which Run closes.
func Run(t *testing.T, open func(t *testing.T) blackboard.Store) {
	t.Helper()
	for name, check := range map[string]func(*testing.T, blackboard.Store){
		"agrees with a model":             agreesWithModel,
		"one of racing commits wins":      oneRacerWins,
		"a page ends at its size":         pageEndsAtItsSize,
		"a very large commit is whole":    largeCommitIsWhole,
		"bytes belong to the caller":      bytesBelongToCaller,
		"bad calls change nothing":        badCallsChangeNothing,
		"a closed store refuses":          closedStoreRefuses,
		"the bus keeps order":             busKeepsOrder,
		"only a new commit sends notice":  onlyNewCommitNotifies,
		"the bus holds 10,000 channels":   busHoldsManyChannels,
		"a channel can be taken up again": channelCanBeRetaken,
	} {
		t.Run(name, func(t *testing.T) {
			store := open(t)
			t.Cleanup(func() { Must(t, store.Close()) })
			Must(t, store.Check(t.Context()))
			check(t, store)
		})
	}
}

// Must ends the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// At is the position of a session after n steps.
func At(n int) blackboard.Position {
	if n == 0 {
		return blackboard.Position{}
	}
	return blackboard.Position{Epoch: "epoch", Commit: fmt.Sprint(n)}
}

// Step is a session's nth commit, counted from 1. It adds one journal entry.
func Step(session string, n int) *blackboard.Commit {
	c := &blackboard.Commit{Session: session, From: At(n - 1), To: At(n)}
	c.Append[blackboard.Journal] = [][]byte{fmt.Append(nil, "entry ", n)}
	return c
}

// WantSteps fails the test unless the session holds exactly its first n steps.
func WantSteps(tb testing.TB, store blackboard.Store, session string, n int) {
	tb.Helper()
	stored, err := store.Load(tb.Context(), session)
	Must(tb, err)
	var want [][]byte
	for step := 1; step <= n; step++ {
		want = append(want, Step(session, step).Append[blackboard.Journal]...)
	}
	if stored.Position != At(n) || !sameEntries(stored.Tail, want) {
		tb.Fatalf("session %q is at %v and holds %q, want %d steps", session, stored.Position, stored.Tail, n)
	}
}

func sameEntries(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func isConflict(err error) bool { return errors.Is(err, blackboard.ErrConflict) }
