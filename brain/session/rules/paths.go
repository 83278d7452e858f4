package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// pathOf identifies a way of doing a stage, whatever its key and notes.
func pathOf(stage brain.Stage) string {
	if stage.Action != "" {
		return digest(stage.Action, string(stage.Args))
	}
	return digest(strings.ToLower(strings.Join(strings.Fields(stage.Goal), " ")))
}

// written returns a task's stage as the model wrote it, before its bindings were filled.
func written(task *blackboard.Task) brain.Stage {
	stage := task.Spec.Stage
	if task.Spec.Template != nil {
		stage.Args = task.Spec.Template
	}
	return stage
}

func killPath(c *correction) {
	parts := edit(c.intent)
	parts.FailedPaths = slices.Clone(parts.FailedPaths)
	for i := range parts.FailedPaths {
		parts.FailedPaths[i].Dead = parts.FailedPaths[i].Dead || parts.FailedPaths[i].TaskID == c.task.ID
	}
}

// retread looks a stage up among the paths that have failed. It returns a reason to refuse it, or a question for
// the user if the plan is going back and forth.
func (s *step) retread(intent *blackboard.Intent, stage brain.Stage) (refusal, question string) {
	failed, path := document(intent).FailedPaths, pathOf(stage)
	at := slices.IndexFunc(failed, func(other blackboard.FailedPath) bool { return other.Digest == path })
	if at < 0 {
		return "", ""
	}
	latest := failed[len(failed)-1]
	if between := s.Task(latest.TaskID); latest.Digest != path && between != nil && (latest.Key == stage.Key || between.Unconfirmed) && !s.succeeded(intent, path) {
		return "", fmt.Sprintf(s.words().backAndForth, failed[at].Goal, latest.Goal)
	}
	if slices.ContainsFunc(failed, func(other blackboard.FailedPath) bool { return other.Digest == path && other.Dead }) {
		return "this way has failed already; find another, or leave the stage out", ""
	}
	return "", ""
}

func (s *step) succeeded(intent *blackboard.Intent, path string) bool {
	return slices.ContainsFunc(s.Tasks, func(task *blackboard.Task) bool {
		return task.Spec.IntentID == intent.ID && task.Status == handoff.Completed && pathOf(written(task)) == path
	})
}
