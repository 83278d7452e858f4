package session

import (
	"context"
	"slices"
	"sync"
)

// callQueue bounds the model calls in flight. Calls wait in order of arrival, fast ones before slow ones, and slow
// ones leave a quarter of the places free, so that long plans cannot keep a "stop" from being read.
type callQueue struct {
	mu         sync.Mutex
	free       int
	reserved   int
	fast, slow []chan struct{}
}

func newCallQueue(limit int) *callQueue { return &callQueue{free: limit, reserved: limit / 4} }

// enter waits for a place, which leave gives back.
func (q *callQueue) enter(ctx context.Context, fast bool) (leave func(), err error) {
	admitted, lane := make(chan struct{}), &q.slow
	if fast {
		lane = &q.fast
	}
	q.mu.Lock()
	*lane = append(*lane, admitted)
	q.admit()
	q.mu.Unlock()
	select {
	case <-admitted:
		return q.leave, nil
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if at := slices.Index(*lane, admitted); at >= 0 {
		*lane = slices.Delete(*lane, at, at+1)
	} else {
		q.free++
		q.admit()
	}
	return nil, ctx.Err()
}

func (q *callQueue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.free++
	q.admit()
}

func (q *callQueue) admit() {
	for ; q.free > 0 && len(q.fast) > 0; q.free, q.fast = q.free-1, q.fast[1:] {
		close(q.fast[0])
	}
	for ; q.free > q.reserved && len(q.slow) > 0; q.free, q.slow = q.free-1, q.slow[1:] {
		close(q.slow[0])
	}
}
