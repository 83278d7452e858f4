package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// keepStages takes a <keep> tag, in which models also write lists and quotes.
func (s *step) keepStages(intent *blackboard.Intent, body string) {
	keys := []string{body}
	if s.plan(intent).byKey[body] == nil {
		keys = strings.FieldsFunc(body, func(r rune) bool { return strings.ContainsRune(",，、\n\"'`[]", r) })
	}
	for _, key := range keys {
		if key = strings.TrimSpace(key); key != "" && intent.Writer != "" {
			s.keepStage(intent, key)
		}
	}
}

func (s *step) keepStage(intent *blackboard.Intent, key string) {
	draft, plan := &intent.Draft, s.plan(intent)
	task := plan.byKey[key]
	draft.Wrote = true
	switch {
	case !draft.Revising && (task == nil || plan.gapFor(key) == nil):
		return
	case task == nil:
		s.refuse(intent, blackboard.Gap{Key: key, Reason: fmt.Sprintf("<keep> names %q, but no stage has that key", clip(key, briefBytes))})
		return
	}
	// A kept stage still follows what it followed, and a stage that the revision has put before it.
	after := task.Spec.After
	if previous := draft.Previous; draft.Revising && task.Spec.Chained && previous != "" && !plan.reaches([]string{previous}, key) {
		after = with(after, previous)
	}
	if task.Status != handoff.Failed {
		s.keep(intent, task, after)
		return
	}
	retry, previous := *task.Spec, draft.Previous
	retry.After, retry.ParentID = slices.Compact(slices.Sorted(slices.Values(after))), ""
	s.issue(intent, &retry, task, plan.gapFor(key))
	s.Tasks[len(s.Tasks)-1].KeptAfter = previous
}

// keep confirms a task for the running revision. Its order can change only while nobody works on it.
func (s *step) keep(intent *blackboard.Intent, task *blackboard.Task, after []string) {
	if !task.Status.Final() {
		intent.Draft.Work++
		if !s.started(task) {
			setAfter(task, after)
		}
	}
	task.Unconfirmed, task.KeptAfter = false, intent.Draft.Previous
	s.place(intent, task.Spec.Key, s.plan(intent).gapFor(task.Spec.Key))
}

// started reports whether an agent may be at work on the task.
func (s *step) started(task *blackboard.Task) bool {
	return task.Leased() || task.Manual || task.Announced && s.pushes()
}

// dropUnconfirmed supersedes what a finished revision did not keep. A stage that followed a dropped one now follows
// what that one followed, and whatever the revision wrote before it: that is most likely the replacement.
func (s *step) dropUnconfirmed(intent *blackboard.Intent) {
	plan := s.plan(intent)
	for _, dropped := range plan.tasks {
		key := dropped.Spec.Key
		if !dropped.Unconfirmed || plan.gap(key) >= 0 {
			continue
		}
		dropped.Retired = true
		s.revoke(dropped, handoff.Superseded, "")
		for _, task := range plan.tasks {
			if task.Retired || !slices.Contains(task.Spec.After, key) {
				continue
			}
			after := with(without(task.Spec.After, is(key)), dropped.Spec.After...)
			if previous := task.KeptAfter; previous != "" && !plan.reaches([]string{previous}, task.Spec.Key) {
				after = with(after, previous)
			}
			setAfter(task, after)
		}
	}
}
