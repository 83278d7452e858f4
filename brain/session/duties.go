package session

import (
	"context"
	"sync"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/internal/offers"
)

const (
	wakeEvery = 250 * time.Millisecond
	wakeBatch = 256
)

// startDuties starts what a node does for all sessions: no session has a goroutine or a timer while it is idle.
func (s *Service) startDuties() {
	s.joinPeers()
	s.every(wakeEvery, s.wakeDue)
	s.every(time.Second, s.renewLeases)
	s.every(offers.SweepEvery, func() { s.market.Sweep(s.ctx) })
	if s.ttl > 0 {
		s.every(min(max(s.ttl/4, wakeEvery), time.Minute), s.expireSessions)
	}
}

func (s *Service) every(period time.Duration, duty func()) {
	s.spawn(func() {
		for duty(); pause(s.ctx, period); {
			duty()
		}
	})
}

// eachDue calls visit for the sessions of a queue with a score up to limit, until they are gone or stay put.
func (s *Service) eachDue(queue string, limit time.Time, visit func(sessionID string)) {
	for from := int64(0); s.ctx.Err() == nil; {
		due, err := s.store.Peek(s.ctx, blackboard.Range{Queue: queue, Min: from, Max: limit.UnixMilli(), Limit: wakeBatch})
		if s.refusal(err) != nil {
			return
		}
		var group sync.WaitGroup
		places := make(chan struct{}, sideBySide)
		for _, entry := range due {
			places <- struct{}{}
			group.Go(func() {
				defer func() { <-places }()
				visit(entry.Session)
			})
		}
		if group.Wait(); len(due) < wakeBatch {
			return
		}
		from = max(due[wakeBatch-1].Score, from+1)
	}
}

func (s *Service) wakeDue() { s.eachDue(blackboard.QueueWake, time.Now(), s.tend) }

// tend gives a session the steps that are overdue: a lost run's end, or its timers.
func (s *Service) tend(sessionID string) {
	for again := true; again; {
		_, err := s.apply(s.ctx, sessionID, func(state *blackboard.State) *rules.Input {
			in := s.overdue(sessionID, state)
			again = in != nil && in.Output != nil
			return in
		})
		if err != nil {
			return // The session stays in the queue.
		}
	}
}

func (s *Service) overdue(sessionID string, state *blackboard.State) *rules.Input {
	now := blackboard.TimeOf(time.Now())
	if wake := state.NextWake(); wake == 0 || wake > now {
		return nil
	}
	if renewal := s.renewal(sessionID, state); renewal != nil {
		return renewal // After an outage, a node's own runs are late but not lost.
	}
	for _, run := range state.Runs {
		if run.Lease.Until > now {
			continue
		}
		end := &blackboard.End{HandedOver: true}
		if run.Lease.Node != "" {
			end = &blackboard.End{Fault: &brain.Fault{Cause: brain.CauseCut, Detail: "the node that ran it went silent"}}
		}
		return &rules.Input{Output: &rules.Output{RunID: run.ID, End: end}}
	}
	return &rules.Input{}
}

func (s *Service) expireSessions() {
	limit := time.Now().Add(-s.ttl)
	s.eachDue(blackboard.QueueSessions, limit, func(sessionID string) {
		_ = s.erase(s.ctx, sessionID, func(state *blackboard.State) bool { // The next round tries again.
			return state.Turn.UpdatedAt <= blackboard.TimeOf(limit) && state.NextWake() == 0
		})
	})
}

// Listing is a session's entry in the list of all sessions.
type Listing struct {
	SessionID string  `json:"session_id"`
	UpdatedAt float64 `json:"updated_at"`
}

// Sessions lists the sessions last called before a time, or all if it is 0, newest first. Sessions of the same
// millisecond stay on one page, so that the last UpdatedAt is a safe cursor for the next.
func (s *Service) Sessions(ctx context.Context, before float64, limit int) ([]Listing, error) {
	span := blackboard.Range{Queue: blackboard.QueueSessions, Max: blackboard.MaxScore, Limit: pageLimit(limit), Descending: true}
	if before > 0 {
		span.Max = int64(min(before*1000+0.5, blackboard.MaxScore)) - 1
	}
	entries, err := s.store.Peek(ctx, span)
	if err == nil && len(entries) == span.Limit {
		span.Min, span.Limit = entries[len(entries)-1].Score, span.Limit+maxPage
		entries, err = s.store.Peek(ctx, span)
	}
	listings := make([]Listing, len(entries))
	for i, entry := range entries {
		listings[i] = Listing{SessionID: entry.Session, UpdatedAt: blackboard.Time(entry.Score).Seconds()}
	}
	return listings, s.refusal(err)
}
