package rules

import (
	"fmt"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/playbook"
)

// readOnlyNote tells the agent of a stage that names no action what the gates cannot check.
const readOnlyNote = "Read-only: change, send and spend nothing."

// conditionHolds decides a ready draft's condition. If it is false the stage is dropped, and its followers go on.
func (s *step) conditionHolds(g graph, task *blackboard.Task) bool {
	spec := task.Spec
	holds, err := playbook.Holds(spec.When, spec.Params, g.results())
	if err != nil {
		s.failStage(task, fmt.Sprintf(s.words().refusedAtGate, err))
	}
	if holds || err != nil {
		return holds
	}
	task.Retired, s.again = true, true
	s.revoke(task, handoff.Superseded, "")
	for _, other := range g.tasks {
		if slices.Contains(other.Spec.After, spec.Key) {
			setAfter(other, with(without(other.Spec.After, is(spec.Key)), spec.After...))
		}
	}
	if draft := &g.intent.Draft; draft.Previous == spec.Key && len(spec.After) > 0 {
		draft.Previous = spec.After[len(spec.After)-1]
	}
	return false
}

// gapOf returns the limits that a playbook sets on planning for an intent's family, or nil.
func (s *step) gapOf(intent *blackboard.Intent) *blackboard.GapLimits {
	if use := topOf(s.State, intent).Playbook; use != nil {
		return use.Gap
	}
	return nil
}

func (s *step) gapSpent(intent *blackboard.Intent) bool {
	gap, spent := s.gapOf(intent), topOf(s.State, intent).Spent
	return gap != nil && (spent.Calls >= gap.Calls || spent.Tokens >= gap.Tokens)
}

// fitsGap holds a model's stage to a playbook's limits. One that exceeds them ends the planning and is shown to the
// user: sent back to the model, the demand behind it might be dropped in silence.
func (s *step) fitsGap(intent *blackboard.Intent, spec *blackboard.Spec) bool {
	gap := s.gapOf(intent)
	if gap == nil || spec.Source == handoff.Playbook {
		return true
	}
	top, action := topOf(s.State, intent), s.Setup.Catalogue.Action(spec.Action)
	added := without(s.Tasks, func(task *blackboard.Task) bool {
		owner := s.Intent(task.Spec.IntentID)
		return task.Spec.Source == handoff.Playbook || task.Retired || task.Unconfirmed || owner == nil || topOf(s.State, owner) != top
	})
	changes := spec.Risk == handoff.RiskHigh || spec.Confirm != nil || spec.Action != "" && (action == nil || action.SideEffects)
	if changes && !gap.SideEffects || len(added) >= gap.Stages {
		s.giveUp(intent, chat.Payload{Reason: chat.ReasonRejected}, fmt.Sprintf(s.words().beyondPlaybook, top.Playbook.Name, clip(spec.Goal, briefBytes)))
		return false
	}
	if !gap.SideEffects && !slices.Contains(spec.Constraints, readOnlyNote) {
		spec.Constraints = with(spec.Constraints, readOnlyNote)
	}
	return true
}
