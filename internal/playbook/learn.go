package playbook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/plan"
	"github.com/taskagent/task-agent/internal/validate"
)

const nameWords = 4

var (
	// particulars finds quotes, addresses, paths, anything with a digit, and names within a sentence.
	particulars = regexp.MustCompile(`"([^"]+)"|[“「《]([^”」》]+)[”」》]|([\w.+/:-]*(?:\d|\w[@./]\w)(?:[\w@+/:-]|[.,]\w)*)|[\pL\pN,] (\p{Lu}\pL+(?: \p{Lu}\pL+)*)`)
	// objects finds what a preposition points at, which is a particular even in lower case.
	objects = regexp.MustCompile(`(?i)\b(?:in|at|to|for|from|about|with|of|on)\s+(?:(?:the|my|our|a|an)\s+)?(\pL+(?:\s+\pL+){0,2})`)
	// literals finds a text or a number, other than an index, in an expression.
	literals = regexp.MustCompile("[\"'`]|[^\\w.[]\\.?\\d")
)

// lesson turns one intent's particulars into parameters.
type lesson struct {
	values []string
	names  map[string]string
	params map[string]json.RawMessage
	// fields and bindings are the parts of args that are kept as they were.
	fields, bindings []string
}

// keepsValue reports whether a value is written where no parameter can take its place.
func (l *lesson) keepsValue() bool {
	expressions := stageReference.ReplaceAllString(strings.Join(l.bindings, " "), "stages")
	names := strings.Join(l.fields, " ") + " " + strings.NewReplacer(".", " ", "$", " ").Replace(expressions)
	return literals.MatchString(expressions) || strings.Contains(l.general(names), "${")
}

func (l *lesson) note(value, name string) string {
	key := strings.ToLower(value)
	if known := l.names[key]; known != "" {
		return known
	}
	kind := "string"
	if found := numbersIn(value); len(found) == 1 && found[0].span == (span{0, len(value)}) {
		kind = "number"
	}
	if !validParam.MatchString(name) || l.params[name] != nil || name == "stages" || !slices.Equal(namesIn(name), []string{name}) {
		name = fmt.Sprint(map[string]string{"string": "detail", "number": "number"}[kind], len(l.params)+1)
	}
	l.values, l.names[key], l.params[name] = append(l.values, value), name, encode(map[string]string{"type": kind})
	return name
}

func (l *lesson) noteParticulars(text string) {
	for _, match := range particulars.FindAllStringSubmatch(text, -1) {
		l.note(strings.Join(match[1:], ""), "")
	}
}

// general rewrites a text with a binding in the place of each value.
func (l *lesson) general(text string) string {
	u := newUtterance(text, time.Time{})
	starts := map[int]string{}
	for _, value := range slices.SortedStableFunc(slices.Values(l.values), func(a, b string) int { return len(b) - len(a) }) {
		for _, at := range u.find(value) {
			if !slices.Contains(u.claimed[at.from:at.to], true) {
				u.mark([]span{at})
				starts[at.from] = "${" + l.names[strings.ToLower(value)] + "}"
			}
		}
	}
	var general strings.Builder
	for i := range len(u.text) {
		if general.WriteString(starts[i]); !u.claimed[i] {
			if strings.HasPrefix(u.text[i:], "${") {
				general.WriteByte('$')
			}
			general.WriteByte(u.text[i])
		}
	}
	return general.String()
}

// generalArgs keeps no text or number as it was: each is built from what the user said, or becomes a parameter.
func (l *lesson) generalArgs(name string, value any, request *utterance) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			l.fields = append(l.fields, key)
			value[key] = l.generalArgs(key, value[key], request)
		}
		return value
	case []any:
		return mapped(value, func(item any) any { return l.generalArgs(name, item, request) })
	case bool, nil:
		return value
	case string:
		// Bindings of results stay, with whatever only joins them, as in a sum.
		if len(plan.BoundStages(encode(value))) > 0 && clauses(binding.ReplaceAllString(value, "")) == nil {
			l.bindings = append(l.bindings, value)
			return value
		}
		if request.find(value) == nil && !slices.ContainsFunc(slices.Concat(clauses(value)...), func(w word) bool { return request.find(w.text) == nil }) {
			l.noteParticulars(value)
			return l.general(value)
		}
		return "${" + l.note(value, name) + "}"
	}
	return "${" + l.note(string(encode(value)), name) + "}"
}

// Generalize writes a playbook file from a request and the stages that fulfilled it. No value is kept, as an example
// or a default; nor are notes, constraints and checks, which may hold anything that the user has ever said.
func Generalize(request string, stages []brain.Stage) (Source, error) {
	l := &lesson{names: map[string]string{}, params: map[string]json.RawMessage{}}
	asked, keys, args := newUtterance(request, time.Time{}), map[string]string{}, make([]json.RawMessage, len(stages))
	goals := newUtterance(strings.Join(mapped(stages, func(stage brain.Stage) string { return stage.Goal }), "\n"), time.Time{})
	for i, stage := range stages {
		if keys[stage.Key] = fmt.Sprint("step", i+1); stage.Confirm != nil {
			return Source{}, blackboard.Refuse(blackboard.CodeConflict, "intent_id: a plan with tries must be written as a playbook by a person")
		}
		if stage.Args != nil {
			args[i] = encode(l.generalArgs("", validate.Decode(stage.Args), asked))
		}
	}
	l.noteParticulars(asked.text + "\n" + goals.text)
	if l.keepsValue() {
		return Source{}, blackboard.Refuse(blackboard.CodeConflict, "intent_id: a plan with a value inside a binding or a field's name must be written as a playbook by a person")
	}
	for _, match := range objects.FindAllStringSubmatch(asked.text, -1) {
		fields := strings.Fields(match[1])
		if end := slices.IndexFunc(fields, func(field string) bool { return roles[strings.ToLower(field)] != plainWord }); end >= 0 {
			fields = fields[:end]
		}
		if object := strings.Join(fields, " "); asked.find(object) != nil && l.general(object) == object {
			l.note(object, "")
		}
	}
	example := l.general(request)
	var written []yaml.MapSlice
	for i, stage := range stages {
		fields := yaml.MapSlice{{Key: "key", Value: keys[stage.Key]}, {Key: "goal", Value: l.general(stage.Goal)}}
		after := slices.DeleteFunc(mapped(stage.After, func(key string) string { return keys[key] }), func(key string) bool { return key == "" })
		if i > 0 && !slices.Equal(after, []string{fmt.Sprint("step", i)}) {
			fields = append(fields, yaml.MapItem{Key: "after", Value: after})
		}
		if stage.Action != "" {
			fields = append(fields, yaml.MapItem{Key: "action", Value: stage.Action})
		}
		if args[i] != nil {
			fields = append(fields, yaml.MapItem{Key: "args", Value: validate.Decode(rekey(args[i], keys))})
		}
		if stage.Risk == handoff.RiskHigh {
			fields = append(fields, yaml.MapItem{Key: "risk", Value: stage.Risk})
		}
		written = append(written, fields)
	}
	stems := mapped(slices.Concat(clauses(binding.ReplaceAllString(example, ""))...), func(w word) string { return strings.ToLower(w.text) })
	stems = slices.DeleteFunc(stems, func(stem string) bool { return !validName.MatchString(stem) || len(stem) > 16 })
	description := []rune(binding.ReplaceAllString(strings.Join(strings.Fields(example), " "), "…"))
	text, err := yaml.MarshalWithOptions(yaml.MapSlice{
		{Key: "name", Value: "learned-" + cmp.Or(strings.Join(stems[:min(len(stems), nameWords)], "-"), "request")},
		{Key: "description", Value: string(description[:min(len(description), maxDescriptionBytes/4)])},
		{Key: "examples", Value: []string{example}},
		{Key: "params", Value: validate.Decode(encode(l.params))},
		{Key: "stages", Value: written},
	}, yaml.IndentSequence(true))
	return Source{Path: "the draft", Text: string(text)}, err
}

var stageReference = regexp.MustCompile(`\bstages\.([\w-]+)`)

// rekey follows the stages' new keys. The old ones may be made of the request's words.
func rekey(args json.RawMessage, keys map[string]string) json.RawMessage {
	return stageReference.ReplaceAllFunc(args, func(reference []byte) []byte {
		return []byte("stages." + keys[strings.TrimPrefix(string(reference), "stages.")])
	})
}

// Learn adds the draft that Generalize writes. No session is offered it before a person has promoted it.
func (r *Registry) Learn(ctx context.Context, request string, stages []brain.Stage) (PlaybookSummary, error) {
	source, err := Generalize(request, stages)
	if err != nil {
		return PlaybookSummary{}, err
	}
	added, err := r.importAs(ctx, "learned", []Source{source})
	if err != nil {
		return PlaybookSummary{}, err
	}
	return added[0], nil
}
