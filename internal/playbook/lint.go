package playbook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/plan"
	"github.com/taskagent/task-agent/internal/validate"
)

const (
	maxParams = 32
	// The header goes into prompts, whole.
	maxDescriptionBytes = 600
	maxParamsBytes      = 3000
)

var (
	validParam = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)
	// dataLevels are in rising order.
	dataLevels = []string{"public", "internal", "confidential", "restricted"}
)

// lint refuses an asset that could not run, naming the field.
func lint(asset *Asset) error {
	switch {
	case asset.Kind != Adapter && (asset.Action != "" || asset.Args != nil), asset.Kind != Validator && asset.Checkpoint != nil:
		return fmt.Errorf("action, args, checkpoint: in a %s these belong to a stage", asset.Kind)
	case asset.Kind == Adapter && len(fieldsOf(asset.Args)) == 0:
		return errors.New("args: an adapter needs them, as a mapping")
	case asset.Kind == Adapter:
		return nil
	case asset.Kind == Validator:
		checkpoint, err := plan.ReadCheckpoint(asset.Checkpoint)
		return cmp.Or(err, plan.CheckCheckpoint(checkpoint))
	case len(asset.Stages) == 0:
		return errors.New("stages: must hold at least one")
	case asset.Kind == Fragment:
		return nil // Its names mean something only in the workflow that uses it.
	}
	if err := lintHeader(&asset.Playbook); err != nil {
		return err
	}
	var keys []string
	for i := range asset.Stages {
		stage := &asset.Stages[i]
		stage.Key = cmp.Or(stage.Key, fmt.Sprint("step", i+1))
		if err := lintStage(&asset.Playbook, *stage, keys); err != nil {
			return fmt.Errorf("stage %q: %w", stage.Key, err)
		}
		keys = append(keys, stage.Key)
	}
	return nil
}

func lintHeader(p *blackboard.Playbook) error {
	switch {
	case strings.TrimSpace(p.Description) == "" || len(p.Description) > maxDescriptionBytes:
		return fmt.Errorf("description: must be 1 to %d bytes", maxDescriptionBytes)
	case len(p.Params) > maxParams || len(encode(p.Params)) > maxParamsBytes:
		return fmt.Errorf("params: at most %d, in %d bytes", maxParams, maxParamsBytes)
	case !slices.Contains([]handoff.Risk{"", handoff.RiskLow, handoff.RiskHigh}, p.Risk):
		return errors.New("risk: must be low or high")
	case p.Data != "" && !slices.Contains(dataLevels, p.Data):
		return fmt.Errorf("data: must be one of %s", strings.Join(dataLevels, ", "))
	case min(p.Gap.Stages, p.Gap.Calls, p.Gap.Tokens) < 0:
		return errors.New("gap: a limit cannot be negative")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Params)) {
		if !validParam.MatchString(name) || name == "stages" || !slices.Equal(namesIn(name), []string{name}) {
			return fmt.Errorf("params: %q cannot be a name; use letters, digits and underscores, and no word of the expression language", name)
		}
		if err := validate.Schema(p.Params[name]); err != nil {
			return fmt.Errorf("params.%s: %w", name, err)
		}
		if preset := paramOf(p, name).Default; preset != nil {
			if err := checkValue(p, name, preset); err != nil {
				return fmt.Errorf("params.%s.default: %w", name, err)
			}
		}
	}
	return nil
}

func namesIn(expression string) []string { return validate.TextReferences("${" + expression + "}") }

func lintStage(p *blackboard.Playbook, stage blackboard.PlaybookStage, earlier []string) error {
	if slices.Contains(earlier, stage.Key) || stage.Key == QuestionKey {
		return errors.New("its key is taken")
	}
	if stage.Args != nil && stage.Args[0] != '{' {
		return errors.New("args: must be a mapping")
	}
	if _, err := (plan.Gates{}).Pass(stage.Stage); err != nil {
		return err
	}
	if stage.When != "" {
		if err := validate.Compile(stage.When); err != nil {
			return fmt.Errorf("when: %w", err)
		}
	}
	checkpoint, _ := plan.ReadCheckpoint(stage.Checkpoint) // It passed the gates.
	for _, path := range namesIn("[" + strings.Join(checkpoint.Holds, ",") + "]") {
		if name, _, _ := strings.Cut(path, "."); p.Params[name] != nil && !slices.Contains([]string{"output", "args", "feedback_text"}, name) {
			return fmt.Errorf("checkpoint: cannot see the parameter %s; read it from args", name)
		}
	}
	texts, calls := templatesOf(&stage.Stage)
	early := validate.TextReferences(checkpoint.Verify)
	for _, text := range texts {
		if err := validate.Template(encode(*text)); err != nil {
			return err
		}
		early = append(early, validate.TextReferences(*text)...)
	}
	late := namesIn(stage.When)
	for i, args := range calls {
		if err := validate.Template(*args); err != nil {
			return fmt.Errorf("args: %w", err)
		}
		paths := validate.References(*args)
		if i == 0 {
			late = append(late, paths...)
		} else if len(plan.BoundStages(*args)) == 0 {
			early = append(early, paths...)
		} else if slices.ContainsFunc(paths, func(path string) bool { return !strings.HasPrefix(path, "stages.") }) {
			return errors.New("the args of a confirm or a cancel may bind parameters or results, not both")
		}
	}
	if len(stagesIn(early)) > 0 {
		return errors.New("only args and when can name the results of stages")
	}
	for _, key := range slices.Concat(stage.After, stagesIn(late)) {
		if !slices.Contains(earlier, key) {
			return fmt.Errorf("no stage before it has the key %q", key)
		}
	}
	for _, path := range slices.Concat(early, late) {
		if name, _, _ := strings.Cut(path, "."); p.Params[name] == nil && !strings.HasPrefix(path, "stages.") {
			return fmt.Errorf("%q is not among the params (write $${ for a literal ${)", name)
		}
	}
	return nil
}

// templatesOf points at all of a stage that may bind parameters. The first call is the stage's own.
func templatesOf(stage *brain.Stage) (texts []*string, calls []*json.RawMessage) {
	texts, calls = []*string{&stage.Goal, &stage.ContextSummary, &stage.StageLabel}, []*json.RawMessage{&stage.Args}
	for _, list := range [][]string{stage.Constraints, stage.CompletionCriteria} {
		for i := range list {
			texts = append(texts, &list[i])
		}
	}
	for _, step := range []*brain.Step{stage.Confirm, stage.Cancel} {
		if step != nil {
			texts, calls = append(texts, &step.Goal), append(calls, &step.Args)
		}
	}
	return texts, calls
}

func stagesIn(paths []string) (keys []string) {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, "stages."); ok {
			key, _, _ := strings.Cut(rest, ".")
			keys = append(keys, key)
		}
	}
	return keys
}
