package session

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
)

const (
	// renewWithin leaves a lease two more tries before it runs out.
	renewWithin = rules.JobLease * 6 / 10
	// storeRetry is how often a job tries a store that is away.
	storeRetry = 250 * time.Millisecond
	// sideBySide is how many sessions a node's upkeep works on at once.
	sideBySide = 32
)

// job is the goroutine behind a lease of this node: a brain's run, or a delivery.
type job struct {
	cancel context.CancelFunc
	done   atomic.Bool
}

// leases calls visit for each lease in a state, with the id of its job.
func leases(state *blackboard.State, visit func(id string, lease blackboard.Lease, run *blackboard.Run, log blackboard.Log)) {
	for _, run := range state.Runs {
		visit(run.ID, run.Lease, run, 0)
	}
	for log := range blackboard.LogCount {
		if box := &state.Outboxes[log]; box.Lease.Until != 0 {
			visit(rules.DeliveryID(log, box.Turn), box.Lease, nil, log)
		}
	}
}

// adopt makes a view the slot's own, and makes the node's jobs match it. Working from the state rather than from a
// step's result also covers the steps of other nodes, and those whose reply was lost.
func (s *Service) adopt(slot *slot, next *view) {
	slot.view.Store(next)
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	var mine []string
	leases(next.state, func(id string, lease blackboard.Lease, run *blackboard.Run, log blackboard.Log) {
		if lease.Node != s.node {
			return
		}
		mine = append(mine, id)
		// A run that has chunks but no job was brought back by a failover. It cannot go on, so its lease runs out.
		if slot.jobs[id] != nil || run != nil && run.Chunks > 0 {
			return
		}
		ctx, cancel := context.WithCancel(s.ctx)
		started := &job{cancel: cancel}
		if slot.jobs == nil {
			slot.jobs = map[string]*job{}
		}
		slot.jobs[id] = started
		s.spawn(func() {
			defer started.done.Store(true)
			if run != nil {
				s.perform(ctx, slot, next.state, run)
			} else {
				s.deliver(ctx, slot.id, next, log)
			}
		})
	})
	for id, running := range slot.jobs {
		if !slices.Contains(mine, id) {
			running.cancel()
			delete(slot.jobs, id)
		}
	}
	if len(slot.jobs) > 0 {
		s.slots.busy[slot] = struct{}{}
	} else {
		slot.jobs = nil
		delete(s.slots.busy, slot)
	}
}

// liveJobs lists the jobs of a session that this node is still doing.
func (s *Service) liveJobs(sessionID string) []string {
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	var ids []string
	if slot := s.slots.byID[sessionID]; slot != nil {
		for id, running := range slot.jobs {
			if !running.done.Load() {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// persist applies a job's input, waiting out a store that is away.
func (s *Service) persist(ctx context.Context, sessionID string, in rules.Input) error {
	for {
		_, err := s.apply(ctx, sessionID, func(state *blackboard.State) *rules.Input {
			if ctx.Err() != nil {
				return nil // Reading the state has ended the job, and a session begun again reuses its delivery's id.
			}
			return just(in)(state)
		})
		if !hasCode(err, blackboard.CodeUnavailable) {
			return err
		}
		if !pause(ctx, storeRetry) {
			return ctx.Err()
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// renewal returns the input that extends this node's leases on a session, if one needs it.
func (s *Service) renewal(sessionID string, state *blackboard.State) *rules.Input {
	live, soon, needed := s.liveJobs(sessionID), blackboard.TimeOf(time.Now().Add(renewWithin)), false
	leases(state, func(id string, lease blackboard.Lease, _ *blackboard.Run, _ blackboard.Log) {
		needed = needed || lease.Node == s.node && lease.Until < soon && slices.Contains(live, id)
	})
	if !needed {
		return nil
	}
	return &rules.Input{Upkeep: &rules.Upkeep{Renew: live}}
}

func (s *Service) renewLeases() {
	var group errgroup.Group
	group.SetLimit(sideBySide)
	for _, slot := range s.slots.withJobs() {
		state := slot.view.Load().state
		// A job that ended without its last commit leaves the view behind until something reads the store.
		if s.renewal(slot.id, state) != nil || state.NextWake() < blackboard.TimeOf(time.Now()) {
			group.Go(func() error {
				_, err := s.apply(s.ctx, slot.id, func(state *blackboard.State) *rules.Input { return s.renewal(slot.id, state) })
				return err
			})
		}
	}
	_ = group.Wait() // The next round tries again.
}

// handOver gives up the leases of a node whose jobs have stopped.
func (s *Service) handOver(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(sideBySide)
	for _, slot := range s.slots.withJobs() {
		group.Go(func() error {
			_, err := s.apply(ctx, slot.id, just(rules.Input{Upkeep: &rules.Upkeep{Release: s.node}}))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return errors.Join(errors.New("some runs were not handed over; they resume when their leases run out"), err)
	}
	return nil
}
