package client

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// The causes with which a handler's context ends.
var (
	ErrRevoked   = errors.New("the task was revoked")
	ErrLeaseLost = errors.New("the lease was lost")
)

// Job is a claimed task in a handler's hands. Its methods are safe for concurrent use.
type Job struct {
	handoff.Claim

	worker Worker
	stop   context.CancelCauseFunc
	// expiry ends the work when no heartbeat has come through for a whole lease: another worker may have the task.
	expiry *time.Timer

	mutex sync.Mutex
	facts []handoff.LateReport
}

// Save stores progress for the next attempt and records actions, and returns once they are stored. A nil error also
// means that the task is still this worker's, so call it before a step that cannot be undone. With ErrRevoked they were
// stored all the same. To record what was done after the handler's context ended, pass context.WithoutCancel(ctx).
func (j *Job) Save(ctx context.Context, beat handoff.Heartbeat) error {
	ctx, cancel := context.WithTimeout(ctx, 2*j.leaseLength())
	defer cancel()
	err := j.worker.persist(ctx, "heartbeat", func() error { return j.beat(ctx, beat) })
	if errors.Is(err, ErrRevoked) || errors.Is(err, ErrLeaseLost) {
		j.stop(err)
	}
	return err
}

// Partial reports an interim result and keeps the lease.
func (j *Job) Partial(ctx context.Context, report handoff.Report) error {
	report.Outcome = handoff.OutcomePartial
	return j.report(ctx, report)
}

// Facts returns what earlier attempts reported after they had lost the task, as of the latest heartbeat.
func (j *Job) Facts() []handoff.LateReport {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return slices.Clone(j.facts)
}

// Restrictions returns the operator's entries for the actions that the worker announces. They bind every call.
func (j *Job) Restrictions() []handoff.Action { return j.worker.operator.Load().Actions }

func (j *Job) leaseLength() time.Duration {
	return cmp.Or(time.Duration(j.LeaseMS)*time.Millisecond, j.worker.Lease, 30*time.Second)
}

func (j *Job) report(ctx context.Context, report handoff.Report) error {
	return j.worker.persist(ctx, "report", func() error { return j.worker.Leases.Report(ctx, j.LeaseID, report) })
}

func (j *Job) beat(ctx context.Context, beat handoff.Heartbeat) error {
	sent := time.Now()
	pulse, err := j.worker.Leases.Heartbeat(ctx, j.LeaseID, beat)
	if HasCode(err, blackboard.CodeLeaseLost) || HasCode(err, blackboard.CodeNotFound) {
		return ErrLeaseLost
	}
	if err != nil {
		return err
	}
	j.expiry.Reset(j.leaseLength() - time.Since(sent))
	j.mutex.Lock()
	defer j.mutex.Unlock()
	for _, fact := range pulse.Facts {
		if !slices.ContainsFunc(j.facts, func(known handoff.LateReport) bool { return reflect.DeepEqual(known, fact) }) {
			j.facts = append(j.facts, fact)
		}
	}
	if pulse.Cancelled {
		return ErrRevoked
	}
	return nil
}

// keepLease heartbeats until release is called. It goes on after ctx ends, because a replacement for a revoked task
// must not start while the handler is still winding down.
func (j *Job) keepLease(ctx context.Context) (release func()) {
	j.expiry = time.AfterFunc(j.leaseLength(), func() { j.stop(ErrLeaseLost) })
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() {
		for pause(ctx, j.leaseLength()/3) {
			if errors.Is(j.Save(ctx, handoff.Heartbeat{}), ErrLeaseLost) {
				return
			}
		}
	})
	return func() {
		cancel()
		beating.Wait()
		j.expiry.Stop()
	}
}
