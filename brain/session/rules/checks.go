package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/plan"
)

func (s *step) gates() plan.Gates {
	return plan.Gates{Catalogue: s.Setup.Catalogue, Scopes: s.Setup.Profile.Scopes}
}

// results gives expressions the results of the named stages, or of all that are complete.
func (g graph) results(keys ...string) plan.Results {
	results := plan.Results{}
	for _, task := range g.tasks {
		if task.Status == handoff.Completed && (len(keys) == 0 || slices.Contains(keys, task.Spec.Key)) {
			results.Add(task.Spec.Key, task.Result)
		}
	}
	return results
}

// bind gives a ready draft its final args, which are what the gates check and the user approves.
func (s *step) bind(g graph, task *blackboard.Task) bool {
	spec := task.Spec
	gates := s.gates()
	gates.Params = spec.Params
	step, err := gates.Bind(brain.Step{Goal: spec.Goal, Action: spec.Action, Args: spec.Args, Risk: spec.Risk}, g.results(spec.After...))
	// Only now can it be seen whether a later plan repeats a completed call.
	if twin := s.twin(g.intent, step.Stage(spec.Key)); err == nil && twin != nil && twin.Status == handoff.Completed &&
		twin.Spec.Version < spec.Version && !spec.Redo && spec.Settles == "" {
		err = fmt.Errorf(`the completed stage %q had the same action and args, and this one has no "redo"`, twin.Spec.Key)
	}
	if err != nil {
		s.failStage(task, fmt.Sprintf(s.words().refusedAtGate, err))
		return false
	}
	bound := respec(task)
	bound.Template, bound.Args, bound.Risk, bound.Unbound = spec.Args, step.Args, step.Risk, false
	return true
}

// outdateBindings marks the stages that have yet to act on values from a result that is being replaced.
func (s *step) outdateBindings(intent *blackboard.Intent, replaced *blackboard.Task) {
	for _, task := range s.Tasks {
		if spec := task.Spec; spec.IntentID == intent.ID && unfinished(task) && !s.started(task) &&
			slices.Contains(plan.BoundStages(spec.Template), replaced.Spec.Key) {
			s.setTrust(task.ID, blackboard.Dirty)
		}
	}
}

// takeCheckpoint adds a check to a stage that has been written already, and may even be done.
func (s *step) takeCheckpoint(intent *blackboard.Intent, checkpoint brain.Checkpoint) error {
	checkpoint.Key = cmp.Or(checkpoint.Key, intent.Draft.Previous)
	err := plan.CheckCheckpoint(checkpoint)
	if err != nil {
		// What code cannot apply, a model can still read.
		if checkpoint.Verify = strings.Join(with(checkpoint.Holds, checkpoint.Verify), " "); strings.TrimSpace(checkpoint.Verify) == "" {
			return err
		}
		checkpoint.Holds, checkpoint.Schema = nil, nil
	}
	parts, g := edit(intent), s.graph(intent)
	parts.Checkpoints = put(parts.Checkpoints, checkpoint, func(c brain.Checkpoint) string {
		if intent.Draft.Revising { // Only a revision can replace a check; any other run adds one.
			return c.Key
		}
		return string(encode(c))
	})
	task := g.byKey[checkpoint.Key]
	if task == nil || stale(task) || task.Status != handoff.Completed && !task.Checking {
		return nil
	}
	switch _, err := plan.Check([]brain.Checkpoint{checkpoint}, task.Spec.Args, *task.Result, func() plan.Results { return g.results() }); {
	case err == nil:
	case task.Checking:
		s.stopChecking(task)
		s.failStage(task, fmt.Sprintf(s.words().checkFailed, err))
	default:
		s.invalidate(task.ID)
	}
	return nil
}

func checkpointsOf(intent *blackboard.Intent, task *blackboard.Task) []brain.Checkpoint {
	checkpoints := without(document(intent).Checkpoints, func(c brain.Checkpoint) bool { return c.Key != task.Spec.Key })
	if own, _ := plan.ReadCheckpoint(task.Spec.Checkpoint); len(own.Holds)+len(own.Schema)+len(own.Verify) > 0 { // It passed the gates.
		checkpoints = with(checkpoints, own)
	}
	if len(task.Spec.Validators) > 0 {
		checkpoints = with(checkpoints, brain.Checkpoint{Holds: task.Spec.Validators})
	}
	return checkpoints
}

// checkSuccess completes a task that is reported done, if and when its checkpoints pass.
func (s *step) checkSuccess(task *blackboard.Task) {
	intent := cmp.Or(s.Intent(task.Spec.IntentID), &blackboard.Intent{})
	checkpoints := checkpointsOf(intent, task)
	verify, err := plan.Check(checkpoints, task.Spec.Args, *task.Result, func() plan.Results { return s.graph(intent).results() })
	switch {
	case err != nil:
		s.failStage(task, fmt.Sprintf(s.words().checkFailed, err))
	case len(verify) == 0:
		s.succeed(task, len(checkpoints) > 0)
	case !intent.Live():
		s.note(string(chat.ReasonLateReport), task, fmt.Sprintf("After its intent had ended, the stage %q was reported done, and not verified.", task.Spec.Key))
	default:
		task.Status, task.Checking = handoff.Partial, true
		s.setOffered(task, false)
		s.notify(handoff.TaskUpdated, task, handoff.Notice{})
		s.verify(intent, task, verify, 0)
	}
}

func (s *step) verify(intent *blackboard.Intent, task *blackboard.Task, criteria []string, retries int) {
	s.startRun(blackboard.Run{
		Purpose: brain.Verify, IntentID: intent.ID, TaskID: task.ID, Origin: task.Spec.Origin, Problems: criteria,
		Reading: blackboard.Reading{Retries: retries},
	})
}

// verifyEnded never takes a missing verdict for a pass.
func (s *step) verifyEnded(run *blackboard.Run, end *blackboard.End) {
	task, intent := s.Task(run.TaskID), s.Intent(run.IntentID)
	if task == nil || !task.Checking {
		return
	}
	var verdict brain.Verdict
	readable := brain.DecodeObject(run.Judgement, &verdict) == nil && verdict.Pass != nil
	switch retries := run.Reading.Retries; {
	case readable && *verdict.Pass:
		s.succeed(task, true)
	case readable:
		s.failStage(task, fmt.Sprintf(s.words().checkFailed, verdict.Reason))
	case end.HandedOver:
		s.verify(intent, task, run.Problems, retries)
	case retries < maxContinuations && (end.Fault == nil || end.Fault.Cause.Resumable()):
		s.verify(intent, task, run.Problems, retries+1)
	default:
		s.failStage(task, s.words().unverified)
	}
}

func (s *step) stopChecking(task *blackboard.Task) {
	task.Checking = false
	s.stopRuns(func(run *blackboard.Run) bool { return run.Purpose == brain.Verify && run.TaskID == task.ID })
}

func (s *step) succeed(task *blackboard.Task, verified bool) {
	if verified && !stale(task) {
		task.Trust = blackboard.Verified
	}
	s.finish(task, handoff.Completed)
	s.noteConfirmed(task)
	s.sayOfTask(task, chat.StageResult, chat.Payload{}, fmt.Sprintf(s.words().stageDone, outcomeLine(task)))
}

// failStage fails a task for a reason that code has found, keeping any output that was reported.
func (s *step) failStage(task *blackboard.Task, reason string) {
	report := handoff.Report{Outcome: handoff.OutcomeFailed, FeedbackText: reason}
	if task.Result != nil {
		report.Output = task.Result.Output
	}
	task.Result = &report
	s.markFailed(task)
}

func (s *step) markFailed(task *blackboard.Task) {
	s.finish(task, handoff.Failed)
	s.sayOfTask(task, chat.Blocker, chat.Payload{Reason: chat.ReasonStageFailed}, fmt.Sprintf(s.words().stageFailed, outcomeLine(task)))
}
