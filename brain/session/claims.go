package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/handoff"
)

// The limits of a claim, in milliseconds. A longer wait is cut short.
const (
	shortestLease = 500
	defaultLease  = 30_000
	longestLease  = 24 * 60 * 60 * 1000
	longestWait   = 5 * 60 * 1000
	// maxMisses ends a claim that keeps losing tasks to other nodes.
	maxMisses = 1024
)

func claimQueues(request handoff.ClaimRequest) ([]string, error) {
	switch lease := request.LeaseMS; {
	case lease != 0 && (lease < shortestLease || lease > longestLease):
		return nil, blackboard.Refuse(blackboard.CodeInvalid, "lease_ms: must be between %d and %d", shortestLease, longestLease)
	case request.WaitMS < 0:
		return nil, blackboard.Refuse(blackboard.CodeInvalid, "wait_ms: must not be negative")
	case len(request.Actions) > blackboard.MaxWindowEvents:
		return nil, blackboard.Refuse(blackboard.CodeTooLarge, "actions: holds %d; the limit is %d", len(request.Actions), blackboard.MaxWindowEvents)
	case len(request.Actions) == 0:
		return []string{blackboard.QueueOffers}, nil
	}
	queues := make([]string, len(request.Actions))
	for i, action := range request.Actions {
		if err := blackboard.CheckName(fmt.Sprintf("actions[%d]", i), action, false); err != nil {
			return nil, err
		}
		queues[i] = blackboard.ActionQueue(action)
	}
	return queues, nil
}

// Claim leases the best task on offer, by priority and then age. It returns nil if none came within the wait.
func (s *Service) Claim(ctx context.Context, request handoff.ClaimRequest) (*handoff.Claim, error) {
	if s.settings.Dispatch != handoff.ModeClaim {
		return nil, blackboard.Refuse(blackboard.CodeClaimsRefused, "dispatch: this service pushes its tasks, so none can be claimed")
	}
	queues, err := claimQueues(request)
	if err = cmp.Or(blackboard.CheckName("worker", request.Worker, true), err); err != nil {
		return nil, err
	}
	wait, stop := context.WithTimeout(ctx, time.Duration(min(request.WaitMS, longestWait))*time.Millisecond)
	defer stop()
	defer context.AfterFunc(s.ctx, stop)()
	for range maxMisses {
		offer, found, err := s.market.Take(ctx, wait, queues)
		if !found {
			return nil, cmp.Or(ctx.Err(), s.refusal(err))
		}
		claim := &rules.Claim{TaskID: offer.Item, Worker: request.Worker, LeaseMS: cmp.Or(request.LeaseMS, defaultLease)}
		var reply any
		if err = ctx.Err(); err == nil {
			reply, err = s.apply(ctx, offer.Session, just(rules.Input{Claim: claim}))
		}
		s.market.Done(offer, err == nil || ctx.Err() == nil)
		if err == nil {
			granted, _ := reply.(*handoff.Claim)
			return granted, nil
		}
		if !errors.Is(err, rules.ErrNotOffered) && !hasCode(err, blackboard.CodeInternal) {
			return nil, err
		}
	}
	return nil, nil
}

// Heartbeat extends a lease and saves its progress.
func (s *Service) Heartbeat(ctx context.Context, leaseID string, beat handoff.Heartbeat) (handoff.Pulse, error) {
	sessionID, lease, err := rules.ParseLease(leaseID)
	if err != nil {
		return handoff.Pulse{}, err
	}
	reply, err := s.apply(ctx, sessionID, just(rules.Input{Beat: &rules.Beat{Lease: lease, Heartbeat: beat}}))
	pulse, _ := reply.(handoff.Pulse)
	return pulse, err
}

// Report gives feedback under a lease. The same report may be sent again.
func (s *Service) Report(ctx context.Context, leaseID string, report handoff.Report) error {
	sessionID, lease, err := rules.ParseLease(leaseID)
	if err == nil {
		_, err = s.apply(ctx, sessionID, just(rules.Input{Report: &rules.Report{Lease: lease, Report: report}}))
	}
	return err
}

// Announce replaces a worker's entries in the catalogue of actions, and returns the operator's that win over them.
func (s *Service) Announce(ctx context.Context, worker string, announcement handoff.Announcement) (handoff.OperatorActions, error) {
	if err := s.catalog.Announce(ctx, worker, announcement, time.Now()); err != nil {
		return handoff.OperatorActions{}, s.refusal(err)
	}
	return handoff.OperatorActions{Actions: s.catalog.Overriding(announcement.Actions)}, nil
}
