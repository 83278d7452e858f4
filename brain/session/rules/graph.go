package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// graph holds an intent's present stages. Edges are keys, so a stage that is replaced keeps its followers.
type graph struct {
	intent *blackboard.Intent
	tasks  []*blackboard.Task
	byKey  map[string]*blackboard.Task
}

func graphOf(state *blackboard.State, intent *blackboard.Intent) graph {
	g := graph{intent: intent, tasks: make([]*blackboard.Task, 0, min(intent.Stages, len(state.Tasks)))}
	for _, task := range state.Tasks {
		if !task.Retired && task.Spec.IntentID == intent.ID {
			g.tasks = append(g.tasks, task)
		}
	}
	g.byKey = make(map[string]*blackboard.Task, len(g.tasks))
	for _, task := range g.tasks {
		g.byKey[task.Spec.Key] = task
	}
	return g
}

func (s *step) graph(intent *blackboard.Intent) graph { return graphOf(s.State, intent) }

func (g graph) gap(key string) int {
	return slices.IndexFunc(g.intent.Draft.Gaps, func(gap blackboard.Gap) bool { return gap.Key == key })
}

// follows returns the tasks that a task follows, and false if one of them is refused or not yet written.
func (g graph) follows(task *blackboard.Task) ([]*blackboard.Task, bool) {
	earlier := make([]*blackboard.Task, 0, len(task.Spec.After))
	for _, key := range task.Spec.After {
		if g.byKey[key] == nil || g.gap(key) >= 0 {
			return nil, false
		}
		earlier = append(earlier, g.byKey[key])
	}
	return earlier, true
}

func (g graph) ready(task *blackboard.Task) bool {
	earlier, known := g.follows(task)
	return known && !slices.ContainsFunc(earlier, func(other *blackboard.Task) bool {
		return other.Status != handoff.Completed || stale(other) || other.Unconfirmed || g.waitsForConfirm(task, other)
	})
}

// reaches reports whether key is among after, or among all that those stages follow.
func (g graph) reaches(after []string, key string) bool {
	seen := map[string]bool{}
	for pending := slices.Clone(after); len(pending) > 0; {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if next == key {
			return true
		}
		if task := g.byKey[next]; task != nil && !seen[next] {
			seen[next] = true
			pending = append(pending, task.Spec.After...)
		}
	}
	return false
}

func (g graph) count(status handoff.Status) int {
	count := 0
	for _, task := range g.tasks {
		if task.Status == status {
			count++
		}
	}
	return count
}

func unfinished(task *blackboard.Task) bool {
	return !task.Status.Final() && task.Status != handoff.Failed
}

// canMove reports whether any stage can still be done, or kept by a later revision.
func (g graph) canMove() bool {
	return slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool {
		return unfinished(task) && (task.Unconfirmed || g.ready(task))
	})
}

// problems tells the model what stands between the draft and a closed plan.
func (g graph) problems() []string {
	var problems []string
	for _, gap := range g.intent.Draft.Gaps {
		problems = append(problems, fmt.Sprintf(`Stage %q was refused: %s. Write it again with "key":%[1]q.`, gap.Key, strings.TrimRight(gap.Reason, ".")))
	}
	for _, task := range g.tasks {
		for _, key := range task.Spec.After {
			if unfinished(task) && g.byKey[key] == nil && g.gap(key) < 0 {
				problems = append(problems, fmt.Sprintf("Stage %q follows %q, which no stage has as its key. Write that stage, or write %[1]q again with the right \"after\".", task.Spec.Key, key))
			}
		}
	}
	return problems
}

// abandoned reports whether a revision has let a failed stage go and put nothing in its place.
func (g graph) abandoned() bool {
	draft := g.intent.Draft
	return draft.Revising && draft.Work == 0 && len(draft.Problems) > 0 &&
		!slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool { return unfinished(task) && !task.Unconfirmed }) &&
		slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool { return task.Unconfirmed && task.Status == handoff.Failed })
}

// summaryVoice says how the plan's summary is spoken; an empty kind means not at all.
func (g graph) summaryVoice() (chat.Kind, chat.Payload) {
	switch draft := g.intent.Draft; {
	case draft.Summarized || len(g.problems()) > 0:
		return "", chat.Payload{}
	case g.abandoned():
		return chat.Blocker, chat.Payload{Reason: chat.ReasonStageFailed, Outcome: chat.Failed}
	case draft.Work == 0 && !slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool { return !task.Unconfirmed }):
		return chat.Final, chat.Payload{Outcome: chat.Answered}
	}
	return chat.Final, chat.Payload{Outcome: chat.Planned}
}

func (g graph) inOrder() []*blackboard.Task {
	return slices.SortedFunc(slices.Values(g.tasks), func(a, b *blackboard.Task) int { return cmp.Compare(a.Spec.Index, b.Spec.Index) })
}

// list writes the stages as a Markdown list, with their results.
func (g graph) list() string {
	var text strings.Builder
	for _, task := range g.inOrder() {
		text.WriteString("\n- " + outcomeLine(task))
	}
	return text.String()
}

func outcomeLine(task *blackboard.Task) string {
	line := goalOf(task, briefBytes)
	if task.Spec.When != "" && task.Status == handoff.Draft {
		line = "(?) " + line // Its condition is not decided yet.
	}
	if task.Result != nil && task.Result.FeedbackText != "" {
		line += " — " + clip(task.Result.FeedbackText, briefBytes)
	}
	return line
}
