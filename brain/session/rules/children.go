package rules

import (
	"fmt"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// maxDepth is how many levels of child intents there may be.
const maxDepth = 2

// topOf returns the intent that the user opened, whose constraints and budget its children share.
func topOf(state *blackboard.State, intent *blackboard.Intent) *blackboard.Intent {
	for intent.ParentID != "" {
		parent := state.Intent(intent.ParentID)
		if parent == nil {
			break
		}
		intent = parent
	}
	return intent
}

// own reports whether the user opened the intent, rather than a plan.
func own(intent *blackboard.Intent) bool { return intent.ParentID == "" && !intent.Cleanup }

// frozenAbove reports whether the stage that a child intent stands for may be about to be dropped.
func (s *step) frozenAbove(intent *blackboard.Intent) bool {
	for ; intent != nil && intent.ParentID != ""; intent = s.Intent(intent.ParentID) {
		if task := s.Task(intent.ParentTaskID); task != nil && (task.Unconfirmed || stale(task)) {
			return true
		}
	}
	return false
}

// expand plans a large stage as an intent of its own, now that what it follows is known.
func (s *step) expand(parent *blackboard.Intent, task *blackboard.Task, earlier []*blackboard.Task) {
	var text strings.Builder
	fmt.Fprintf(&text, "Plan only this part of the request: %s\n%s", task.Spec.Goal, task.Spec.ContextSummary)
	for _, done := range earlier {
		fmt.Fprintf(&text, "\nDone before it: %s %s", outcomeLine(done), clip(string(done.Result.Output), briefBytes))
	}
	request := with(parent.Brief.Request, brain.Line{Role: brain.RoleSystem, Speaker: "plan", Text: text.String()})
	child := s.newIntent(&blackboard.Brief{Summary: goalOf(task, briefBytes), Origin: parent.Brief.Origin, Request: request, Latest: 1})
	child.RootID, child.ParentID, child.ParentTaskID, child.Depth = parent.RootID, parent.ID, task.ID, parent.Depth+1
	task.Status, task.ChildID, task.StartedAt = handoff.Active, child.ID, s.now
	s.notify(handoff.TaskUpdated, task, handoff.Notice{})
	s.record(blackboard.RecordIntent, child.View())
	s.writePlan(child)
}

// reportToParent settles the stage that a child intent stood for.
func (s *step) reportToParent(child *blackboard.Intent) {
	task := s.Task(child.ParentTaskID)
	if task == nil || !unfinished(task) {
		return
	}
	s.again = true
	g := s.graph(child)
	report := handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: clip(strings.TrimSpace(g.list()), lineBytes)}
	switch child.Status {
	case blackboard.IntentCompleted:
		if output := encode(g.results()); len(output) <= blackboard.MaxJSONBytes {
			report.Output = output
		}
		spec := respec(task) // The stage's result rests on all that the child's did.
		for _, part := range g.tasks {
			spec.Basis = with(spec.Basis, part.ID)
		}
	case blackboard.IntentFailed:
		report.Outcome = handoff.OutcomeFailed
	default:
		s.revoke(task, handoff.Cancelled, "")
		return
	}
	s.takeReport(task, report)
}

// endChild ends the intent of a stage that has been revoked.
func (s *step) endChild(task *blackboard.Task) {
	if child := s.Intent(task.ChildID); child != nil && child.Live() {
		s.endIntent(child, blackboard.IntentStatus(task.Status))
	}
}
