package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

const (
	claimWait     = 20 * time.Second
	reportTimeout = 30 * time.Second
	// announceEvery restores the catalogue of a service that has lost it.
	announceEvery = time.Minute
	announceTTL   = 3 * announceEvery
)

// Handler does one task. A report with no Outcome is a success; an error or a panic is reported as a failure.
//
// Its context ends when the task is revoked, the lease is lost or the worker stops; context.Cause tells which. A report
// returned after that is still sent, since the work did happen. An error after a lost lease or a stop is not: the task
// goes to its next attempt.
type Handler func(ctx context.Context, job *Job) (handoff.Report, error)

// Worker is the loop of an action agent: it claims tasks, keeps their leases while Handle runs, and reports.
type Worker struct {
	Leases Leases
	Name   string
	Handle Handler
	// Announce, if not empty, is sent before the first claim and again every minute. It lapses after three.
	Announce []handoff.Action
	// Actions limits the claims, as in handoff.ClaimRequest.
	Actions []string
	// Lease is 30 s by default. Heartbeats go out at a third of it.
	Lease time.Duration
	// Concurrency is how many tasks run at once, 1 by default.
	Concurrency int
	Logger      *slog.Logger

	// operator is the reply to the latest announcement.
	operator *atomic.Pointer[handoff.OperatorActions]
}

// Run works until ctx ends, waits for its handlers and returns nil. It outlasts a service that is away, and returns
// early only with a refusal that waiting cannot cure, such as a wrong key.
func (w Worker) Run(ctx context.Context) error {
	if w.Leases == nil || w.Handle == nil {
		return errors.New("a Worker needs Leases and Handle")
	}
	w.Logger = cmp.Or(w.Logger, slog.Default()).With("worker", w.Name)
	w.operator = &atomic.Pointer[handoff.OperatorActions]{}
	w.operator.Store(&handoff.OperatorActions{})
	err := w.announce(ctx)
	if err == nil {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return w.keepAnnouncing(ctx) })
		for range max(w.Concurrency, 1) {
			group.Go(func() error { return w.keepClaiming(ctx) })
		}
		err = group.Wait()
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (w Worker) announce(ctx context.Context) error {
	if len(w.Announce) == 0 {
		return nil
	}
	return w.persist(ctx, "announce", func() error {
		reply, err := w.Leases.Announce(ctx, w.Name, handoff.Announcement{Actions: w.Announce, TTLMS: announceTTL.Milliseconds()})
		if err == nil {
			w.operator.Store(&reply)
		}
		return err
	})
}

func (w Worker) keepAnnouncing(ctx context.Context) error {
	for pause(ctx, announceEvery) {
		if err := w.announce(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w Worker) keepClaiming(ctx context.Context) error {
	request := handoff.ClaimRequest{Worker: w.Name, WaitMS: claimWait.Milliseconds(), LeaseMS: w.Lease.Milliseconds(), Actions: w.Actions}
	for ctx.Err() == nil {
		var claim *handoff.Claim
		away := false
		err := w.persist(ctx, "claim", func() (err error) {
			// A service that was away may be back with another catalogue.
			if away {
				if err := w.announce(ctx); err != nil {
					return err
				}
			}
			claim, err = w.Leases.Claim(ctx, request)
			away = err != nil
			return err
		})
		switch {
		case err != nil:
			return err
		case claim == nil:
			// A service that is closing ends each wait at once.
			pause(ctx, retryDelay(nil, 0))
		default:
			w.work(ctx, *claim)
		}
	}
	return nil
}

func (w Worker) work(ctx context.Context, claim handoff.Claim) {
	w.Logger = w.Logger.With("task_id", claim.Handoff.Task.TaskID, "attempt", claim.Attempt)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	job := &Job{Claim: claim, worker: w, stop: stop}
	defer job.keepLease(ctx)()

	report, err := w.handle(ctx, job)
	if err != nil {
		if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, ErrRevoked) {
			w.Logger.Info("left the task to its next attempt", "cause", cause)
			return
		}
		report.Outcome, report.FeedbackText, report.Approval = handoff.OutcomeFailed, err.Error(), nil
	}
	report.Outcome = cmp.Or(report.Outcome, handoff.OutcomeSuccess)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	err = job.report(ctx, report)
	if HasCode(err, blackboard.CodeInvalid) || HasCode(err, blackboard.CodeTooLarge) {
		// Silence would have the work done again, only to be refused again.
		err = job.report(ctx, failure(fmt.Errorf("the agent finished, but its report was refused: %w", err)))
	}
	if err != nil {
		w.Logger.Warn("the report was not accepted", "error", err)
	}
}

func failure(err error) handoff.Report {
	return handoff.Report{Outcome: handoff.OutcomeFailed, FeedbackText: err.Error()}
}

func (w Worker) handle(ctx context.Context, job *Job) (report handoff.Report, err error) {
	defer func() {
		if value := recover(); value != nil {
			w.Logger.Error("the handler panicked", "panic", value, "stack", string(debug.Stack()))
			err = errors.New("the action agent crashed on this task")
		}
	}()
	if job.Attempt > 1 {
		// An earlier attempt may have reported late: the handler must know before it acts.
		if err := job.Save(ctx, handoff.Heartbeat{}); err != nil {
			return report, err
		}
	}
	return w.Handle(ctx, job)
}

// persist repeats a call until it succeeds, is refused for good, or ctx ends.
func (w Worker) persist(ctx context.Context, name string, call func() error) error {
	for failures := 0; ; failures++ {
		err := call()
		if err == nil || ctx.Err() != nil || !passing(err) && !HasCode(err, blackboard.CodeInternal) {
			return err
		}
		if failures == 0 {
			w.Logger.Warn("the service is away; retrying", "call", name, "error", err)
		}
		if !pause(ctx, retryDelay(err, failures)) {
			return err
		}
	}
}
