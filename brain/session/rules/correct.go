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

// chain returns all that a task rests on, nearest first.
func chain(state *blackboard.State, task *blackboard.Task) []blackboard.Fact {
	byID := map[string]blackboard.Fact{}
	for _, fact := range factsOf(state) {
		byID[fact.ID] = fact
	}
	var facts []blackboard.Fact
	for pending := slices.Clone(task.Spec.Basis); len(pending) > 0; pending = pending[1:] {
		if fact, ok := byID[pending[0]]; ok {
			delete(byID, fact.ID)
			facts, pending = append(facts, fact), append(pending, fact.From...)
		}
	}
	return facts
}

// correction is a failed task with what is known about it.
type correction struct {
	plan.Failure
	intent      *blackboard.Intent
	task        *blackboard.Task
	alternative brain.Step
	question    string
	// root is the fact at fault, unless the failed stage itself is. rollback is the earliest result to give up.
	root, rollback blackboard.Fact
}

func (s *step) assess(intent *blackboard.Intent, task *blackboard.Task) *correction {
	key, spent := task.Spec.Key, topOf(s.State, intent).Spent
	if !slices.ContainsFunc(document(intent).FailedPaths, func(path blackboard.FailedPath) bool { return path.TaskID == task.ID }) {
		parts := edit(intent)
		parts.FailedPaths = last(with(parts.FailedPaths, blackboard.FailedPath{
			TaskID: task.ID, Key: key, Goal: goalOf(task, briefBytes), Digest: pathOf(written(task)),
		}), maxPartItems)
	}
	parts := document(intent)
	c := &correction{
		intent: intent, task: task,
		Settlement: task.Spec.Settles != "", Try: task.Spec.Confirm != nil, HasChain: len(task.Spec.Basis) > 0,
		Replans: spent.Revisions, CanRetry: spent.Retries < maxRetries, CanReplan: spent.Revisions < maxRevisions && !overBudget(spent),
	}
	tried := map[string]bool{}
	for _, path := range parts.FailedPaths {
		tried[path.Digest] = true
		if path.Key == key {
			c.Times++
		}
	}
	for _, choice := range parts.Choices {
		if at := slices.IndexFunc(choice.Alternatives, func(step brain.Step) bool { return !tried[pathOf(step.Stage(key))] }); at >= 0 && choice.Key == key && !c.Try {
			c.HasAlternative, c.alternative = true, choice.Alternatives[at]
		}
	}
	for _, planned := range parts.Corrections {
		if planned.Key == key {
			c.Planned, c.question = planned.Strategy, planned.Question
		}
	}
	return c
}

// judge adds a diagnosis. Each of its points must lie on the chain that code built, or it falls back to the failure.
func (s *step) judge(c *correction, body string) {
	c.Diagnosed = true
	var diagnosis brain.Diagnosis
	if brain.DecodeObject(body, &diagnosis) != nil || diagnosis.Cause == "" && diagnosis.RootCause == "" {
		return
	}
	links := chain(s.State, c.task)
	point := func(name *string, fallback string) blackboard.Fact {
		fact, _ := s.fact(c.intent, *name)
		if slices.ContainsFunc(links, func(link blackboard.Fact) bool { return link.ID == fact.ID }) {
			return fact
		}
		*name = fallback
		return blackboard.Fact{}
	}
	diagnosis.Failure, diagnosis.Cause = c.task.Spec.Key, strings.ToLower(diagnosis.Cause)
	diagnosis.Reason, diagnosis.Question = clip(diagnosis.Reason, briefBytes), clip(diagnosis.Question, briefBytes)
	c.root = point(&diagnosis.RootCause, diagnosis.Failure)
	c.rollback = point(&diagnosis.Rollback, diagnosis.RootCause)
	point(&diagnosis.ReplanFrom, diagnosis.RootCause)
	c.Diagnosis, c.question = &diagnosis, cmp.Or(diagnosis.Question, c.question)
	switch {
	case c.root.ID == "":
	case c.root.Source == blackboard.SourceUser:
		c.Root = plan.AtUserFact
	case c.root.IntentID != c.intent.ID:
		c.Root = plan.AtEarlierTurn
	case c.root.Source == blackboard.SourceModel:
		c.Root = plan.AtModelFact
	default:
		c.Root = plan.AtEarlierStage
	}
	c.RolledBack = slices.ContainsFunc(document(c.intent).Decisions, func(d blackboard.Decision) bool {
		return d.Strategy == plan.Rollback && d.Diagnosis.RootCause == diagnosis.RootCause
	})
}

func (s *step) diagnoseEnded(intent *blackboard.Intent, piece *blackboard.Held) {
	if task := s.Task(piece.TaskID); task != nil && task.Status == handoff.Failed && !piece.End.HandedOver {
		c := s.assess(intent, task)
		s.judge(c, piece.Chunk.Body)
		s.correct(c)
	}
}

// correct carries out the strategy that code picks for a failed stage.
func (s *step) correct(c *correction) {
	intent, task := c.intent, c.task
	strategy, level := plan.Decide(c.Failure)
	spent := &topOf(s.State, intent).Spent
	if strategy == plan.Diagnose {
		spent.Calls++
		intent.Writer = s.startRun(blackboard.Run{Purpose: brain.Diagnose, IntentID: intent.ID, TaskID: task.ID, Origin: intent.Brief.Origin}).ID
		return
	}
	decision := blackboard.Decision{IntentID: intent.ID, TaskID: task.ID, Strategy: strategy, Level: level, Diagnosis: c.Diagnosis}
	s.record(blackboard.RecordCorrected, decision)
	parts := edit(intent)
	parts.Decisions = last(with(parts.Decisions, decision), maxPartItems)
	if strategy != plan.Replan && !c.Settlement {
		spent.Retries++
	}
	s.again = true
	switch strategy {
	case plan.Retry:
		s.reissue(intent, task)
	case plan.Switch:
		s.switchPath(c)
	case plan.Clarify:
		s.setTrust(c.root.ID, blackboard.Suspicious)
		s.ask(s.reissue(intent, task), &blackboard.Ask{Text: cmp.Or(c.question, fmt.Sprintf(s.words().howToGoOn, outcomeLine(task)))})
	case plan.Rollback:
		s.rollBack(c)
	case plan.Replan:
		s.replan(c, level)
	default:
		s.abort(intent, task)
	}
}

// reissue gives a stage a new task. Only code can have one that was completed done again without a model's "redo".
func (s *step) reissue(intent *blackboard.Intent, old *blackboard.Task) *blackboard.Task {
	return s.addTask(intent, s.anotherGo(intent, old), old, 0)
}

// anotherGo returns the spec for another go at a task's stage.
func (s *step) anotherGo(intent *blackboard.Intent, old *blackboard.Task) *blackboard.Spec {
	spec := *old.Spec
	spec.Stage, spec.Template = written(old), nil
	spec.Redo = spec.Redo || old.Status == handoff.Completed
	spec.Basis, _ = s.basis(intent, spec.Uses)
	return &spec
}

func (s *step) switchPath(c *correction) {
	killPath(c)
	spec := s.anotherGo(c.intent, c.task)
	spec.Goal, spec.Action, spec.Args = c.alternative.Goal, c.alternative.Action, c.alternative.Args
	if spec.Risk != handoff.RiskHigh {
		spec.Risk = c.alternative.Risk
	}
	spec.Digest = digestOf(spec.Stage)
	s.addTask(c.intent, spec, c.task, 0)
}

// rollBack runs the stage at fault again, and all that used its result. The rest of the plan is untouched.
func (s *step) rollBack(c *correction) {
	s.invalidate(c.root.ID)
	if c.rollback.Source == blackboard.SourceTask && c.rollback.IntentID == c.intent.ID && !stale(s.Task(c.rollback.ID)) {
		s.invalidate(c.rollback.ID)
	}
	c.intent.Version++
	for _, task := range s.graph(c.intent).inOrder() {
		if !stale(task) || task.Status.Revoked() {
			continue
		}
		spec := s.anotherGo(c.intent, task)
		if task.ID == c.root.ID {
			spec.ContextSummary = strings.TrimSpace(spec.ContextSummary + "\nAn earlier result of this stage proved wrong: " + c.Diagnosis.Reason)
		}
		s.addTask(c.intent, spec, task, 0)
	}
}

// replan asks for a revision. Below the global level, the stages that do not follow its start go on meanwhile.
func (s *step) replan(c *correction, level string) {
	intent, start := c.intent, ""
	if c.Try {
		s.releaseTries(intent)
	}
	var problems []string
	if d := c.Diagnosis; d != nil {
		if c.root.ID == "" && d.Cause == plan.BadPlan {
			killPath(c)
		} else if c.root.ID != "" && c.Root != plan.AtUserFact && (d.Cause == plan.WrongResult || c.Root != plan.AtEarlierStage) {
			s.invalidate(c.root.ID)
		}
		if level == plan.LevelStep || level == plan.LevelStage {
			start = d.ReplanFrom
			if level == plan.LevelStage && start == d.Failure && len(c.task.Spec.After) > 0 {
				start = c.task.Spec.After[0]
			}
		}
		problems = append(problems, fmt.Sprintf("The root cause lies in %q (%s): %q. Plan anew from %q.", d.RootCause, d.Cause, d.Reason, cmp.Or(start, "the start")))
	}
	topOf(s.State, intent).Spent.Revisions++
	s.beginRevision(intent, append(s.graph(intent).failures(), problems...), start)
}

func (s *step) abort(intent *blackboard.Intent, task *blackboard.Task) {
	if !intent.Cleanup {
		s.fail(intent, chat.ReasonStageFailed, s.words().failed)
		return
	}
	// One cancel that cannot be done must not keep the others back.
	task.Retired, intent.Broken = true, true
	for _, other := range s.graph(intent).tasks {
		setAfter(other, without(other.Spec.After, is(task.Spec.Key)))
	}
}

// failures tells a revision what went wrong.
func (g graph) failures() []string {
	var problems, outdated []string
	for _, task := range g.tasks {
		if task.Status == handoff.Failed {
			problems = append(problems, fmt.Sprintf("Stage %q failed: %q", task.Spec.Key, clip(task.Result.FeedbackText, lineBytes)))
		} else if stale(task) && !task.Status.Revoked() {
			outdated = append(outdated, task.Spec.Key)
		}
	}
	if len(outdated) > 0 {
		problems = append(problems, fmt.Sprintf("The results of %q no longer hold. Keep such a stage to run it again, or change it, or leave it out.", outdated))
	}
	return problems
}
