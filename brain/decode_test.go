package brain_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/brain"
)

func nestedArgs(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

var lenientStages = map[string]string{
	"```json\n{\"Goal\":\" a\nb \", // it's \"x\n /* } */ \"KEY\":2,}\n```": `{"key":"2","goal":"a\nb","priority":"normal"}`,
	`{"goal":"g","after":1,"constraints":"c","isFinal":"True"}`:             `{"goal":"g","after":["1"],"constraints":["c"],"priority":"normal","is_final":true}`,
	`{"goal":"g","constraints":{"max":80,"has":["wifi"]}}`:                  `{"goal":"g","constraints":["has: [wifi]","max: 80"],"priority":"normal"}`,
	`{"goal":"g","after":[],"priority":"HIGH","risk":" Low"}`:               `{"goal":"g","after":[],"priority":"high","risk":"low"}`,
	`{"goal":"g","after":null,"priority":3,"risk":null,"args":{}}`:          `{"goal":"g","priority":"normal"}`,
	`{"goal":"g","after":[""],"risk":"medium","checkpoint":null}`:           `{"goal":"g","priority":"normal","risk":"high"}`,
	`{"goal":"g","risk":["low"],"other":{}}`:                                `{"goal":"g","priority":"normal","risk":"high"}`,
	`{"goal":"g","args":{"b": 9007199254740993, "A":[0.10,"\u0041"]}}`:      `{"goal":"g","priority":"normal","args":{"A":[0.10,"A"],"b":9007199254740993}}`,
	`{"goal":"g","args":"{\"b\":1, \"a\":null,}"}`:                          `{"goal":"g","priority":"normal","args":{"a":null,"b":1}}`,
	`{"goal":"g","args":` + nestedArgs(32) + `}`:                            `{"goal":"g","priority":"normal","args":` + nestedArgs(32) + `}`,
}

func TestParseStageIsLenient(t *testing.T) {
	for body, want := range lenientStages {
		stage, err := brain.ParseStage(body)
		if got, _ := json.Marshal(stage); err != nil || string(got) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", body, got, err, want)
		}
	}
}

func TestParseStageRefusesAndKeepsTheKey(t *testing.T) {
	for rest, want := range map[string]string{
		`"goal":" "}`:                               `no "goal"`,
		`"goal":["a","b"]}`:                         `"goal" must hold text`,
		`"goal":"g","after":{"key":"a"}}`:           `"after" must hold text`,
		`"goal":"g"`:                                "cut off",
		`"goal":"5" nail"}`:                         "unbalanced quote",
		`goal:"g"}`:                                 "not valid",
		`"goal":"g"},"risk":"high"}`:                "exactly one object",
		`"goal":"g"}{"goal":"h"}`:                   "exactly one object",
		`"goal":"g","risk":"high","Risk":"low"}`:    "twice",
		`"goal":"g","args":{"n":1,"n":2}}`:          "twice",
		`"goal":"g","args":[1]}`:                    `"args" must be`,
		`"goal":"g","args":"{\"n\":1"}`:             "cut off",
		`"goal":"g","redo":"maybe"}`:                "true or false",
		`"goal":"g","args":` + nestedArgs(33) + `}`: "nested",
	} {
		stage, err := brain.ParseStage(`{"key":"k",` + rest)
		if err == nil || !strings.Contains(err.Error(), want) || !reflect.DeepEqual(stage, brain.Stage{Key: "k"}) {
			t.Errorf("%s gave %+v, %v; want %q", rest, stage, err, want)
		}
	}
	if stage, _ := brain.ParseStage(`{"goal":"g","args":{"key":"other"`); stage.Key != "" {
		t.Errorf("took the key %q from args", stage.Key)
	}
}

func TestCutOffStageIsNeverRepaired(t *testing.T) {
	const whole = `[{"goal":"a }", /* } */ "args":{"goal":"b"},"after":["x"],"risk":"high"}]`
	for end := range len(whole) + 1 {
		if _, err := brain.ParseStage(whole[:end]); (err == nil) != (end == len(whole)) {
			t.Errorf("%s gave %v", whole[:end], err)
		}
	}
}

func TestParseRuling(t *testing.T) {
	for body, want := range map[string]brain.Ruling{
		`{"Relation":"NEW","summary":" s "}`:             {Relation: brain.New, Summary: "s", Deep: true},
		`{"relation":"amend","deep":"false","target":3}`: {Relation: brain.Amend, Target: "3"},
		`{"relation":"replace","deep":null}`:             {Relation: brain.Replace, Deep: true},
		`{"relation":"no-op","answers":"k"}`:             {Relation: brain.Noop, Answers: "k"},
		`{"relation":"cancel"}`:                          {Relation: brain.Cancel},
		`{"relation":"new|amend"}`:                       {},
		`{"summary":"s"}`:                                {},
	} {
		if got, err := brain.ParseRuling(body); !reflect.DeepEqual(got, want) || (err != nil) != (want.Relation == "") {
			t.Errorf("%s gave %+v, %v", body, got, err)
		}
	}
}

func TestDecodeObjectFollowsNestedTypes(t *testing.T) {
	type finding struct {
		StageKey string `json:"stage_key"`
		Score    float64
	}
	var got struct{ Findings []finding }
	err := brain.DecodeObject(`{"findings":{"stageKey":1,"score":"0.5"}}`, &got)
	if err != nil || !reflect.DeepEqual(got.Findings, []finding{{"1", 0.5}}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if err := brain.DecodeObject(`{"findings":{"score":"high"}}`, &got); err == nil || !strings.Contains(err.Error(), "Score") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseStage(f *testing.F) {
	for body := range lenientStages {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		stage, err := brain.ParseStage(body)
		if err != nil {
			return
		}
		written, _ := json.Marshal(stage)
		if again, err := brain.ParseStage(string(written)); err != nil || string(again.Args) != string(stage.Args) ||
			again.Goal != stage.Goal || again.Risk != stage.Risk || !reflect.DeepEqual(again.After, stage.After) {
			t.Fatalf("%q gave %s, then %+v, %v", body, written, again, err)
		}
	})
}
