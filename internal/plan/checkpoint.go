package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/validate"
)

var namesResult = regexp.MustCompile(`\b(output|feedback_text)\b`)

// ReadCheckpoint reads a stage's checkpoint field. A bare string is an expression if it is one about the result, and
// otherwise a criterion for a model.
func ReadCheckpoint(field json.RawMessage) (brain.Checkpoint, error) {
	var checkpoint brain.Checkpoint
	var text string
	switch {
	case len(field) == 0 || string(field) == "null" || string(field) == "false" || string(field) == `""` || string(field) == "{}":
		return checkpoint, nil
	case json.Unmarshal(field, &text) != nil:
		if err := brain.DecodeObject(string(field), &checkpoint); err != nil {
			return checkpoint, fmt.Errorf("its checkpoint cannot be read: %w", err)
		}
	case namesResult.MatchString(text) && validate.Compile(text) == nil:
		checkpoint.Holds = []string{text}
	default:
		checkpoint.Verify = text
	}
	return checkpoint, CheckCheckpoint(checkpoint)
}

// CheckCheckpoint refuses a checkpoint that could not be applied, or that checks nothing.
func CheckCheckpoint(checkpoint brain.Checkpoint) error {
	if len(checkpoint.Holds) == 0 && len(checkpoint.Schema) == 0 && checkpoint.Verify == "" {
		return errors.New(`a checkpoint needs "holds" (expressions over output), "schema" or "verify"`)
	}
	for _, expression := range checkpoint.Holds {
		if err := validate.Compile(expression); err != nil {
			return fmt.Errorf("its checkpoint %q is no expression: %w", expression, err)
		}
	}
	if err := validate.Schema(checkpoint.Schema); err != nil {
		return fmt.Errorf("its checkpoint's schema is wrong: %w", err)
	}
	return nil
}

// Check applies what code can check of a reported success. It returns what is left for a model to verify.
// earlier is called only if an expression needs the results of other stages.
func Check(checkpoints []brain.Checkpoint, args json.RawMessage, report handoff.Report, earlier func() Results) (verify []string, err error) {
	env := map[string]any{"output": validate.Decode(report.Output), "feedback_text": report.FeedbackText, "args": validate.Decode(args)}
	for _, checkpoint := range checkpoints {
		if len(checkpoint.Schema) > 0 {
			if err := validate.Args(checkpoint.Schema, report.Output); err != nil {
				return nil, err
			}
		}
		for _, expression := range checkpoint.Holds {
			if env["stages"] == nil && strings.Contains(expression, "stages") {
				env["stages"] = map[string]any(earlier())
			}
			if err := validate.Holds(expression, env); err != nil {
				return nil, err
			}
		}
		if checkpoint.Verify != "" {
			verify = append(verify, checkpoint.Verify)
		}
	}
	return verify, nil
}
