package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

func (s *step) pushes() bool { return s.Setup.Settings.Dispatch == handoff.ModePush }

// dispatch moves each of an intent's tasks as far toward an agent as it may go now, and takes back the offers that
// no longer hold. It is the only place that gives permission to act.
func (s *step) dispatch(intent *blackboard.Intent) {
	if !intent.Live() {
		return
	}
	plan, onHold, unsettled := s.plan(intent), s.OnHold(), s.oldestUnsettled(intent)
	s.cancelFollowersOfDeclined(plan)
	for _, task := range plan.tasks {
		earlier, known := plan.follows(task)
		free := unfinished(task) && known && !onHold && !task.Unconfirmed
		ready := free && plan.ready(task) && task.Spec.Version <= unsettled
		if free && !s.started(task) {
			setParent(task, earlier)
		}
		if free && !task.Announced && s.cleared(task) && (ready || !s.pushes()) {
			s.announce(task, earlier)
		}
		ready = ready && task.Announced && task.Ask == nil && !task.Manual
		if ready && task.ReadyAt == 0 {
			s.markReady(task, earlier)
		}
		s.setOffered(task, ready && !s.pushes() && !task.Leased())
	}
}

// oldestUnsettled returns the oldest plan version with a task that an agent may still be doing although it is
// revoked, or may yet be. Tasks of later versions wait for it, as any of them may be its replacement.
func (s *step) oldestUnsettled(intent *blackboard.Intent) int {
	oldest := intent.Version
	for _, task := range s.Tasks {
		if task.Spec.IntentID == intent.ID &&
			(task.Status.Revoked() && task.Leased() || task.Unconfirmed && unfinished(task) && task.Ask == nil && s.started(task)) {
			oldest = min(oldest, task.Spec.Version)
		}
	}
	return oldest
}

func setParent(task *blackboard.Task, earlier []*blackboard.Task) {
	parentID := ""
	if len(earlier) > 0 {
		parentID = slices.MaxFunc(earlier, func(a, b *blackboard.Task) int { return cmp.Compare(a.Spec.Index, b.Spec.Index) }).ID
	}
	if parentID != task.Spec.ParentID {
		spec := *task.Spec
		spec.ParentID = parentID
		task.Spec = &spec
	}
}

func (s *step) announce(task *blackboard.Task, earlier []*blackboard.Task) {
	task.Status, task.Announced = handoff.Active, true
	envelope, stage := task.Handoff(s.sessionID), task.Stage()
	notice := handoff.Notice{Handoff: &envelope, Stage: &stage}
	if s.pushes() {
		notice.Inputs = inputs(earlier)
		task.ReadyAt, task.StartedAt = s.now, s.now
	}
	s.notify(handoff.TaskCreated, task, notice)
	s.sayOfTask(task, chat.StageResult, chat.Payload{}, fmt.Sprintf(s.words().handedOff, clip(task.Spec.Goal, lineBytes)))
}

func (s *step) markReady(task *blackboard.Task, earlier []*blackboard.Task) {
	task.ReadyAt = s.now
	var notice handoff.Notice
	if s.pushes() {
		notice.Inputs = inputs(earlier)
	}
	if task.Reply != nil {
		notice.Answer, notice.Approved = task.Reply.Answer, task.Reply.Approved
	}
	s.notify(handoff.TaskReady, task, notice)
}

func (s *step) setOffered(task *blackboard.Task, offered bool) {
	if offered == task.Offered {
		return
	}
	task.Offered, task.RemindAt = offered, 0
	if wait := s.Setup.Settings.Unclaimed; offered && !task.Reminded && wait > 0 {
		task.RemindAt = s.now.Add(wait)
	}
}

func (s *step) remindUnclaimed(task *blackboard.Task) {
	task.RemindAt, task.Reminded = 0, true
	s.sayOfTask(task, chat.Blocker, chat.Payload{Reason: chat.ReasonUnclaimed}, fmt.Sprintf(s.words().unclaimed, clip(task.Spec.Goal, briefBytes)))
}

func inputs(earlier []*blackboard.Task) []handoff.Input {
	list := make([]handoff.Input, len(earlier))
	for i, task := range earlier {
		list[i] = handoff.Input{TaskID: task.ID, Key: task.Spec.Key}
		if task.Result != nil {
			list[i].FeedbackText, list[i].Output = task.Result.FeedbackText, task.Result.Output
		}
	}
	return list
}

// revoke withdraws a task. Its lease stays, so that the worker's next heartbeat learns of it.
func (s *step) revoke(task *blackboard.Task, status handoff.Status, replacementID string) {
	if task.Status.Final() {
		return
	}
	task.Status, task.SupersededBy, task.EndedAt = status, replacementID, cmp.Or(task.EndedAt, s.now)
	task.Ask, task.Unconfirmed = nil, false
	s.setOffered(task, false)
	s.Turn.Revoked = with(s.Turn.Revoked, task.ID)
	if status == handoff.Superseded {
		s.notify(handoff.TaskSuperseded, task, handoff.Notice{})
	} else {
		s.notify(handoff.TaskCancelled, task, handoff.Notice{})
	}
}

// notify records a task event. Agents hear nothing of a task before its task.created.
func (s *step) notify(eventType string, task *blackboard.Task, notice handoff.Notice) {
	notice.TaskID, notice.IntentID, notice.Key = task.ID, task.Spec.IntentID, task.Spec.Key
	notice.Status, notice.SupersededBy = task.Status, task.SupersededBy
	s.record(eventType, notice)
	if !task.Announced {
		return
	}
	s.Counters.Handoffs++
	s.out.Handoffs = append(s.out.Handoffs, blackboard.Record[handoff.Notice]{
		Seq: s.Counters.Handoffs, Type: eventType, SessionID: s.sessionID, Generation: s.Counters.Generation,
		CreatedAt: s.now.Seconds(), Payload: notice,
	})
	s.enqueue(blackboard.Handoffs, s.Counters.Handoffs)
}
