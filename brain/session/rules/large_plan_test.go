package rules_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/plan"
)

// BenchmarkLargePlan works on a chain of 1,000 stages, each with an action whose args have a schema.
func BenchmarkLargePlan(b *testing.B) {
	const size = 1000
	catalogue := blackboard.Catalogue{Closed: true, Actions: []handoff.Action{
		{Name: "move", Args: json.RawMessage(`{"type":"object","required":["box"],"properties":{"box":{"type":"integer"}}}`)},
	}}
	body := func(n int) string {
		return fmt.Sprintf(`{"key":"s%d","goal":"Move box %[1]d","action":"move","args":{"box":%[1]d}}`, n)
	}
	step := func(state *blackboard.State, in rules.Input) *blackboard.State {
		in.At, in.Node = 1, "node"
		result, err := rules.Step("large", state, &in, nil)
		if err != nil {
			b.Fatal(err)
		}
		return result.State
	}
	write := func(state *blackboard.State, tag, text string) rules.Input {
		return rules.Input{Output: &rules.Output{RunID: state.Runs[len(state.Runs)-1].ID, Chunks: []blackboard.Chunk{{Tag: tag, Body: text}}}}
	}
	window := func(event blackboard.Event) rules.Input {
		return rules.Input{Window: &blackboard.Window{Events: []blackboard.Event{event}}}
	}

	state := step(&blackboard.State{}, rules.Input{
		Settings: &blackboard.Settings{Dispatch: handoff.ModeClaim, LiveIntents: 1, Stages: size}, Catalogue: &catalogue,
	})
	state = step(state, window(blackboard.Say("Move the boxes")))
	state = step(state, write(state, "intent", `{"relation":"new"}`))
	for n := 1; n < size; n++ {
		state = step(state, write(state, "stage_task", body(n)))
	}
	beforeLast, lastStage := state, write(state, "stage_task", body(size))
	state = step(state, lastStage)
	for _, task := range state.Tasks[:size-1] {
		done := blackboard.Feedback{TaskID: task.ID, Outcome: handoff.OutcomeSuccess}
		state = step(state, window(blackboard.NewEvent(blackboard.TaskFeedback, done)))
	}
	state = step(state, window(blackboard.Say("No, the first box was the wrong one")))
	correction := write(state, "intent", `{"relation":"amend","invalidates":["s1"]}`)
	if last := step(state, correction).Tasks[size-1]; last.Trust != blackboard.Dirty {
		b.Fatalf("the last stage is %q", last.Trust)
	}

	b.Run("gates on every stage and one cascade", func(b *testing.B) {
		stages := make([]brain.Stage, size)
		for i, task := range state.Tasks {
			stages[i] = task.Spec.Stage
		}
		for b.Loop() {
			for _, stage := range stages {
				if _, err := (plan.Gates{Catalogue: catalogue}).Pass(stage); err != nil {
					b.Fatal(err)
				}
			}
			step(state, correction)
		}
	})
	b.Run("step of the last stage", func(b *testing.B) {
		for b.Loop() {
			step(beforeLast, lastStage)
		}
	})
	b.Run("step of the cascade", func(b *testing.B) {
		for b.Loop() {
			step(state, correction)
		}
	})
}
