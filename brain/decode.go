package brain

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/fastjson"
)

// DecodeObject reads the JSON object in a tag's body into a pointer, as leniently as its meaning allows, and never
// completes JSON that was cut off. A json.RawMessage field comes out compact, with sorted keys and numbers as written.
// The error is worded for the model that wrote the body.
func DecodeObject(body string, into any) error {
	if reflect.ValueOf(into).Kind() != reflect.Pointer {
		return fmt.Errorf("cannot decode into %T: it is not a pointer", into)
	}
	fields, err := readObject(body, maxDepth)
	if err != nil {
		return err
	}
	value, err := conform("the body", fields, reflect.TypeOf(into))
	if err != nil {
		return err
	}
	strict, err := fastjson.Marshal(value)
	if err != nil {
		return err
	}
	err = json.Unmarshal(strict, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q cannot be this %.40s; give it the type that was asked for", wrong.Field, wrong.Value)
	}
	return err
}

// ParseRuling reads the body of an <intent> tag.
func ParseRuling(body string) (Ruling, error) {
	var written struct {
		Ruling
		Deep *bool `json:"deep"`
	}
	if err := DecodeObject(body, &written); err != nil {
		return Ruling{}, err
	}
	ruling := written.Ruling
	ruling.Relation = Relation(fold(string(ruling.Relation)))
	if !slices.Contains([]Relation{New, Amend, Replace, Cancel, Noop}, ruling.Relation) {
		// Small models write a playbook's name as the relation. Only such a ruling has args.
		if ruling.Playbook != "" || ruling.Relation == "" || len(ruling.Args) <= len("null") {
			return Ruling{}, errors.New(`"relation" must be one of new, amend, replace, cancel and noop`)
		}
		ruling.Relation, ruling.Playbook = New, string(written.Relation)
	}
	ruling.Deep = ruling.Relation != Cancel && ruling.Relation != Noop && ruling.Playbook == ""
	if written.Deep != nil {
		ruling.Deep = *written.Deep
	}
	trimAll(&ruling.Summary, &ruling.Target, &ruling.Answers, &ruling.Playbook)
	if err := checkArgs(&ruling.Args); err != nil {
		return Ruling{}, err
	}
	return ruling, nil
}

// ParseStage reads the body of a <stage_task> tag. Priority is always set; Risk stays empty if the model gave none.
// With an error the stage has only its Key, if one can be read.
func ParseStage(body string) (Stage, error) {
	var written struct {
		Stage
		Priority any `json:"priority"`
		Risk     any `json:"risk"`
	}
	err := DecodeObject(body, &written)
	stage := written.Stage
	trimAll(&stage.Key, &stage.Goal, &stage.Action, &stage.StageLabel)
	if err == nil && stage.Goal == "" {
		err = errors.New(`the stage has no "goal"; say in it what is to be done`)
	}
	if err == nil {
		err = checkArgs(&stage.Args)
	}
	if err != nil {
		return Stage{Key: salvageKey(body)}, err
	}
	for i := range stage.After {
		trimAll(&stage.After[i])
	}
	if slices.Contains(stage.After, "") {
		if stage.After = slices.DeleteFunc(stage.After, func(key string) bool { return key == "" }); len(stage.After) == 0 {
			stage.After = nil
		}
	}
	stage.Priority = handoff.Priority(fold(fmt.Sprint(written.Priority)))
	if stage.Priority != handoff.PriorityLow && stage.Priority != handoff.PriorityHigh {
		stage.Priority = handoff.PriorityNormal
	}
	if written.Risk != nil {
		stage.Risk = handoff.RiskHigh
		if text, _ := written.Risk.(string); fold(text) == string(handoff.RiskLow) {
			stage.Risk = handoff.RiskLow
		}
	}
	return stage, nil
}

// checkArgs also gives "no arguments" one form.
func checkArgs(args *json.RawMessage) error {
	if string(*args) == "{}" || string(*args) == "[]" {
		*args = nil
	}
	if len(*args) > 0 && (*args)[0] != '{' {
		return errors.New(`"args" must be a JSON object of named arguments`)
	}
	return nil
}

// leadingKey finds a "key" ahead of any nested object, whose own "key" would be something else.
var leadingKey = regexp.MustCompile(`(?i)^[^{]*\{?[^{]*?["']?\bkey["']?\s*:\s*(?:"([^"\\\n]{1,128})"|'([^'\n]{1,128})'|(\d{1,18})\s*[,}])`)

func salvageKey(body string) string {
	var keyed struct{ Key string }
	if DecodeObject(body, &keyed) != nil {
		if match := leadingKey.FindStringSubmatch(body); match != nil {
			keyed.Key = strings.Join(match[1:], "")
		}
	}
	return strings.TrimSpace(keyed.Key)
}

func trimAll(texts ...*string) {
	for _, text := range texts {
		*text = strings.TrimSpace(*text)
	}
}
