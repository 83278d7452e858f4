package client

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// scriptedLeases offers one task, and answers every heartbeat in the same way.
type scriptedLeases struct {
	attempt            int
	pulse              handoff.Pulse
	beatErr, reportErr error
	claimErrs          []error

	mutex   sync.Mutex
	claimed bool
	beats   int
	reports []handoff.Report
}

func (l *scriptedLeases) Claim(ctx context.Context, _ handoff.ClaimRequest) (*handoff.Claim, error) {
	if len(l.claimErrs) > 0 {
		err := l.claimErrs[0]
		l.claimErrs = l.claimErrs[1:]
		return nil, err
	}
	if l.claimed {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	l.claimed = true
	return &handoff.Claim{LeaseID: "lease", LeaseMS: 3000, Attempt: l.attempt}, nil
}

func (l *scriptedLeases) Heartbeat(context.Context, string, handoff.Heartbeat) (handoff.Pulse, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.beats++
	return l.pulse, l.beatErr
}

func (l *scriptedLeases) Report(ctx context.Context, _ string, report handoff.Report) error {
	if report.Outcome == handoff.OutcomeSuccess && l.reportErr != nil {
		return l.reportErr
	}
	if ctx.Err() == nil {
		l.reports = append(l.reports, report)
	}
	return ctx.Err()
}

func (l *scriptedLeases) Announce(context.Context, string, handoff.Announcement) (handoff.OperatorActions, error) {
	return handoff.OperatorActions{}, nil
}

func TestWorker(t *testing.T) {
	away, lost := blackboard.Refuse(blackboard.CodeUnavailable, "away"), blackboard.Refuse(blackboard.CodeLeaseLost, "lost")
	done := handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: "done"}
	failed := func(text string) []handoff.Report { return []handoff.Report{failure(errors.New(text))} }
	slow := func(context.Context, *Job) (handoff.Report, error) {
		time.Sleep(10500 * time.Millisecond)
		return handoff.Report{FeedbackText: "done"}, nil
	}
	obedient := func(ctx context.Context, _ *Job) (handoff.Report, error) {
		<-ctx.Done()
		return handoff.Report{}, context.Cause(ctx)
	}
	for name, test := range map[string]struct {
		leases  *scriptedLeases
		handle  Handler
		cause   error
		beats   int
		reports []handoff.Report
	}{
		"a long task is kept":          {&scriptedLeases{claimErrs: []error{away, away}}, slow, nil, 10, []handoff.Report{done}},
		"a revoked task is reported":   {&scriptedLeases{pulse: handoff.Pulse{Cancelled: true}}, obedient, ErrRevoked, 1, failed(ErrRevoked.Error())},
		"winding down keeps the lease": {&scriptedLeases{pulse: handoff.Pulse{Cancelled: true}}, slow, ErrRevoked, 10, []handoff.Report{done}},
		"a lost lease fails nothing":   {&scriptedLeases{beatErr: lost}, obedient, ErrLeaseLost, 1, nil},
		"late work is still told":      {&scriptedLeases{beatErr: lost}, slow, ErrLeaseLost, 1, []handoff.Report{done}},
		"silence loses the lease":      {&scriptedLeases{beatErr: away}, obedient, ErrLeaseLost, 2, nil},
		"a stop fails nothing":         {&scriptedLeases{}, obedient, context.DeadlineExceeded, 50, nil},
		"a refused report fails the task": {&scriptedLeases{reportErr: blackboard.Refuse(blackboard.CodeTooLarge, "big")}, slow, nil, 10,
			failed("the agent finished, but its report was refused: big")},
		"a panic fails the task": {&scriptedLeases{}, func(context.Context, *Job) (handoff.Report, error) { panic("bug") }, nil, 0,
			failed("the action agent crashed on this task")},
		"late reports come before the work, once": {
			&scriptedLeases{attempt: 2, pulse: handoff.Pulse{Facts: []handoff.LateReport{{Attempt: 1, Report: done}}}},
			func(ctx context.Context, job *Job) (handoff.Report, error) {
				report := job.Facts()[0].Report
				if err := job.Save(ctx, handoff.Heartbeat{}); err != nil || len(job.Facts()) != 1 {
					return report, errors.New("the fact was repeated")
				}
				return report, nil
			}, nil, 2, []handoff.Report{done}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				var cause error
				err := Worker{Leases: test.leases, Logger: slog.New(slog.DiscardHandler), Handle: func(ctx context.Context, job *Job) (handoff.Report, error) {
					defer func() { cause = context.Cause(ctx) }()
					return test.handle(ctx, job)
				}}.Run(ctx)
				if err != nil || !errors.Is(cause, test.cause) || test.leases.beats < test.beats || !reflect.DeepEqual(test.leases.reports, test.reports) {
					t.Errorf("ended with %v, cause %v, %d heartbeats, reports %+v", err, cause, test.leases.beats, test.leases.reports)
				}
			})
		})
	}
}

func TestAWrongKeyEndsTheWorker(t *testing.T) {
	leases := &scriptedLeases{claimErrs: []error{blackboard.Refuse(blackboard.CodeUnauthorized, "wrong key")}}
	idle := func(context.Context, *Job) (handoff.Report, error) { return handoff.Report{}, nil }
	if err := (Worker{Leases: leases, Handle: idle}).Run(t.Context()); !HasCode(err, blackboard.CodeUnauthorized) {
		t.Errorf("got %v", err)
	}
}
