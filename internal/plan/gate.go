// Package plan holds the pure functions that check and correct plans: the gates before a handoff, citations,
// checkpoints, the spread of distrust, and the choice of what to do about a failure.
package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/validate"
)

// Gates are what a stage is checked against.
type Gates struct {
	Catalogue blackboard.Catalogue
	Scopes    []string
	// Params are a playbook's, which bindings see beside the results of stages.
	Params json.RawMessage
}

// Pass checks a stage's shape, action, checkpoint and settlements. It returns the stage with the risk that applies.
// Its errors are worded for the model. Args that have bindings are checked by Bind, once they have values.
func (g Gates) Pass(stage brain.Stage) (brain.Stage, error) {
	step, err := g.PassStep(brain.Step{Goal: stage.Goal, Action: stage.Action, Args: stage.Args, Risk: stage.Risk})
	if err = cmp.Or(blackboard.CheckName("key", stage.Key, false), err); err != nil {
		return stage, err
	}
	stage.Risk = step.Risk
	if _, err := ReadCheckpoint(stage.Checkpoint); err != nil {
		return stage, err
	}
	switch {
	case stage.Expand && (stage.Action != "" || stage.Confirm != nil):
		return stage, errors.New(`a stage with "expand" has no "action" or "confirm" of its own`)
	case (stage.Confirm == nil) != (stage.Cancel == nil):
		return stage, errors.New(`a try needs both "confirm" and "cancel"`)
	case stage.Confirm == nil:
		return stage, nil
	}
	confirm, err := g.PassStep(*stage.Confirm)
	if err != nil {
		return stage, fmt.Errorf("in its confirm, %w", err)
	}
	cancel, err := g.PassStep(*stage.Cancel)
	if err != nil {
		return stage, fmt.Errorf("in its cancel, %w", err)
	}
	stage.Confirm, stage.Cancel = &confirm, &cancel
	return stage, nil
}

// PassStep is Pass for a step. A model can raise its risk above the catalogue's, never lower it.
func (g Gates) PassStep(step brain.Step) (brain.Step, error) {
	if err := cmp.Or(blackboard.CheckText("goal", step.Goal, true), blackboard.CheckName("action", step.Action, false)); err != nil {
		return step, err
	}
	if step.Risk != "" && step.Risk != handoff.RiskLow {
		step.Risk = handoff.RiskHigh
	}
	if step.Action == "" || !g.Catalogue.Closed {
		return step, nil
	}
	action := g.Catalogue.Action(step.Action)
	if action == nil {
		return step, fmt.Errorf("the action %q is not in the catalogue; use one that is, or none", step.Action)
	}
	if err := g.CheckScopes(step.Action); err != nil {
		return step, err
	}
	if action.Risk == handoff.RiskHigh || action.SideEffects && action.Risk == "" {
		step.Risk = handoff.RiskHigh
	}
	if len(BoundStages(step.Args)) > 0 {
		return step, nil
	}
	return step, checkArgs(action, step.Args)
}

// CheckScopes refuses a listed action that the user may not use.
func (g Gates) CheckScopes(name string) error {
	if action := g.Catalogue.Action(name); action != nil {
		for _, scope := range action.Scopes {
			if !slices.Contains(g.Scopes, scope) {
				return fmt.Errorf("the action %q needs the scope %q, which this user lacks", name, scope)
			}
		}
	}
	return nil
}

func checkArgs(action *handoff.Action, args json.RawMessage) error {
	if err := validate.Args(action.Args, args); err != nil {
		return fmt.Errorf("the args of %q are wrong: %w", action.Name, err)
	}
	return nil
}

// BoundStages returns the keys of the stages whose results args bind, as ${stages.KEY.output}. Args that bind none
// are plain data, whatever other ${…} they hold.
func BoundStages(args json.RawMessage) []string {
	if !strings.Contains(string(args), "${") {
		return nil
	}
	var keys []string
	for _, path := range validate.References(args) {
		if rest, ok := strings.CutPrefix(path, "stages."); ok {
			key, _, _ := strings.Cut(rest, ".")
			keys = append(keys, key)
		}
	}
	return slices.Compact(keys)
}

// Results is what expressions see of finished stages, by key.
type Results map[string]any

// Add puts in one stage's result.
func (r Results) Add(key string, report *handoff.Report) {
	if report != nil {
		r[key] = map[string]any{"output": validate.Decode(report.Output), "feedback_text": report.FeedbackText}
	}
}

// Env returns what a binding or a condition sees: the results as `stages`, and the fields of params.
func (r Results) Env(params json.RawMessage) map[string]any {
	env, ok := validate.Decode(params).(map[string]any)
	if !ok {
		env = map[string]any{}
	}
	env["stages"] = map[string]any(r)
	return env
}

// Bind fills a step's bindings, and passes it through the gates with the args that it then has.
func (g Gates) Bind(step brain.Step, results Results) (brain.Step, error) {
	step, err := g.PassStep(step)
	if err != nil || len(BoundStages(step.Args)) == 0 {
		return step, err
	}
	if step.Args, err = validate.Bind(step.Args, results.Env(g.Params)); err != nil {
		return step, fmt.Errorf("its args could not be bound: %w", err)
	}
	if err := blackboard.CheckJSON("args", step.Args); err != nil {
		return step, err
	}
	if action := g.Catalogue.Action(step.Action); action != nil {
		err = checkArgs(action, step.Args)
	}
	return step, err
}
