// Package group lets concurrent calls share one slow step, such as a disk sync or a round trip.
package group

import "sync"

// Runner forms groups with no timer and no goroutine: a caller that finds a free place runs at once, and those who
// arrive meanwhile form the next group, which the first of them runs.
type Runner[T any] struct {
	// Run handles one group, and leaves each result in its item.
	Run func(items []T)
	// Width is how many groups may run at once, and Limit how many items one may hold.
	Width, Limit int

	mu      sync.Mutex
	running int
	waiting []*batch[T]
}

type batch[T any] struct {
	items       []T
	start, done chan struct{}
}

// Do returns once a group that holds item has run.
func (r *Runner[T]) Do(item T) {
	r.mu.Lock()
	if r.running < r.Width {
		r.running++
		r.mu.Unlock()
		defer r.passOn()
		r.Run([]T{item})
		return
	}
	if n := len(r.waiting); n > 0 && len(r.waiting[n-1].items) < r.Limit {
		joined := r.waiting[n-1]
		joined.items = append(joined.items, item)
		r.mu.Unlock()
		<-joined.done
		return
	}
	led := &batch[T]{items: []T{item}, start: make(chan struct{}), done: make(chan struct{})}
	r.waiting = append(r.waiting, led)
	r.mu.Unlock()
	<-led.start
	defer r.passOn()
	defer close(led.done)
	r.Run(led.items)
}

func (r *Runner[T]) passOn() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == 0 {
		r.running--
		return
	}
	close(r.waiting[0].start)
	r.waiting[0] = nil
	r.waiting = r.waiting[1:]
}
