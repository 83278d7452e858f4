package rules

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/plan"
)

func (s *step) takeStage(intent *blackboard.Intent, piece *blackboard.Held) {
	intent.Draft.Wrote = true
	source := handoff.DeepBrain
	if piece.Purpose == brain.Think {
		source = handoff.FastBrain
	}
	stage, err := brain.ParseStage(piece.Chunk.Body)
	if err != nil {
		s.refuse(intent, blackboard.Gap{Key: stage.Key, Reason: err.Error()})
		return
	}
	s.propose(intent, stage, source)
}

// gate returns the spec of a stage that may be issued.
func (s *step) gate(intent *blackboard.Intent, stage brain.Stage) (*blackboard.Spec, error) {
	stage, err := s.gates().Pass(stage)
	if err != nil {
		return nil, err
	}
	if stage.Expand && intent.Depth >= maxDepth {
		return nil, errors.New("stages this deep cannot be expanded; write its steps")
	}
	return &blackboard.Spec{Stage: stage, Chained: stage.After == nil, Digest: digestOf(stage)}, nil
}

// propose decides what a well-formed stage is: the same as one issued, a change to it, or new.
func (s *step) propose(intent *blackboard.Intent, stage brain.Stage, source handoff.Source) {
	draft, g := &intent.Draft, s.graph(intent)
	spec, err := s.gate(intent, stage)
	if err != nil {
		s.refuse(intent, blackboard.Gap{Key: stage.Key, Reason: err.Error()})
		return
	}
	if stage.Key == "" {
		stage.Key = deriveKey(stage.Goal, draft.Seen)
	}
	spec.Key, spec.Source = stage.Key, source
	if spec.Risk != handoff.RiskHigh && s.wasRisky(intent, stage) {
		spec.Risk = handoff.RiskHigh
		spec.Digest = digestOf(spec.Stage)
	}
	old := g.byKey[stage.Key]
	if old != nil && old.Spec.Settles != "" {
		return // A confirm is code's to issue.
	}
	if slices.Contains(draft.Seen, stage.Key) && g.gap(stage.Key) < 0 {
		if old == nil || old.Spec.Digest != spec.Digest {
			s.refuse(intent, blackboard.Gap{Reason: fmt.Sprintf("two stages have the key %q; this one was %q", stage.Key, clip(stage.Goal, briefBytes))})
		}
		return
	}
	gap := g.gapFor(stage.Key)
	if spec.Chained {
		spec.After = nonEmpty(draft.Previous)
		if gap != nil {
			spec.After = nonEmpty(gap.Previous)
		}
	}
	spec.After = withBound(spec.After, stage.Args)
	twin := s.twin(intent, stage)

	// Outside a revision, only a stage that was refused or that follows an unknown key can still change.
	if issued := firstTask(old, twin); issued != nil && !draft.Revising && g.gap(stage.Key) < 0 {
		if _, known := g.follows(issued); known || issued.Announced || spec.Chained {
			draft.Seen = with(draft.Seen, stage.Key)
			s.renameKey(g, stage.Key, issued.Spec.Key)
			return
		}
	}

	// The continuation of a revision writes the plan from its start, but what the revision has settled stands.
	if issued := firstTask(old, twin); issued != nil && draft.Revising && g.gap(stage.Key) < 0 && settledByRevision(intent, issued) {
		s.renameKey(g, stage.Key, issued.Spec.Key)
		s.place(intent, issued.Spec.Key, nil)
		return
	}

	same := old != nil && old.Spec.Digest == spec.Digest && !stale(old)
	done := old != nil && old.Status == handoff.Completed
	switch {
	case g.reaches(spec.After, stage.Key) && !draft.Revising || slices.Contains(spec.After, stage.Key):
		s.refuse(intent, blackboard.Gap{Key: stage.Key, Reason: "it follows itself through \"after\""})
	case same && done && (!stage.Redo || old.Spec.Redo), same && unfinished(old):
		s.keep(intent, old, spec.After)
	case done && !stage.Redo && !stale(old) && !openTry(old):
		s.refuse(intent, blackboard.Gap{Key: stage.Key, Reason: "a completed stage has this key; <keep> it, or add \"redo\": true to do it again"})
	case twin != nil && twin.Status == handoff.Completed && !stage.Redo:
		s.refuse(intent, blackboard.Gap{
			Key: stage.Key, Twin: twin.Spec.Key,
			Reason: fmt.Sprintf("the completed stage %q had the same action and args; <keep> that one, or add \"redo\": true", twin.Spec.Key),
		})
	default:
		if twin != nil && !twin.Unconfirmed {
			twin = nil
		}
		spec.Redo = spec.Redo || done
		s.issue(intent, spec, firstTask(old, twin), gap)
	}
}

// wasRisky reports whether the request has had this stage as a high-risk one. Writing it again without its risk must not
// get it past the user.
func (s *step) wasRisky(intent *blackboard.Intent, stage brain.Stage) bool {
	return slices.ContainsFunc(s.Tasks, func(task *blackboard.Task) bool {
		spec := task.Spec
		return spec.Risk == handoff.RiskHigh && spec.RootID == intent.RootID &&
			(spec.IntentID == intent.ID && spec.Key == stage.Key && spec.Action == stage.Action || pathOf(written(task)) == pathOf(stage))
	})
}

// withBound makes a stage follow each stage whose result its args bind.
func withBound(named []string, args []byte) (after []string) {
	for _, key := range slices.Concat(named, plan.BoundStages(args)) {
		if !slices.Contains(after, key) {
			after = with(after, key)
		}
	}
	return after
}

func firstTask(a, b *blackboard.Task) *blackboard.Task {
	if a != nil {
		return a
	}
	return b
}

// twin returns a task from an earlier run that has the stage's action and args under another key, a completed one
// first. Within one run a model may well want the same action twice.
func (s *step) twin(intent *blackboard.Intent, stage brain.Stage) *blackboard.Task {
	var twin *blackboard.Task
	for _, task := range s.Tasks {
		spec := task.Spec
		if stage.Action == "" || spec.IntentID != intent.ID || !sameCall(written(task), stage) && !sameCall(spec.Stage, stage) ||
			task.Status.Revoked() || stale(task) || task.Settled == handoff.PhaseCancel {
			continue
		}
		sameRun := spec.Version == intent.Version && slices.Contains(intent.Draft.Seen, spec.Key)
		switch {
		case sameRun || spec.Key == stage.Key && !task.Retired:
		case task.Status == handoff.Completed:
			return task
		default:
			twin = task
		}
	}
	return twin
}

func sameCall(a, b brain.Stage) bool { return a.Action == b.Action && bytes.Equal(a.Args, b.Args) }

// digestOf covers what an agent would do differently, and leaves out order, labels and priority.
func digestOf(stage brain.Stage) string {
	return digest(stage.Goal, stage.Action, string(stage.Args), stage.ContextSummary, string(stage.Checkpoint),
		strings.Join(stage.Constraints, "\x01"), strings.Join(stage.CompletionCriteria, "\x01"),
		string(encode([]any{stage.Risk == handoff.RiskHigh, stage.Expand, stage.Confirm, stage.Cancel})))
}

// deriveKey makes a key that a later run will derive again from the same goal.
func deriveKey(goal string, seen []string) string {
	const longest = 40
	words := strings.FieldsFunc(strings.ToLower(goal), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	base := strings.Join(words, "-")
	if base == "" || len(base) > longest {
		base = strings.TrimSuffix(clip(base, longest-8), "…") + "-" + digest(goal)[:6]
	}
	key := base
	for n := 2; slices.Contains(seen, key); n++ {
		key = base + "-" + strconv.Itoa(n)
	}
	return key
}

func nonEmpty(key string) []string {
	if key == "" {
		return nil
	}
	return []string{key}
}

// issue gives a model's stage a task. It takes the place of old, if there is one, and fills gap, if there is one.
func (s *step) issue(intent *blackboard.Intent, spec *blackboard.Spec, old *blackboard.Task, gap *blackboard.Gap) {
	refusal, question := s.retread(intent, spec.Stage)
	var err error
	if spec.Basis, err = s.basis(intent, spec.Uses); err != nil {
		refusal = err.Error()
	}
	if refusal != "" {
		s.refuse(intent, blackboard.Gap{Key: spec.Key, Reason: refusal})
		return
	}
	if !s.fitsGap(intent, spec) {
		return
	}
	index := 0
	if gap != nil {
		index = gap.Index
	} else if old == nil && !s.roomForStage(s.graph(intent)) {
		return
	}
	task := s.addTask(intent, spec, old, index)
	task.KeptAfter = intent.Draft.Previous
	intent.Draft.Work++
	s.place(intent, spec.Key, gap)
	if question != "" {
		s.ask(task, &blackboard.Ask{Text: question})
	}
}

// addTask makes a draft of a spec that has passed the gates. An index of 0 takes the intent's next.
func (s *step) addTask(intent *blackboard.Intent, spec *blackboard.Spec, old *blackboard.Task, index int) *blackboard.Task {
	if spec.Index = index; index == 0 {
		intent.Stages++
		spec.Index = intent.Stages
	}
	s.Counters.Tasks++
	spec.IntentID, spec.RootID, spec.Origin, spec.Version = intent.ID, intent.RootID, intent.Brief.Origin, intent.Version
	spec.HandoffID, spec.ParentID, spec.CreatedAt = s.newID("handoff", s.Counters.Tasks), "", s.now
	spec.Unbound, spec.Validators = !intent.Cleanup && len(plan.BoundStages(spec.Args)) > 0, nil
	if spec.Unbound {
		spec.After = withBound(spec.After, spec.Args)
	}
	if action := s.Setup.Catalogue.Action(spec.Action); action != nil {
		spec.Validators = action.Validators
	}
	task := &blackboard.Task{ID: s.newID("task", s.Counters.Tasks), Spec: spec, Status: handoff.Draft}
	if old != nil {
		if old.Reply != nil && old.Reply.Answer != "" && old.Spec.Digest == spec.Digest {
			task.Reply = &blackboard.Reply{Question: old.Reply.Question, Answer: old.Reply.Answer} // An approval is for one go; an answer stands.
		}
		old.Retired, old.Unconfirmed = true, false
		s.revoke(old, handoff.Superseded, task.ID)
		s.outdateBindings(intent, old)
		if old.Spec.Key != spec.Key {
			s.renameKey(s.graph(intent), old.Spec.Key, spec.Key)
		}
	}
	s.Tasks = append(s.Tasks, task)
	return task
}

// respec returns a copy of a task's spec to change, which the task then has.
func respec(task *blackboard.Task) *blackboard.Spec {
	spec := *task.Spec
	task.Spec = &spec
	return &spec
}

func (s *step) roomForStage(g graph) bool {
	limit, size := s.Setup.Settings.Stages, len(g.intent.Draft.Gaps)
	for _, task := range g.tasks {
		if !task.Unconfirmed {
			size++
		}
	}
	if size >= limit {
		s.giveUp(g.intent, chat.Payload{Reason: chat.ReasonLimit}, fmt.Sprintf(s.words().tooManyStages, limit))
	}
	return size < limit
}
