package rules

import (
	"slices"

	"github.com/taskagent/task-agent/blackboard"
)

// place notes that the present run has written key, at the end of the draft or in a gap.
func (s *step) place(intent *blackboard.Intent, key string, gap *blackboard.Gap) {
	draft := &intent.Draft
	draft.Seen, draft.Wrote = with(draft.Seen, key), true
	if gap == nil || draft.Revising {
		draft.Previous = key
	}
	if gap != nil {
		draft.Gaps = without(draft.Gaps, func(other blackboard.Gap) bool { return other.Key == gap.Key })
		s.renameKey(s.graph(intent), gap.Key, key)
	}
	s.untangle(s.graph(intent), key)
}

// renameKey makes all that follows one key follow another.
func (s *step) renameKey(g graph, from, to string) {
	if from == to {
		return
	}
	draft := &g.intent.Draft
	if draft.Previous == from {
		draft.Previous = to
	}
	draft.Gaps = slices.Clone(draft.Gaps)
	for i := range draft.Gaps {
		if draft.Gaps[i].Previous == from {
			draft.Gaps[i].Previous = to
		}
	}
	for _, task := range g.tasks {
		if slices.Contains(task.Spec.After, from) {
			setAfter(task, with(without(task.Spec.After, is(from)), to))
		}
	}
}

// untangle breaks any cycle through key. A revision may turn an order around, and its latest word counts.
func (s *step) untangle(g graph, key string) {
	task := g.byKey[key]
	if task == nil || !g.reaches(task.Spec.After, key) {
		return
	}
	for _, other := range g.tasks {
		if slices.Contains(other.Spec.After, key) && g.reaches(task.Spec.After, other.Spec.Key) {
			setAfter(other, without(other.Spec.After, is(key)))
		}
	}
}

func is(key string) func(string) bool { return func(other string) bool { return other == key } }

func setAfter(task *blackboard.Task, after []string) {
	after = slices.Compact(slices.Sorted(slices.Values(without(after, is(task.Spec.Key)))))
	if !slices.Equal(after, task.Spec.After) {
		respec(task).After = after
	}
}
