package storetest

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
)

// writer returns a function that makes the next usual commit of a new session: four journal entries and a frame of
// 150 bytes each, a notice and a moved timer.
func writer(b *testing.B, store blackboard.Store) func() {
	b.Helper()
	session, entry, step := rand.Text(), bytes.Repeat([]byte("x"), 150), 0
	c := &blackboard.Commit{Session: session, Notice: entry, Schedule: []blackboard.Due{{Queue: "timers", Session: session}}}
	c.Append[blackboard.Journal], c.Append[blackboard.Frames] = slices.Repeat([][]byte{entry}, 4), [][]byte{entry}
	return func() {
		step++
		c.From, c.To, c.Schedule[0].Score = c.To, At(step), 1_800_000_000_000+int64(step)
		if err := store.Commit(b.Context(), c); err != nil {
			b.Error(err)
		}
	}
}

// BenchmarkCommits times usual commits from one writer and from 32 per core. Each run calls measure before it starts,
// and the function that this returns when it ends.
func BenchmarkCommits(b *testing.B, store blackboard.Store, measure func(*testing.B) func()) {
	b.Run("alone", func(b *testing.B) {
		defer measure(b)()
		for write := writer(b, store); b.Loop(); {
			write()
		}
	})
	b.Run("crowd", func(b *testing.B) {
		defer measure(b)()
		b.SetParallelism(32)
		b.RunParallel(func(pb *testing.PB) {
			for write := writer(b, store); pb.Next(); {
				write()
			}
		})
	})
}
