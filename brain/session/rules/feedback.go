package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// findTask returns a task of the working state or of the index, or nil.
func (s *step) findTask(id string) *blackboard.Task {
	if task := s.Task(id); task != nil {
		return task
	}
	for _, task := range s.recalled {
		if task.ID == id {
			return task
		}
	}
	task := &blackboard.Task{}
	if json.Unmarshal(s.stored(TaskKey(id)), task) != nil {
		return nil
	}
	s.recalled = append(s.recalled, task)
	return task
}

func sameReport(a *handoff.Report, b handoff.Report) bool {
	return a != nil && bytes.Equal(encode(a), encode(b))
}

// takeReport applies feedback from whoever holds the task, or from an event.
func (s *step) takeReport(task *blackboard.Task, report handoff.Report) {
	if report.Outcome != handoff.OutcomePartial {
		s.endLease(task, string(report.Outcome))
	}
	if task.Status.Final() {
		if !sameReport(task.Result, report) {
			s.takeLateReport(task, report)
		}
		return
	}
	// Feedback comes at least once, and a failure stands until a success says otherwise.
	if task.Status == handoff.Failed && report.Outcome != handoff.OutcomeSuccess || (task.Ask != nil || task.Checking) && sameReport(task.Result, report) {
		return
	}
	if report.Outcome == handoff.OutcomePartial && task.Ask != nil && task.Ask.Approval {
		return // Only the user ends the wait for an approval.
	}
	s.stopChecking(task)
	task.Refused = report.Outcome == handoff.OutcomeFailed
	task.Result, task.Ask, task.StartedAt = &report, nil, cmp.Or(task.StartedAt, s.now)
	switch report.Outcome {
	case handoff.OutcomeSuccess:
		s.reopenTry(task)
		s.checkSuccess(task)
	case handoff.OutcomeFailed:
		s.markFailed(task)
	case handoff.OutcomeBlocked:
		task.Resume = true
		question := cmp.Or(report.FeedbackText, fmt.Sprintf(s.words().blocked, goalOf(task, briefBytes)))
		s.ask(task, &blackboard.Ask{Text: question, Approval: report.Approval != nil, Call: report.Approval})
	case handoff.OutcomePartial:
		task.Status = handoff.Partial
		s.notify(handoff.TaskUpdated, task, handoff.Notice{})
	}
}

func (s *step) finish(task *blackboard.Task, status handoff.Status) {
	task.Status, task.EndedAt, task.Progress = status, s.now, nil
	// A stage that fails under a running revision is news to it, and gets a revision of its own.
	task.Unconfirmed = task.Unconfirmed && status == handoff.Completed && (openTry(task) || stale(task))
	task.Ask, task.Checking, s.again = nil, false, true
	s.setOffered(task, false)
	s.notify(handoff.TaskUpdated, task, handoff.Notice{})
}

// takeLateReport keeps a report that can no longer change its task, and tells of any that says work was done.
func (s *step) takeLateReport(task *blackboard.Task, report handoff.Report) {
	if task.Status.Revoked() {
		task.Result, task.Refused = &report, report.Outcome == handoff.OutcomeFailed
	} else if report.Outcome == handoff.OutcomeFailed {
		s.setTrust(task.ID, blackboard.Suspicious)
	}
	goal, said := goalOf(task, briefBytes), clip(report.FeedbackText, briefBytes)
	s.note(string(chat.ReasonLateReport), task, fmt.Sprintf("After it was %s, the stage %q was reported as %s: %s", task.Status, goal, report.Outcome, said))
	happened := report.Outcome == handoff.OutcomeSuccess || report.Outcome == handoff.OutcomePartial
	words := s.words()
	text := words.lateOther
	switch {
	case task.Status.Revoked() && !happened:
		return
	case task.Status.Revoked():
		text = words.lateRevoked
	}
	s.sayOfTask(task, chat.Blocker, chat.Payload{Reason: chat.ReasonLateReport}, fmt.Sprintf(text, goal, cmp.Or(said, string(report.Outcome))))

	if report.Outcome == handoff.OutcomeSuccess {
		s.noteConfirmed(task)
	}
	s.reopenTry(task)

	// What has happened need not happen again.
	next := s.Task(task.SupersededBy)
	if next != nil && report.Outcome == handoff.OutcomeSuccess && unfinished(next) && !s.started(next) && !next.Spec.Redo &&
		!stale(task) && task.Spec.Confirm == nil &&
		(next.Spec.Digest == task.Spec.Digest || next.Spec.Action != "" && sameCall(next.Spec.Stage, task.Spec.Stage)) {
		s.takeReport(next, report)
	}
}

func (s *step) noteAction(task *blackboard.Task, action handoff.ActionInfo) {
	s.note(string(blackboard.ActionInfo), task, fmt.Sprintf("Stage %q: %s %s", task.Spec.Key, action.ActionName, action.Details))
}
