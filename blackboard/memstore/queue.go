package memstore

import (
	"context"

	"github.com/google/btree"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
)

type member struct{ session, item string }

type queue struct {
	scores  map[member]int64
	ordered *btree.BTreeG[blackboard.Due]
}

func newQueue() *queue {
	const degree = 16
	return &queue{
		scores:  map[member]int64{},
		ordered: btree.NewG(degree, func(a, b blackboard.Due) bool { return contract.CompareDue(a, b) < 0 }),
	}
}

func (q *queue) remove(due blackboard.Due) {
	id := member{due.Session, due.Item}
	if score, ok := q.scores[id]; ok {
		due.Score = score
		q.ordered.Delete(due)
		delete(q.scores, id)
	}
}

func (s *Store) reschedule(c *blackboard.Commit) {
	for _, due := range c.Unschedule {
		if q := s.queues[due.Queue]; q != nil {
			if q.remove(due); len(q.scores) == 0 {
				delete(s.queues, due.Queue)
			}
		}
	}
	for _, due := range c.Schedule {
		q := s.queues[due.Queue]
		if q == nil {
			q = newQueue()
			s.queues[due.Queue] = q
		}
		q.remove(due)
		q.scores[member{due.Session, due.Item}] = due.Score
		q.ordered.ReplaceOrInsert(due)
	}
}

// Peek implements blackboard.Store.
func (s *Store) Peek(ctx context.Context, r blackboard.Range) (found []blackboard.Due, err error) {
	err = s.view(ctx, contract.CheckNames(r.Queue), func() {
		q := s.queues[r.Queue]
		if q == nil || !contract.Clamp(&r) {
			return
		}
		collect := func(due blackboard.Due) bool {
			if due.Score >= r.Min && due.Score <= r.Max {
				found = append(found, due)
			}
			return len(found) < r.Limit && due.Score >= r.Min && (r.Descending || due.Score <= r.Max)
		}
		if r.Descending {
			q.ordered.DescendLessOrEqual(blackboard.Due{Score: r.Max + 1}, collect)
		} else {
			q.ordered.AscendGreaterOrEqual(blackboard.Due{Score: r.Min}, collect)
		}
	})
	return found, err
}

// Count implements blackboard.Store.
func (s *Store) Count(ctx context.Context, name string) (count int64, err error) {
	err = s.view(ctx, contract.CheckNames(name), func() {
		if q := s.queues[name]; q != nil {
			count = int64(len(q.scores))
		}
	})
	return count, err
}
