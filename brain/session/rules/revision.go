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
	if s.graph(intent).byKey[body] == nil {
		keys = strings.FieldsFunc(body, func(r rune) bool { return strings.ContainsRune(",，、\n\"'`[]", r) })
	}
	for _, key := range keys {
		if key = strings.TrimSpace(key); key != "" && intent.Writer != "" {
			s.keepStage(intent, key)
		}
	}
}

func (s *step) keepStage(intent *blackboard.Intent, key string) {
	draft, g := &intent.Draft, s.graph(intent)
	task := g.byKey[key]
	draft.Wrote = true
	switch {
	case !draft.Revising && (task == nil || g.gapFor(key) == nil), task != nil && task.Spec.Settles != "":
		return
	case task == nil:
		s.refuse(intent, blackboard.Gap{Key: key, Reason: fmt.Sprintf("<keep> names %q, but no stage has that key", clip(key, briefBytes))})
		return
	}
	// A kept stage still follows what it followed, and a stage that the revision has put before it.
	after := task.Spec.After
	if previous := draft.Previous; draft.Revising && task.Spec.Chained && previous != "" && !g.reaches([]string{previous}, key) {
		after = with(after, previous)
	}
	if task.Status != handoff.Failed && !stale(task) {
		s.keep(intent, task, after)
		return
	}
	retry := s.anotherGo(intent, task)
	retry.After = slices.Compact(slices.Sorted(slices.Values(after)))
	s.issue(intent, retry, task, g.gapFor(key))
}

// keep confirms a task for the running revision. Its order can change only while nobody works on it.
func (s *step) keep(intent *blackboard.Intent, task *blackboard.Task, after []string) {
	if !task.Status.Final() || openTry(task) {
		intent.Draft.Work++
		if !s.started(task) {
			setAfter(task, after)
		}
	}
	task.Unconfirmed, task.KeptAfter = false, intent.Draft.Previous
	s.place(intent, task.Spec.Key, s.graph(intent).gapFor(task.Spec.Key))
}

// settledByRevision reports whether an earlier run of the present revision issued or kept the task.
func settledByRevision(intent *blackboard.Intent, task *blackboard.Task) bool {
	return !stale(task) && !task.Retired && !slices.Contains(intent.Draft.Seen, task.Spec.Key) &&
		(unfinished(task) && !task.Unconfirmed || task.Status == handoff.Completed && task.Spec.Version == intent.Version)
}

// started reports whether an agent may be at work on the task.
func (s *step) started(task *blackboard.Task) bool {
	return task.Leased() || task.Manual || task.Checking || task.ChildID != "" || task.Status == handoff.Completed || task.Announced && s.pushes()
}

// dropUnconfirmed supersedes what a finished revision did not keep. A stage that followed a dropped one now follows
// what that one followed, and whatever the revision wrote before it: that is most likely the replacement.
func (s *step) dropUnconfirmed(intent *blackboard.Intent) {
	g := s.graph(intent)
	for _, dropped := range g.tasks {
		key := dropped.Spec.Key
		if !dropped.Unconfirmed || g.gap(key) >= 0 {
			continue
		}
		dropped.Retired, dropped.Unconfirmed = true, false
		s.revoke(dropped, handoff.Superseded, "")
		for _, task := range g.tasks {
			if task.Retired || !slices.Contains(task.Spec.After, key) {
				continue
			}
			after := with(without(task.Spec.After, is(key)), dropped.Spec.After...)
			if previous := task.KeptAfter; previous != "" && !g.reaches([]string{previous}, task.Spec.Key) {
				after = with(after, previous)
			}
			setAfter(task, after)
		}
	}
}
