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

// plan is the graph of an intent's present stages. Edges are keys, so a stage that is replaced keeps its followers.
type plan struct {
	intent *blackboard.Intent
	tasks  []*blackboard.Task
	byKey  map[string]*blackboard.Task
}

func planOf(state *blackboard.State, intent *blackboard.Intent) plan {
	p := plan{intent: intent, byKey: map[string]*blackboard.Task{}}
	for _, task := range state.Tasks {
		if !task.Retired && task.Spec.IntentID == intent.ID {
			p.tasks = append(p.tasks, task)
			p.byKey[task.Spec.Key] = task
		}
	}
	return p
}

func (s *step) plan(intent *blackboard.Intent) plan { return planOf(s.State, intent) }

func (p plan) gap(key string) int {
	return slices.IndexFunc(p.intent.Draft.Gaps, func(gap blackboard.Gap) bool { return gap.Key == key })
}

// follows returns the tasks that a task follows, and false if one of them is refused or not yet written.
func (p plan) follows(task *blackboard.Task) ([]*blackboard.Task, bool) {
	earlier := make([]*blackboard.Task, 0, len(task.Spec.After))
	for _, key := range task.Spec.After {
		if p.byKey[key] == nil || p.gap(key) >= 0 {
			return nil, false
		}
		earlier = append(earlier, p.byKey[key])
	}
	return earlier, true
}

func (p plan) ready(task *blackboard.Task) bool {
	earlier, known := p.follows(task)
	return known && !slices.ContainsFunc(earlier, func(other *blackboard.Task) bool { return other.Status != handoff.Completed })
}

// reaches reports whether key is among after, or among all that those stages follow.
func (p plan) reaches(after []string, key string) bool {
	seen := map[string]bool{}
	for pending := slices.Clone(after); len(pending) > 0; {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if next == key {
			return true
		}
		if task := p.byKey[next]; task != nil && !seen[next] {
			seen[next] = true
			pending = append(pending, task.Spec.After...)
		}
	}
	return false
}

func (p plan) count(status handoff.Status) int {
	count := 0
	for _, task := range p.tasks {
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
func (p plan) canMove() bool {
	return slices.ContainsFunc(p.tasks, func(task *blackboard.Task) bool {
		return unfinished(task) && (task.Unconfirmed || p.ready(task))
	})
}

// problems tells the model what stands between the draft and a closed plan.
func (p plan) problems() []string {
	var problems []string
	for _, gap := range p.intent.Draft.Gaps {
		problems = append(problems, fmt.Sprintf("Stage %q was refused: %s. Write it again with that key.", gap.Key, strings.TrimRight(gap.Reason, ".")))
	}
	for _, task := range p.tasks {
		for _, key := range task.Spec.After {
			if unfinished(task) && p.byKey[key] == nil && p.gap(key) < 0 {
				problems = append(problems, fmt.Sprintf("Stage %q follows %q, which no stage has as its key. Write that stage, or write %[1]q again with the right \"after\".", task.Spec.Key, key))
			}
		}
	}
	return problems
}

// abandoned reports whether a revision has let a failed stage go and put nothing in its place.
func (p plan) abandoned() bool {
	draft := p.intent.Draft
	return draft.Revising && draft.Work == 0 && len(draft.Problems) > 0 &&
		slices.ContainsFunc(p.tasks, func(task *blackboard.Task) bool { return task.Unconfirmed && task.Status == handoff.Failed })
}

// summaryVoice says how the plan's summary is spoken; an empty kind means not at all.
func (p plan) summaryVoice() (chat.Kind, chat.Payload) {
	switch draft := p.intent.Draft; {
	case draft.Summarized || len(p.problems()) > 0:
		return "", chat.Payload{}
	case p.abandoned():
		return chat.Blocker, chat.Payload{Reason: chat.ReasonStageFailed, Outcome: chat.Failed}
	case draft.Work == 0 && p.count(handoff.Completed) == 0:
		return chat.Final, chat.Payload{Outcome: chat.Answered}
	}
	return chat.Final, chat.Payload{Outcome: chat.Planned}
}

func (p plan) inOrder() []*blackboard.Task {
	return slices.SortedFunc(slices.Values(p.tasks), func(a, b *blackboard.Task) int { return cmp.Compare(a.Spec.Index, b.Spec.Index) })
}

// list writes the stages as a Markdown list, with their results.
func (p plan) list() string {
	var text strings.Builder
	for _, task := range p.inOrder() {
		text.WriteString("\n- " + outcomeLine(task))
	}
	return text.String()
}

func outcomeLine(task *blackboard.Task) string {
	line := clip(task.Spec.Goal, briefBytes)
	if task.Result != nil && task.Result.FeedbackText != "" {
		line += " — " + clip(task.Result.FeedbackText, briefBytes)
	}
	return line
}
