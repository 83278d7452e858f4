package playbook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/plan"
	"github.com/taskagent/task-agent/internal/validate"
)

const (
	// QuestionKey is the key of the draft that carries a question for a missing parameter.
	QuestionKey = "missing-detail"
	// leastCoverage is the share of the work that a playbook must do for the rest to be planned around it.
	leastCoverage   = 0.4
	maxRequestBytes = 16 << 10
	maxAnswerWords  = 4
)

var errValueBinds = errors.New("a value would be read as a binding")

// Proposal is a model's claim that a playbook fits a request.
type Proposal struct {
	// Words are the user's own, and Now is on the user's clock.
	Words string
	Now   time.Time
	Args  json.RawMessage
	// More says that the request asks for more than the playbook does.
	More bool
}

// Verdict is what code makes of a Proposal.
type Verdict struct {
	Route  blackboard.Route
	Reason string
	// Said holds the values that the user gave, and Params all of them, with the defaults.
	Said, Params json.RawMessage
	// Missing is the parameter to ask for, and About describes it.
	Missing, About string
	// Stages have their parameters filled in, except in args and conditions that wait for a result.
	Stages []blackboard.PlaybookStage
}

func decline(format string, args ...any) Verdict {
	return Verdict{Route: blackboard.RouteNew, Reason: fmt.Sprintf(format, args...)}
}

// Reject is the verdict on a request that the playbook is for, but does not allow.
func Reject(err error) Verdict { return Verdict{Route: blackboard.RouteReject, Reason: err.Error()} }

// Route decides whether a playbook runs. When in doubt the request is planned afresh, which costs only time.
func Route(p *blackboard.Playbook, proposal Proposal) Verdict {
	if len(proposal.Words) > maxRequestBytes {
		return decline("the request is too long to check")
	}
	given := fieldsOf(proposal.Args)
	maps.DeleteFunc(given, func(_ string, value json.RawMessage) bool {
		return slices.Contains([]string{"null", `""`, "[]"}, string(value))
	})
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if p.Params[name] == nil {
			return decline("the playbook has no parameter %q", name)
		}
	}
	u, said, params := newUtterance(proposal.Words, proposal.Now), map[string]json.RawMessage{}, map[string]json.RawMessage{}
	var missing []string
	var unfilled, defaulted bool
	for _, name := range textsFirst(p) {
		param := paramOf(p, name)
		value, preset := param.mend(validate.Decode(given[name]), proposal.Now), validate.Decode(param.Default)
		switch {
		case value != nil && u.claim(name, param, value):
			said[name], params[name] = encode(value), encode(value)
		case param.Default == nil:
			missing, unfilled = append(missing, name), unfilled || param.open()
		case value != nil && string(encode(value)) != string(encode(preset)):
			return decline("the user did not say the value given for %s", name)
		case param.Type == "boolean" && u.find(spaced(name)) != nil && !u.claim(name, param, preset):
			return decline("the user spoke of %s, and no value was given", name)
		default:
			if params[name] = param.Default; !u.claim(name, param, preset) {
				unfilled, defaulted = unfilled || param.open(), true
			}
		}
	}
	objection, extras := wordingOf(p).account(u, unfilled, defaulted)
	switch {
	case objection != "":
		return decline("%s", objection)
	case extras > 0 && (!proposal.More || len(missing) > 0):
		return decline("the request says more than the playbook covers")
	case float64(len(p.Stages)) <= leastCoverage*float64(len(p.Stages)+extras):
		return decline("the playbook covers too little of the request")
	}
	for _, name := range slices.Sorted(maps.Keys(said)) {
		if err := checkValue(p, name, said[name]); err != nil {
			return Reject(err)
		}
	}
	if len(missing) > 0 {
		about := cmp.Or(paramOf(p, missing[0]).Description, spaced(missing[0]))
		return Verdict{Route: blackboard.RouteClarify, Reason: "no value for " + missing[0], Said: encode(said), Missing: missing[0], About: about}
	}
	verdict := Verdict{Route: blackboard.RouteReuse, Said: encode(said), Params: encode(params)}
	var err error
	if verdict.Stages, err = compile(p.Stages, verdict.Params); err != nil {
		return decline("%v", err)
	}
	if proposal.More || slices.ContainsFunc(verdict.Stages, func(stage blackboard.PlaybookStage) bool { return stage.Expand }) {
		verdict.Route = blackboard.RouteHybrid
	}
	return verdict
}

// textsFirst orders parameters so that a number within a text value is not taken for another value.
func textsFirst(p *blackboard.Playbook) []string {
	var texts, numbers []string
	for _, name := range slices.Sorted(maps.Keys(p.Params)) {
		if paramOf(p, name).numeric() {
			numbers = append(numbers, name)
		} else {
			texts = append(texts, name)
		}
	}
	return append(texts, numbers...)
}

// compile fills in the parameters, and drops the stages whose condition they make false.
func compile(templates []blackboard.PlaybookStage, params json.RawMessage) (stages []blackboard.PlaybookStage, err error) {
	env, _ := validate.Decode(params).(map[string]any)
	// skipped gives what each dropped stage followed.
	skipped := map[string][]string{}
	var previous []string
	for _, template := range templates {
		after := template.After
		if after == nil {
			after = previous
		}
		previous = []string{template.Key}
		awaited, follows := stagesIn(namesIn(template.When)), []string{}
		for _, key := range slices.Concat(after, awaited) {
			if earlier, gone := skipped[key]; gone {
				follows = append(follows, earlier...)
			} else {
				follows = append(follows, key)
			}
		}
		follows = slices.Compact(slices.Sorted(slices.Values(follows)))
		if template.When != "" && len(awaited) == 0 {
			holds, err := Holds(template.When, params, nil)
			if err != nil {
				return nil, err
			}
			if template.When = ""; !holds {
				skipped[template.Key] = follows
				continue
			}
		}
		if len(skipped)+len(awaited) > 0 {
			template.After = append([]string{}, follows...)
		}
		if template.Stage, err = fill(template.Stage, env); err != nil {
			return nil, fmt.Errorf("stage %q: %w", template.Key, err)
		}
		stages = append(stages, template)
	}
	if len(stages) == 0 {
		return nil, errors.New("no stage of the playbook applies")
	}
	return stages, nil
}

// Holds evaluates a stage's condition. Values reach an expression only through its environment, never its text.
func Holds(when string, params json.RawMessage, results plan.Results) (bool, error) {
	value, err := validate.Eval(when, results.Env(params))
	holds, ok := value.(bool)
	if err == nil && !ok {
		err = fmt.Errorf("`%s` gives neither true nor false", when)
	}
	return holds, err
}

func fill(template brain.Stage, env map[string]any) (stage brain.Stage, err error) {
	if err := json.Unmarshal(encode(template), &stage); err != nil {
		return stage, err
	}
	texts, calls := templatesOf(&stage)
	checkpoint, _ := plan.ReadCheckpoint(stage.Checkpoint) // It was linted.
	for _, text := range append(texts, &checkpoint.Verify) {
		if *text, err = validate.BindText(*text, env); err != nil {
			return stage, err
		}
	}
	if checkpoint.Verify != "" {
		stage.Checkpoint = encode(checkpoint) // As a bare string, a value could make it an expression.
	}
	for _, args := range calls {
		if len(plan.BoundStages(*args)) > 0 {
			continue
		}
		if *args, err = validate.Bind(*args, env); err != nil {
			return stage, err
		}
		if len(plan.BoundStages(*args)) > 0 {
			return stage, errValueBinds
		}
	}
	return brain.ParseStage(string(encode(stage)))
}

// Merge returns the values that the user gave earlier, with those of a later ruling over them.
func Merge(earlier, later json.RawMessage) json.RawMessage { return overlay(earlier, later) }

// Answer reads the reply to a question as the value of one parameter. It returns nil unless the reply is no more than that.
func Answer(p *blackboard.Playbook, name, reply string) json.RawMessage {
	if found := numbersIn(reply); paramOf(p, name).numeric() && len(found) == 1 {
		return encode(map[string]any{name: found[0].value})
	}
	fields := strings.Fields(strings.TrimRight(reply, " .!。"))
	for len(fields) > 0 && roles[strings.ToLower(fields[0])] == filler {
		fields = fields[1:]
	}
	for len(fields) > 0 && roles[strings.ToLower(fields[len(fields)-1])] == filler {
		fields = fields[:len(fields)-1]
	}
	value := strings.TrimRight(strings.Join(fields, " "), ",")
	turns := func(w word) bool { return w.role == negation || w.role == condition }
	joins := func(field string) bool { return roles[strings.ToLower(field)] == joint }
	if paramOf(p, name).numeric() || value == "" || len(fields) > maxAnswerWords || strings.ContainsAny(value, ",;?，；？") ||
		slices.ContainsFunc(fields, joins) || slices.ContainsFunc(slices.Concat(clauses(value)...), turns) {
		return nil
	}
	return encode(map[string]any{name: value})
}

// Allows says why a user may not use a playbook, or nil.
func Allows(p *blackboard.Playbook, profile blackboard.Profile) error {
	for _, scope := range p.Scopes {
		if !slices.Contains(profile.Scopes, scope) {
			return fmt.Errorf("it needs the scope %q", scope)
		}
	}
	if p.Risk == handoff.RiskHigh && profile.User == "" {
		return errors.New("it is of high risk, and the session's profile names no user")
	}
	cleared := func(level string) bool { return slices.Contains(profile.Scopes, "data:"+level) }
	if at := slices.Index(dataLevels, p.Data); at > 0 && !slices.ContainsFunc(dataLevels[at:], cleared) {
		return fmt.Errorf("it needs the scope %q", "data:"+p.Data)
	}
	return nil
}

// GapOf returns a playbook's limits on the deep brain, with the defaults filled in.
func GapOf(p *blackboard.Playbook) *blackboard.GapLimits {
	return &blackboard.GapLimits{
		SideEffects: p.Gap.SideEffects, Stages: cmp.Or(p.Gap.Stages, 8), Calls: cmp.Or(p.Gap.Calls, 6), Tokens: cmp.Or(p.Gap.Tokens, 24_000),
	}
}

// RunCases replays a playbook's cases, and describes each that comes out otherwise than it says.
func RunCases(p *blackboard.Playbook, now time.Time) (problems []string) {
	for i, c := range p.Cases {
		verdict := Route(p, Proposal{Words: c.Request, Now: now, Args: c.Args})
		var keys []string
		for _, stage := range verdict.Stages {
			keys = append(keys, stage.Key)
		}
		switch {
		case c.Route != verdict.Route && (c.Route != "" || keys == nil):
			problems = append(problems, fmt.Sprintf("cases[%d]: the route is %s, not %s: %s", i, verdict.Route, cmp.Or(c.Route, blackboard.RouteReuse), cmp.Or(verdict.Reason, "the playbook runs")))
		case c.Stages != nil && !slices.Equal(c.Stages, keys):
			problems = append(problems, fmt.Sprintf("cases[%d]: the stages are %v, not %v", i, keys, c.Stages))
		}
	}
	return problems
}
