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
	g, unsettled := s.graph(intent), s.oldestUnsettled(intent)
	paused := s.OnHold() || s.frozenAbove(intent)
	underReview := s.reviewsAll() && (intent.Open || intent.Reviewing)
	var constraints []string
	for _, constraint := range constraintsOf(s.State, intent) {
		constraints = append(constraints, constraint.Text)
	}
	s.cancelFollowersOfDeclined(g)
	for _, task := range g.inOrder() { // A repaired stage is announced before those that follow it.
		if !unfinished(task) {
			continue
		}
		s.setConstraints(task, constraints)
		earlier, known := g.follows(task)
		free := known && !paused && !task.Unconfirmed && !stale(task) && !task.Checking && task.ChildID == "" && (task.Announced || !underReview)
		ready := free && g.ready(task) && task.Spec.Version <= unsettled && (task.Spec.Confirm == nil || !s.releasing(intent))
		if free && !s.started(task) {
			// The profile may have changed since the gates. A cancel only undoes what was allowed.
			if err := s.gates().CheckScopes(task.Spec.Action); err != nil && !intent.Cleanup {
				s.failStage(task, fmt.Sprintf(s.words().refusedAtGate, err))
				continue
			}
			setLineage(intent, task, earlier, ready)
			if task.ReadyAt != 0 && !g.ready(task) { // A revision has put another stage before it.
				task.ReadyAt = 0
			}
		}
		if free && !task.Announced {
			s.release(g, task, earlier, ready)
		}
		ready = ready && task.Announced && task.Ask == nil && !task.Manual
		if ready && task.ReadyAt == 0 {
			s.markReady(task, earlier)
		}
		s.setOffered(task, ready && !s.pushes() && !task.Leased())
	}
}

// release takes a draft through the gates that remain: its bindings, and the user's approval of the outcome.
func (s *step) release(g graph, task *blackboard.Task, earlier []*blackboard.Task, ready bool) {
	switch {
	case task.Spec.When != "" && (!ready || !s.conditionHolds(g, task)):
	case task.Spec.Unbound && (!ready || !s.bind(g, task)), !s.cleared(task):
	case task.Spec.Expand && ready:
		s.expand(g.intent, task, earlier)
	case !task.Spec.Expand && (ready || !s.pushes()):
		s.announce(task, earlier)
	}
}

func (s *step) setConstraints(task *blackboard.Task, constraints []string) {
	if slices.Equal(task.Spec.UserConstraints, constraints) {
		return
	}
	respec(task).UserConstraints = constraints
	if task.Announced {
		s.notify(handoff.TaskUpdated, task, handoff.Notice{Constraints: task.Card().Constraints})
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

// setLineage notes the latest stage that a task follows and, once it is ready, the results that it rests on.
func setLineage(intent *blackboard.Intent, task *blackboard.Task, earlier []*blackboard.Task, ready bool) {
	parentID, basis := intent.ParentTaskID, task.Spec.Basis
	if len(earlier) > 0 {
		parentID = slices.MaxFunc(earlier, func(a, b *blackboard.Task) int { return cmp.Compare(a.Spec.Index, b.Spec.Index) }).ID
	} else if len(task.Spec.Given) > 0 {
		parentID = task.Spec.Settles
	}
	for _, other := range earlier {
		if ready && !slices.Contains(basis, other.ID) {
			basis = with(basis, other.ID)
		}
	}
	if parentID != task.Spec.ParentID || len(basis) != len(task.Spec.Basis) {
		spec := respec(task)
		spec.ParentID, spec.Basis = parentID, basis
	}
}

func (s *step) announce(task *blackboard.Task, earlier []*blackboard.Task) {
	task.Status, task.Announced = handoff.Active, true
	envelope, stage := task.Handoff(s.sessionID), task.Stage()
	notice := handoff.Notice{Handoff: &envelope, Stage: &stage}
	if s.pushes() {
		notice = s.permission(task, earlier, notice)
		task.ReadyAt, task.StartedAt = s.now, s.now
	}
	s.notify(handoff.TaskCreated, task, notice)
	s.sayOfTask(task, chat.StageResult, chat.Payload{}, fmt.Sprintf(s.words().handedOff, goalOf(task, lineBytes)))
}

func (s *step) markReady(task *blackboard.Task, earlier []*blackboard.Task) {
	task.ReadyAt = s.now
	var notice handoff.Notice
	if s.pushes() {
		notice = s.permission(task, earlier, notice)
	}
	s.notify(handoff.TaskReady, task, notice)
}

// permission adds what an agent needs to start, which in claim mode comes with the claim.
func (s *step) permission(task *blackboard.Task, earlier []*blackboard.Task, notice handoff.Notice) handoff.Notice {
	notice.Inputs = append(inputs(earlier), task.Spec.Given...)
	if task.Reply != nil {
		notice.Question, notice.Answer, notice.Approved = task.Reply.Question, task.Reply.Answer, task.Reply.Approved
	}
	if replaced := s.replacedBy(task); len(replaced) > 0 {
		notice.Replaces = inputs(replaced)
	}
	return notice
}

func (s *step) setOffered(task *blackboard.Task, offered bool) {
	if offered == task.Offered {
		return
	}
	task.Offered, task.RemindAt = offered, 0
	if wait := s.Setup.Settings.Unclaimed; offered && !task.Reminded && wait > 0 {
		task.RemindAt = s.now.Add(wait)
		if task.Grant.Number == 0 { // Each message takes the offer back for a moment, which must not restart the wait.
			task.RemindAt = max(task.ReadyAt.Add(wait), s.now)
		}
	}
}

func (s *step) remindUnclaimed(task *blackboard.Task) {
	task.RemindAt, task.Reminded = 0, true
	s.sayOfTask(task, chat.Blocker, chat.Payload{Reason: chat.ReasonUnclaimed}, fmt.Sprintf(s.words().unclaimed, goalOf(task, briefBytes)))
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
	s.stopChecking(task)
	defer s.endChild(task)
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
