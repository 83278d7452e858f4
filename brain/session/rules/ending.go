package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

const (
	// listedIntents is how many finished intents the board shows.
	listedIntents = 20
	// recentIntents is how many finished plans stay in the working state, for the brains to see and amend.
	recentIntents = 3
	// keptRetired is how many replaced tasks of one intent stay there.
	keptRetired = 64
)

// advance takes a live intent's next step: a handoff, a revision, or its end.
func (s *step) advance(intent *blackboard.Intent) {
	s.advancePlaybook(intent)
	s.dispatch(intent)
	if !intent.Live() || intent.Writer != "" || s.OnHold() {
		return
	}
	g, origin := s.graph(intent), intent.Brief.Origin
	failed := slices.IndexFunc(g.tasks, func(task *blackboard.Task) bool { return task.Status == handoff.Failed })
	spent := &topOf(s.State, intent).Spent
	switch {
	case failed >= 0 && (!intent.Broken || intent.Cleanup):
		s.correct(s.assess(intent, g.tasks[failed]))
	case intent.Broken:
		if s.stuck(g) && intent.Cleanup {
			s.fail(intent, chat.ReasonStageFailed, s.words().failed)
		} else if s.stuck(g) {
			s.fail(intent, cmp.Or(chat.Reason(intent.BrokenBy), chat.ReasonBadStage), s.words().incomplete)
		}
	case len(g.failures()) > 0 && spent.Revisions >= maxRevisions:
		s.fail(intent, chat.ReasonLimit, s.words().failed)
	case len(g.failures()) > 0:
		spent.Revisions++
		s.beginRevision(intent, g.failures(), "")
		s.again = true
	case s.familyGaveUp(g):
		s.endIntent(intent, blackboard.IntentCancelled)
	case s.waitsForFamily(g):
	case s.confirmTries(g):
		s.again = true
	case g.canMove():
	case g.count(handoff.Cancelled) == 0 && slices.ContainsFunc(g.tasks, unfinished):
		// A confirm or an alternative may bind a stage that does not exist, or that waits for it.
		if !slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool { return unfinished(task) && s.started(task) }) {
			s.fail(intent, chat.ReasonBadStage, s.words().incomplete)
		}
	case g.count(handoff.Cancelled) > 0:
		s.endIntent(intent, blackboard.IntentCancelled)
		s.conclude(origin, intent.ID, chat.Cancelled, fmt.Sprintf(s.words().stoppedIntent, intent.Brief.Summary))
	case !own(intent):
		s.complete(intent)
	default:
		intent.Writer = s.startRun(blackboard.Run{Purpose: brain.Report, IntentID: intent.ID, Origin: origin}).ID
	}
}

// stuck reports whether a plan that was given up has nothing to wait for. Its frozen stages wait for an amendment, which
// a child intent never gets, and drafts for a review that only a closed plan gets.
func (s *step) stuck(g graph) bool {
	return !slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool {
		if task.Unconfirmed {
			return unfinished(task) && (own(g.intent) || task.Leased())
		}
		return unfinished(task) && g.ready(task) && (task.Status != handoff.Draft || !g.intent.Open || !s.reviewsAll())
	})
}

func (s *step) fail(intent *blackboard.Intent, reason chat.Reason, format string) {
	s.endIntent(intent, blackboard.IntentFailed)
	s.sayFailure(intent.Brief.Origin, intent.ID, chat.Payload{Reason: reason}, fmt.Sprintf(format, intent.Brief.Summary))
}

// complete closes an intent with the report that the fast brain wrote, or with code's own.
func (s *step) complete(intent *blackboard.Intent) {
	closing := speech{id: intent.Draft.ReplyID, kind: chat.Final, text: intent.Draft.Reply, payload: chat.Payload{Outcome: chat.Completed}}
	if closing.text == "" {
		closing.id, closing.text = "", fmt.Sprintf(s.words().completed, intent.Brief.Summary)+s.graph(intent).list()
	}
	s.endIntent(intent, blackboard.IntentCompleted)
	if intent.ParentID == "" { // A child's end is told as its parent's stage.
		s.sayAbout(intent, closing)
	}
}

func (s *step) endIntent(intent *blackboard.Intent, status blackboard.IntentStatus) {
	s.silence(intent)
	intent.Status, intent.EndedAt, intent.Draft, s.again = status, s.now, blackboard.Draft{}, true
	revoked := handoff.Cancelled
	if status == blackboard.IntentSuperseded {
		revoked = handoff.Superseded
	}
	for _, task := range s.graph(intent).tasks {
		if unfinished(task) {
			s.revoke(task, revoked, "")
		}
		if openTry(task) && task.Status == handoff.Completed && !stale(task) {
			task.Trust = blackboard.Invalid // It is about to be cancelled, so an amendment must try again.
		}
	}
	s.Memory.Finished = last(with(s.Memory.Finished, intent.ID), listedIntents)
	s.record(blackboard.RecordIntent, intent.View())
	s.endPlaybook(intent)
	s.reportToParent(intent)
}

// archive moves what the rules no longer need from the working state to the index.
func (s *step) archive() {
	finished := without(s.Intents, (*blackboard.Intent).Live)
	if len(finished) > 0 {
		finished = slices.Clone(finished)
		slices.Reverse(finished) // Of those that ended in one instant, the newest stay.
		slices.SortStableFunc(finished, func(a, b *blackboard.Intent) int { return cmp.Compare(b.EndedAt, a.EndedAt) })
	}
	kept := 0
	for _, intent := range finished {
		// An intent with no stages, or with none of the user's own, is of no use to a later one.
		minor := intent.Stages == 0 || !own(intent)
		if !minor {
			kept++
		}
		if minor || kept > recentIntents {
			s.archiveIntent(intent)
		}
	}
	retired := map[string]int{}
	for _, task := range slices.Backward(s.Tasks) {
		if task.Retired && !inUse(task) {
			if retired[task.Spec.IntentID]++; retired[task.Spec.IntentID] > keptRetired {
				s.archiveTasks([]*blackboard.Task{task})
			}
		}
	}
}

func inUse(task *blackboard.Task) bool { return task.Leased() || openTry(task) }

func (s *step) archiveIntent(intent *blackboard.Intent) {
	tasks := without(s.Tasks, func(task *blackboard.Task) bool { return task.Spec.IntentID != intent.ID })
	if slices.ContainsFunc(tasks, inUse) {
		return
	}
	record, brief := *intent, *intent.Brief
	brief.Request, brief.Latest, record.Brief = nil, 0, &brief
	for _, task := range tasks {
		record.TaskIDs = append(record.TaskIDs, task.ID)
	}
	s.store(IntentKey(intent.ID), record)
	s.archiveTasks(tasks)
	s.Intents = without(s.Intents, func(other *blackboard.Intent) bool { return other == intent })
}

func (s *step) archiveTasks(tasks []*blackboard.Task) {
	for _, task := range tasks {
		s.store(TaskKey(task.ID), task)
		s.bypass(task.ID, task.Spec.Basis)
	}
	s.Tasks = without(s.Tasks, func(task *blackboard.Task) bool { return slices.Contains(tasks, task) })
}
