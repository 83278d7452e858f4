// Package offers matches the claims that wait on one node with the tasks on offer. It deals in hints: a claim counts
// only once its session has committed it.
package offers

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/taskagent/task-agent/blackboard"
)

const (
	// frontSize is how much of a queue is kept, so that a claim costs the same however long the queue is.
	frontSize = 128
	// SweepEvery is how often Sweep should run, and how long a front is trusted.
	SweepEvery = time.Second
)

// Market holds the front of each queue that claims have asked for, and the claims that wait.
type Market struct {
	store blackboard.Store
	peeks singleflight.Group

	mu      sync.Mutex
	fronts  map[string]*front
	waiters []*waiter
	// taken holds the tasks that a claim on this node is committing.
	taken map[offer]bool
}

type offer struct{ session, task string }

func offerOf(entry blackboard.Due) offer { return offer{entry.Session, entry.Item} }

// front holds, in order, every known entry of a queue with a score up to horizon.
type front struct {
	entries []blackboard.Due
	horizon int64
	// added collects what is offered while the store is being read.
	added    []blackboard.Due
	peeking  bool
	peekedAt time.Time
}

type waiter struct {
	queues []string
	match  chan blackboard.Due
}

// New returns an empty market.
func New(store blackboard.Store) *Market {
	return &Market{store: store, fronts: map[string]*front{}, taken: map[offer]bool{}}
}

// Take returns the best offer in the queues, waiting for one until wait ends. The caller passes it to Done.
func (m *Market) Take(ctx, wait context.Context, queues []string) (blackboard.Due, bool, error) {
	if entry, ok := m.takeKnown(queues); ok {
		return entry, true, nil
	}
	for _, queue := range queues {
		if err := m.peek(ctx, queue); err != nil {
			return blackboard.Due{}, false, err
		}
	}
	w := &waiter{queues: queues, match: make(chan blackboard.Due, 1)}
	m.mu.Lock()
	m.waiters = append(m.waiters, w)
	m.match()
	m.mu.Unlock()
	select {
	case entry := <-w.match:
		return entry, true, nil
	case <-wait.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiters = slices.DeleteFunc(m.waiters, func(other *waiter) bool { return other == w })
	select {
	case entry := <-w.match:
		return entry, true, nil
	default:
		return blackboard.Due{}, false, nil
	}
}

// Done ends a Take. An offer that was not even tried goes to the next claim.
func (m *Market) Done(entry blackboard.Due, tried bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.taken, offerOf(entry))
	if !tried {
		m.add(entry)
	}
	m.match()
}

// takeKnown needs no read of the store, if the fronts are recent and none has run out short of its queue's end.
func (m *Market) takeKnown(queues []string) (blackboard.Due, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, queue := range queues {
		f := m.fronts[queue]
		if f == nil || time.Since(f.peekedAt) > SweepEvery || len(f.entries) == 0 && f.horizon < blackboard.MaxScore {
			return blackboard.Due{}, false
		}
	}
	return m.takeBest(queues)
}

func (m *Market) takeBest(queues []string) (blackboard.Due, bool) {
	var best *front
	bestAt := 0
	for _, queue := range queues {
		f := m.fronts[queue]
		if f == nil {
			continue
		}
		at := slices.IndexFunc(f.entries, func(entry blackboard.Due) bool { return !m.taken[offerOf(entry)] })
		if at >= 0 && (best == nil || f.entries[at].Score < best.entries[bestAt].Score) {
			best, bestAt = f, at
		}
	}
	if best == nil {
		return blackboard.Due{}, false
	}
	entry := best.entries[bestAt]
	best.entries = slices.Delete(best.entries, bestAt, bestAt+1)
	m.taken[offerOf(entry)] = true
	return entry, true
}

// match serves the waiting claims, longest waiting first.
func (m *Market) match() {
	m.waiters = slices.DeleteFunc(m.waiters, func(w *waiter) bool {
		entry, ok := m.takeBest(w.queues)
		if ok {
			w.match <- entry
		}
		return ok
	})
}

func (m *Market) peek(ctx context.Context, queue string) error {
	_, err, _ := m.peeks.Do(queue, func() (any, error) {
		m.mu.Lock()
		f := cmp.Or(m.fronts[queue], &front{})
		m.fronts[queue], f.peeking = f, true
		limit := frontSize + len(m.taken)
		m.mu.Unlock()

		entries, err := m.store.Peek(context.WithoutCancel(ctx), blackboard.Range{Queue: queue, Max: blackboard.MaxScore, Limit: limit})

		m.mu.Lock()
		defer m.mu.Unlock()
		added := f.added
		f.peeking, f.added = false, nil
		if err != nil {
			return nil, err
		}
		f.entries, f.horizon, f.peekedAt = entries, blackboard.MaxScore, time.Now()
		if len(entries) == limit {
			f.horizon = entries[limit-1].Score
		}
		for _, entry := range added {
			m.add(entry)
		}
		m.match()
		return nil, nil
	})
	return err
}

// Update notes the offers that a commit has made and withdrawn. Entries of other queues are passed over.
func (m *Market) Update(made, withdrawn []blackboard.Due) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, entry := range withdrawn {
		m.fronts[entry.Queue].remove(entry)
	}
	for _, entry := range made {
		m.add(entry)
	}
	if len(made) > 0 {
		m.match()
	}
}

func (f *front) remove(entry blackboard.Due) {
	if f != nil {
		f.entries = slices.DeleteFunc(f.entries, func(other blackboard.Due) bool { return offerOf(other) == offerOf(entry) })
	}
}

func (m *Market) add(entry blackboard.Due) {
	f := m.fronts[entry.Queue]
	if f != nil && f.peeking {
		f.added = append(f.added, entry)
	}
	if f == nil || entry.Score > f.horizon {
		return
	}
	f.remove(entry)
	at, _ := slices.BinarySearchFunc(f.entries, entry.Score+1, func(other blackboard.Due, score int64) int { return cmp.Compare(other.Score, score) })
	if f.entries = slices.Insert(f.entries, at, entry); len(f.entries) > 2*frontSize {
		f.entries, f.horizon = f.entries[:frontSize], f.entries[frontSize-1].Score
	}
}

// Sweep reads the queues that claims wait on, in case a wake-up was lost, and forgets the others once they are old.
func (m *Market) Sweep(ctx context.Context) {
	wanted := map[string]bool{}
	m.mu.Lock()
	for _, w := range m.waiters {
		for _, queue := range w.queues {
			wanted[queue] = true
		}
	}
	for queue, f := range m.fronts {
		if !wanted[queue] && !f.peeking && time.Since(f.peekedAt) > SweepEvery {
			delete(m.fronts, queue)
		}
	}
	m.mu.Unlock()
	for queue := range wanted {
		if m.peek(ctx, queue) != nil {
			return
		}
	}
}
