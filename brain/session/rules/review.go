package rules

import (
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/plan"
)

// reviewsAll reports whether the operator has every plan reviewed before any of it is handed off.
func (s *step) reviewsAll() bool { return s.Setup.Settings.Review == blackboard.ReviewAll }

// wantsReview reports whether a plan that has just closed is to be scored.
func (s *step) wantsReview(g graph) bool {
	if s.Setup.Settings.Review == blackboard.ReviewNone || overBudget(topOf(s.State, g.intent).Spent) {
		return false
	}
	return slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool {
		return task.Status == handoff.Draft && (s.reviewsAll() || task.Spec.Risk == handoff.RiskHigh && task.Spec.Source != handoff.Playbook)
	})
}

func (s *step) review(intent *blackboard.Intent) {
	topOf(s.State, intent).Spent.Calls++
	intent.Reviewing = true
	intent.Writer = s.startRun(blackboard.Run{Purpose: brain.Review, IntentID: intent.ID, Origin: intent.Brief.Origin}).ID
}

// reviewEnded goes on without a review that failed: it could only have improved the plan.
func (s *step) reviewEnded(intent *blackboard.Intent, piece *blackboard.Held) {
	intent.Reviewing = false
	if piece.End.HandedOver {
		s.review(intent)
		return
	}
	review := blackboard.Review{Version: intent.Version}
	if brain.DecodeObject(piece.Chunk.Body, &review.Scores) != nil {
		return
	}
	var whole bool
	if review.Mean, whole = plan.Mean(review.Scores); !whole {
		return
	}
	s.record(blackboard.RecordReviewed, blackboard.ReviewRecord{IntentID: intent.ID, Review: review})
	parts, spent := edit(intent), &topOf(s.State, intent).Spent
	parts.Reviews = last(with(parts.Reviews, review), maxRevisions+1)
	// The last revision is kept for a stage that fails.
	if plan.WorthRevising(parts.Reviews) && spent.Revisions < maxRevisions-1 && !overBudget(*spent) {
		spent.Revisions++
		s.beginRevision(intent, append(s.graph(intent).failures(), review.Issues...), "")
		intent.Draft.Optional = true
	}
}

// forgoRevision lets a reviewed plan stand as it was, if its revision failed before it had changed anything.
func (s *step) forgoRevision(intent *blackboard.Intent) bool {
	g := s.graph(intent)
	if draft := intent.Draft; !draft.Optional || !draft.Revising || len(draft.Gaps) > 0 ||
		slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool { return task.Spec.Version == intent.Version }) {
		return false
	}
	for _, task := range g.tasks {
		task.Unconfirmed = false
	}
	intent.Open, intent.Draft = false, blackboard.Draft{}
	return true
}
