package rules

import (
	"cmp"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

const maxAttempts = 5

// ErrNotOffered refuses a claim on a task that another worker was quicker to take, or that is held back.
var ErrNotOffered = blackboard.Refuse(blackboard.CodeConflict, "task_id: the task is not on offer")

// ErrUnknownLease refuses a lease id that this service never gave out, or whose session is erased.
var ErrUnknownLease = blackboard.Refuse(blackboard.CodeLeaseLost, "lease_id: no such lease")

// LeaseRef names one of a task's leases.
type LeaseRef struct {
	TaskID  string `json:"task_id"`
	Number  int    `json:"number"`
	Attempt int    `json:"attempt"`
	Proof   string `json:"proof,omitempty"`
}

// LeaseOf names a lease that the task has had.
func LeaseOf(task *blackboard.Task, number, attempt int) LeaseRef {
	return LeaseRef{task.ID, number, attempt, digest(task.Grant.Salt, strconv.Itoa(number), strconv.Itoa(attempt))}
}

// ID returns a lease id, from which any node can find the session.
func (r LeaseRef) ID(sessionID string) string {
	return fmt.Sprintf("lease-%s.%s.%d.%d.%s", base64.RawURLEncoding.EncodeToString([]byte(sessionID)), r.TaskID, r.Number, r.Attempt, r.Proof)
}

// ParseLease reads a lease id.
func ParseLease(id string) (sessionID string, ref LeaseRef, err error) {
	parts := strings.SplitN(strings.TrimPrefix(id, "lease-"), ".", 6)
	if len(parts) != 5 {
		return "", ref, ErrUnknownLease
	}
	session, sessionErr := base64.RawURLEncoding.DecodeString(parts[0])
	number, numberErr := strconv.Atoi(parts[2])
	attempt, attemptErr := strconv.Atoi(parts[3])
	if cmp.Or(sessionErr, numberErr, attemptErr, blackboard.CheckSessionID(string(session))) != nil {
		return "", ref, ErrUnknownLease
	}
	return string(session), LeaseRef{parts[1], number, attempt, parts[4]}, nil
}

func (s *step) leasedTask(ref LeaseRef) (*blackboard.Task, error) {
	task := s.findTask(ref.TaskID)
	if task == nil || ref.Number < 1 || ref.Number > task.Grant.Number ||
		subtle.ConstantTimeCompare([]byte(ref.Proof), []byte(LeaseOf(task, ref.Number, ref.Attempt).Proof)) != 1 {
		return nil, ErrUnknownLease
	}
	return task, nil
}

func (s *step) claim(claim *Claim) error {
	task := s.Task(claim.TaskID)
	if task == nil || !task.Offered {
		return ErrNotOffered
	}
	if !task.Resume || task.Attempt == 0 {
		task.Attempt++
	}
	task.Resume, task.StartedAt = false, cmp.Or(task.StartedAt, s.now)
	task.Grant = blackboard.Grant{
		Number: task.Grant.Number + 1, Salt: cmp.Or(task.Grant.Salt, digest(s.in.Seed, "salt", task.ID)),
		Worker: claim.Worker, Until: s.now + blackboard.Time(claim.LeaseMS), LengthMS: claim.LeaseMS,
	}
	s.recordAttempt(blackboard.RecordAttemptBegan, task, "")

	earlier, _ := s.graph(s.Intent(task.Spec.IntentID)).follows(task)
	given := s.permission(task, earlier, handoff.Notice{})
	reply := &handoff.Claim{
		LeaseID: LeaseOf(task, task.Grant.Number, task.Attempt).ID(s.sessionID), LeaseMS: claim.LeaseMS,
		Attempt: task.Attempt, Handoff: task.Handoff(s.sessionID), Stage: task.Stage(),
		Inputs: given.Inputs, Replaces: given.Replaces, Question: given.Question, Answer: given.Answer, Approved: given.Approved,
	}
	if task.Progress != nil {
		reply.Progress = *task.Progress
	}
	s.out.Reply = reply
	return nil
}

// replacedBy returns the earlier goes at a task's stage that were reported on. A replacement comes after what it replaces.
func (s *step) replacedBy(task *blackboard.Task) (replaced []*blackboard.Task) {
	for _, other := range slices.Backward(s.Tasks) {
		if other.SupersededBy != task.ID {
			continue
		}
		if task = other; other.Result != nil {
			replaced = slices.Insert(replaced, 0, other)
		}
	}
	return replaced
}

func (s *step) recordAttempt(recordType string, task *blackboard.Task, result string) {
	s.record(recordType, blackboard.AttemptRecord{
		TaskID: task.ID, IntentID: task.Spec.IntentID, Attempt: task.Attempt, Lease: task.Grant.Number,
		Worker: task.Grant.Worker, Result: result,
	})
}

func (s *step) endLease(task *blackboard.Task, result string) {
	if task.Leased() {
		task.Grant.Until = 0
		s.recordAttempt(blackboard.RecordAttemptEnded, task, result)
	}
}

func (s *step) heartbeat(beat *Beat) error {
	if len(beat.Actions) > blackboard.MaxWindowEvents {
		return blackboard.Refuse(blackboard.CodeTooLarge, "actions: holds %d; the limit is %d", len(beat.Actions), blackboard.MaxWindowEvents)
	}
	task, err := s.leasedTask(beat.Lease)
	if err = cmp.Or(blackboard.CheckJSON("progress", beat.Progress), err); err != nil {
		return err
	}
	if !task.Leased() || beat.Lease.Number != task.Grant.Number {
		return blackboard.Refuse(blackboard.CodeLeaseLost, "lease_id: the lease has ended")
	}
	for i, action := range beat.Actions {
		if err := blackboard.CheckAction(fmt.Sprintf("actions[%d].", i), action); err != nil {
			return err
		}
		s.noteAction(task, action)
	}
	task.Grant.Until = s.now + blackboard.Time(task.Grant.LengthMS)
	if progress := beat.Progress; len(progress) > 0 && string(progress) != "null" {
		task.Progress = &progress
	}
	pulse := handoff.Pulse{Cancelled: task.Status.Revoked()}
	if task.Late != nil {
		pulse.Facts = *task.Late
	}
	s.out.Reply = pulse
	return nil
}

// reportUnderLease takes a report even after its lease ran out, as long as nobody else has the task: done work
// is worth more than a deadline.
func (s *step) reportUnderLease(report *Report) error {
	task, err := s.leasedTask(report.Lease)
	if err = cmp.Or(blackboard.CheckReport("", report.Report), err); err != nil {
		return err
	}
	lease := strconv.Itoa(report.Lease.Number) + ":"
	signature := lease + digest(string(encode(report.Report)))
	switch {
	case task.Reported == signature:
		return errRepeat
	case report.Lease.Number != task.Grant.Number || task.Manual || strings.HasPrefix(task.Reported, lease):
		return s.keepAsFact(task, handoff.LateReport{Attempt: report.Lease.Attempt, Report: report.Report})
	case report.Outcome != handoff.OutcomePartial:
		task.Reported = signature
	case !task.Leased():
		return s.keepAsFact(task, handoff.LateReport{Attempt: report.Lease.Attempt, Report: report.Report})
	}
	s.Turn.UpdatedAt = s.now
	s.takeReport(task, report.Report)
	return nil
}

// keepAsFact refuses the report of a lease that has lost its task, and stores it for whoever has it now.
func (s *step) keepAsFact(task *blackboard.Task, late handoff.LateReport) error {
	s.out.Refusal = blackboard.Refuse(blackboard.CodeLeaseLost, "lease_id: the lease no longer holds its task; the report is kept as a fact")
	var facts []handoff.LateReport
	if task.Late != nil {
		facts = *task.Late
	}
	if slices.ContainsFunc(facts, func(fact handoff.LateReport) bool {
		return fact.Attempt == late.Attempt && sameReport(&fact.Report, late.Report)
	}) {
		return errRepeat
	}
	facts = last(with(facts, late), maxAttempts)
	task.Late = &facts
	if task.Status.Final() {
		s.takeLateReport(task, late.Report)
	} else {
		s.note("late_report", task, fmt.Sprintf("Attempt %d at the stage %q reported %s after losing it: %s", late.Attempt, task.Spec.Key, late.Outcome, late.FeedbackText))
	}
	return nil
}

func (s *step) expireLease(task *blackboard.Task) {
	s.endLease(task, "expired")
	switch {
	case !unfinished(task):
	case task.Attempt >= maxAttempts:
		s.failStage(task, fmt.Sprintf(s.words().neverReported, maxAttempts))
	case task.Spec.Risk == handoff.RiskHigh:
		s.ask(task, &blackboard.Ask{Approval: true, Text: fmt.Sprintf(s.words().mayHaveHappened, clip(task.Spec.Goal, briefBytes))})
	}
}

// takeOver leaves a task to the operator, who reports on it with an event.
func (s *step) takeOver(taskID string) error {
	task, err := s.calledTask(taskID)
	switch {
	case err != nil:
		return err
	case !task.Announced || !unfinished(task):
		return blackboard.Refuse(blackboard.CodeConflict, "task_id: a %s task cannot be taken over", task.Status)
	case task.Manual:
		return errRepeat
	}
	s.endLease(task, "taken_over")
	task.Manual = true
	s.notify(handoff.TaskUpdated, task, handoff.Notice{})
	return nil
}
