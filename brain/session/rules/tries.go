package rules

import (
	"cmp"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// A try is a stage that only reserves something. Code settles it: with its confirm once the plan is closed and every
// try has succeeded, and otherwise with its cancel.

func openTry(task *blackboard.Task) bool { return task.Spec.Confirm != nil && task.Settled == "" }

// unheld reports whether a task is a try that has not succeeded.
func unheld(task *blackboard.Task) bool { return openTry(task) && task.Status != handoff.Completed }

// waitsForConfirm reports whether a stage that follows a try must wait until the try is confirmed. A stage that is
// itself needed for a try cannot.
func (g graph) waitsForConfirm(task, try *blackboard.Task) bool {
	if !openTry(try) || task.Spec.Confirm != nil || task.Spec.Settles != "" {
		return false
	}
	return !slices.ContainsFunc(g.tasks, func(other *blackboard.Task) bool {
		return openTry(other) && g.reaches(other.Spec.After, task.Spec.Key)
	})
}

// familyGaveUp reports whether a child's tries can no longer be confirmed together with the rest, because the user has
// declined another try or part of the request, or another plan was left incomplete.
func (s *step) familyGaveUp(g graph) bool {
	confirming := func(task *blackboard.Task) bool { return task.Spec.Phase == handoff.PhaseConfirm }
	if g.intent.ParentID == "" || !slices.ContainsFunc(g.tasks, openTry) || slices.ContainsFunc(g.tasks, confirming) {
		return false
	}
	declined := func(task *blackboard.Task) bool {
		return task.Status == handoff.Cancelled && (task.Spec.Confirm != nil || task.Spec.Expand)
	}
	top := topOf(s.State, g.intent)
	return slices.ContainsFunc(s.Intents, func(other *blackboard.Intent) bool {
		return other.Live() && topOf(s.State, other) == top && (other.Broken || slices.ContainsFunc(s.graph(other).tasks, declined))
	})
}

// waitsForFamily reports whether a plan's confirms must wait for its parent, children or siblings.
func (s *step) waitsForFamily(g graph) bool {
	if !slices.ContainsFunc(g.tasks, openTry) || slices.ContainsFunc(g.tasks, unheld) {
		return false
	}
	top := topOf(s.State, g.intent)
	return slices.ContainsFunc(s.Intents, func(other *blackboard.Intent) bool {
		if !other.Live() || other.Broken || topOf(s.State, other) != top {
			return false
		}
		return other.Open || s.graph(other).mayStillTry()
	})
}

// mayStillTry reports whether a try has yet to succeed, or a child to be planned. One that follows a child's end, or
// a child that follows a confirm, cannot be waited for.
func (g graph) mayStillTry() bool {
	unplanned := func(task *blackboard.Task) bool { return task.Spec.Expand && task.Status == handoff.Draft }
	return slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool {
		return (unplanned(task) || openTry(task) && !task.Status.Final()) && !slices.ContainsFunc(g.tasks, func(earlier *blackboard.Task) bool {
			return (earlier.Spec.Expand && earlier.Status != handoff.Completed || unplanned(task) && openTry(earlier)) &&
				g.reaches(task.Spec.After, earlier.Spec.Key)
		})
	})
}

// confirmTries issues the confirms of a closed plan whose tries have all succeeded, and reports whether it did.
func (s *step) confirmTries(g graph) bool {
	tries := without(g.inOrder(), func(task *blackboard.Task) bool { return !openTry(task) })
	if slices.ContainsFunc(tries, unheld) {
		return false
	}
	previous, issued := "", false
	for _, try := range tries {
		key := try.Spec.Key + ".confirm"
		if old := g.byKey[key]; old == nil || old.Spec.Settles != try.ID {
			spec := settlement(try, *try.Spec.Confirm, key, handoff.PhaseConfirm)
			spec.After = append(nonEmpty(previous), try.Spec.Key)
			s.addTask(g.intent, spec, old, 0)
			issued = true
		}
		previous = key
	}
	return issued
}

func settlement(try *blackboard.Task, step brain.Step, key, phase string) *blackboard.Spec {
	stage := step.Stage(key)
	stage.Priority = try.Spec.Priority
	return &blackboard.Spec{Stage: stage, Source: try.Spec.Source, Settles: try.ID, Phase: phase, Digest: digestOf(stage)}
}

// noteConfirmed closes the try that a task has confirmed, also if the task was revoked meanwhile.
func (s *step) noteConfirmed(task *blackboard.Task) {
	if try := s.Task(task.Spec.Settles); try != nil && task.Spec.Phase == handoff.PhaseConfirm && openTry(try) {
		try.Settled, try.Unconfirmed = handoff.PhaseConfirm, false
	}
}

// releaseTries gives up every open try of an intent, because one of them has failed.
func (s *step) releaseTries(intent *blackboard.Intent) {
	for _, task := range s.graph(intent).tasks {
		if openTry(task) && task.StartedAt != 0 && task.Status != handoff.Failed {
			s.invalidate(task.ID)
		}
	}
}

// cancelTries sends the cancels of the tries that will not be confirmed, last first. They get an intent of their own,
// since theirs may have ended and nothing that stops it may stop them.
func (s *step) cancelTries(intent *blackboard.Intent) {
	var doomed []*blackboard.Task
	for _, task := range s.Tasks {
		if task.Spec.IntentID == intent.ID && openTry(task) && (!intent.Live() || task.Retired || stale(task) || task.Status.Revoked()) {
			doomed = append(doomed, task)
		}
	}
	if len(doomed) == 0 || slices.ContainsFunc(s.Tasks, func(task *blackboard.Task) bool {
		// What a worker is still doing decides whether there is anything to cancel.
		return task.Leased() && slices.ContainsFunc(doomed, func(try *blackboard.Task) bool { return try == task || try.ID == task.Spec.Settles })
	}) {
		return
	}
	s.dropConfirms(intent, doomed)
	s.sendCancels(intent, doomed)
}

// dropConfirms withdraws the confirms of the doomed tries, and all that have not begun: confirmTries issues those again
// when every try stands.
func (s *step) dropConfirms(intent *blackboard.Intent, doomed []*blackboard.Task) {
	g := s.graph(intent)
	for _, confirm := range g.tasks {
		lost := slices.ContainsFunc(doomed, func(try *blackboard.Task) bool { return try.ID == confirm.Spec.Settles })
		if confirm.Spec.Phase != handoff.PhaseConfirm || !lost && (s.started(confirm) || confirm.StartedAt != 0 || !unfinished(confirm)) {
			continue
		}
		confirm.Retired = true
		s.revoke(confirm, handoff.Superseded, "")
		for _, task := range g.tasks {
			if slices.Contains(task.Spec.After, confirm.Spec.Key) {
				setAfter(task, with(without(task.Spec.After, is(confirm.Spec.Key)), confirm.Spec.After...))
			}
		}
	}
}

// cancelRecalled cancels a try that turns out to have reserved something after its intent has left the working state.
func (s *step) cancelRecalled() {
	for _, try := range s.recalled {
		if spec := try.Spec; openTry(try) {
			intent := &blackboard.Intent{ID: spec.IntentID, RootID: spec.RootID, Brief: &blackboard.Brief{Origin: spec.Origin}}
			s.sendCancels(intent, []*blackboard.Task{try})
		}
	}
}

func (s *step) sendCancels(intent *blackboard.Intent, doomed []*blackboard.Task) {
	s.again = true // A new try may be waiting for these to be settled.
	slices.SortStableFunc(doomed, func(a, b *blackboard.Task) int {
		return cmp.Or(cmp.Compare(b.StartedAt, a.StartedAt), cmp.Compare(b.Spec.Index, a.Spec.Index))
	})
	var cleanup *blackboard.Intent
	previous := ""
	for _, try := range doomed {
		if try.Settled = settledVoid; try.StartedAt == 0 || try.Refused {
			continue
		}
		if cleanup == nil {
			cleanup = s.openCleanup(intent)
		}
		try.Settled = handoff.PhaseCancel
		if !stale(try) {
			try.Trust = blackboard.Invalid // Whatever it has reported or may yet, an amendment must try again.
		}
		previous = s.issueCancel(cleanup, s.graph(intent), try, previous)
	}
}

// settledVoid marks a try that reserved nothing.
const settledVoid = "void"

// reopenTry follows a report that shows that a try has reserved something after all.
func (s *step) reopenTry(task *blackboard.Task) {
	if task.Settled == settledVoid {
		task.Settled, task.StartedAt = "", cmp.Or(task.StartedAt, s.now)
	}
}

func (s *step) openCleanup(of *blackboard.Intent) *blackboard.Intent {
	cleanup := s.newIntent(&blackboard.Brief{Summary: s.words().releasing, Origin: of.Brief.Origin})
	cleanup.RootID, cleanup.Cleanup, cleanup.Open = of.RootID, true, false
	if constraints := constraintsOf(s.State, of); len(constraints) > 0 {
		edit(cleanup).Context.Constraints = constraints
	}
	s.record(blackboard.RecordIntent, cleanup.View())
	return cleanup
}

// issueCancel returns the key of the task that it adds. A cancel whose args cannot be bound, as when its try never
// reported, goes out with its goal alone: an agent can still look the reservation up.
func (s *step) issueCancel(cleanup *blackboard.Intent, g graph, try *blackboard.Task, previous string) string {
	results := g.results()
	results.Add(try.Spec.Key, try.Result)
	step, err := s.gates().Bind(*try.Spec.Cancel, results)
	if err != nil {
		step = brain.Step{Goal: try.Spec.Cancel.Goal, Risk: try.Spec.Cancel.Risk}
	}
	key := try.Spec.Key + ".cancel"
	for s.graph(cleanup).byKey[key] != nil {
		key += "+"
	}
	spec := settlement(try, step, key, handoff.PhaseCancel)
	spec.After, spec.Given = nonEmpty(previous), inputs([]*blackboard.Task{try})
	s.addTask(cleanup, spec, nil, 0)
	return key
}

// releasing reports whether an earlier try of the same request is still being cancelled. A new one waits, so that the
// cancel cannot undo it.
func (s *step) releasing(intent *blackboard.Intent) bool {
	return slices.ContainsFunc(s.Intents, func(other *blackboard.Intent) bool {
		return other.Cleanup && other.Live() && other.RootID == intent.RootID
	}) || slices.ContainsFunc(s.Tasks, func(task *blackboard.Task) bool {
		return openTry(task) && task.Spec.RootID == intent.RootID && task.StartedAt != 0 && (task.Retired || task.Status.Revoked())
	})
}
