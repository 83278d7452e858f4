package replay_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/taskagent/task-agent/brain/replay"
)

const planned = `say: 整理房间
  > started think
think: <intent>{"relation":"new"}</intent>
  > started deep plan
deep: <stage_task>{"key":"desk","goal":"Clear the desk"}</stage_task>
  | <final_summary>One step,
  |
  |   no more.</final_summary>
`

const handedOff = `  > task.created desk: Clear the desk
  > task.ready desk
  > stage_result desk active
  > final planned: One step,
    |
    |   no more.
`

func parse(t testing.TB, text string) *replay.Scenario {
	t.Helper()
	scenario, err := replay.Parse("test", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%.4000s", err, text)
	}
	return scenario
}

func run(t testing.TB, text string, options replay.Options) *replay.Outcome {
	t.Helper()
	outcome, err := parse(t, text).Run(t.Context(), options)
	if err != nil {
		t.Fatalf("%v\n%v", err, outcome.Differences)
	}
	return outcome
}

func pass(t testing.TB, text string, options replay.Options) *replay.Outcome {
	t.Helper()
	outcome := run(t, text, options)
	if len(outcome.Differences) > 0 {
		t.Fatal(outcome.Differences[0])
	}
	return outcome
}

// scenarios returns the text of each of the project's scenario files.
func scenarios(t testing.TB) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../session/testdata/scenarios/*/*" + replay.Extension)
	if len(paths) == 0 {
		t.Fatal("no scenario files")
	}
	texts := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[filepath.Base(path)] = string(content)
	}
	return texts
}

func TestEveryKindOfDifferenceIsFound(t *testing.T) {
	pass(t, planned+handedOff, replay.Options{})
	for name, c := range map[string]struct{ old, written, shown string }{
		"unmentioned":     {"  > task.ready desk\n", "", "not expected:\n  > task.ready desk"},
		"never happened":  {"> task.ready desk", "> task.ready desk\n> started report", "order):\n  > started report"},
		"twice":           {"> task.ready desk", "> task.ready desk\n> task.ready desk", "order):\n  > task.ready desk"},
		"word":            {"final planned", "final completed", "> final planned"},
		"text":            {": Clear the desk", ": Clear the", "> task.created desk: Clear the desk"},
		"wildcard":        {": Clear the desk", ": ...desk...the...", "> task.created desk: Clear the desk"},
		"quoted dots":     {": Clear the desk", `: "Clear ..."`, "> task.created desk: Clear the desk"},
		"attribute":       {"task.created desk", "task.created desk priority=high", "priority=normal"},
		"empty attribute": {"task.created desk", `task.created desk intent_id=""`, "intent_id=intent-1"},
		"list":            {"task.created desk", `task.created desk after=["x"]`, "after=[]"},
		"order":           {"  > task.created desk", "> task.ready desk\n> task.created desk", "order):\n  > task.created desk"},
		"board":           {"> task.ready desk", "> task.ready desk\n> board phase=deep_thinking", "> board phase=idle"},
		"task":            {"> task.ready desk", "> task.ready desk\n> task desk completed", "> task desk active"},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := run(t, planned+strings.Replace(handedOff, c.old, c.written, 1), replay.Options{})
			if len(outcome.Differences) != 1 {
				t.Fatalf("differences: %v", outcome.Differences)
			}
			if shown := outcome.Differences[0].String(); !strings.HasPrefix(shown, "test:5: ") || !strings.Contains(shown, c.shown) {
				t.Errorf("want %q in\n%s", c.shown, shown)
			}
			pass(t, string(outcome.Updated()), replay.Options{})
		})
	}
}

func TestIgnoredOutputIsCheckedWhereItIsMentioned(t *testing.T) {
	quiet := "ignore task.created task.ready stage_result final\n" + planned
	pass(t, quiet, replay.Options{})
	if outcome := run(t, quiet+"> final completed", replay.Options{}); len(outcome.Differences) != 1 {
		t.Errorf("differences: %v", outcome.Differences)
	}
}

func TestABrokenFileGetsItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "test:1: the file has no steps",
		"\n# note\nsya: hi":                    `test:3: "sya" is no step`,
		"say hello there":                      "test:1: \"hello\" has no place here; write `say: TEXT`",
		"say：你好":                               `test:1: "say：你好" is no step`,
		"> final":                              "test:1: an expectation must follow",
		"| more":                               `test:1: "|" continues a step`,
		"say: hi\n+ speaker=a: b":              `test:2: a "+" line takes attributes only`,
		"say: hi\n> final a={\"b\"":            `test:2: a: {"b" is not valid JSON`,
		"say speaker= ada: hi":                 `test:1: speaker: "=" needs a name`,
		"say colour=red: hi":                   `test:1: there is no attribute "colour"; there are speaker,`,
		"say: hi\nclaim":                       "test:2: a word is missing; write `claim KEY`",
		"claim a lease_ms=soon":                "test:1: lease_ms cannot be soon",
		"claim a lease_ms=5s":                  "test:1: lease_ms cannot be 5s",
		"cancel: now":                          "test:1: this step takes no text",
		"wait 5":                               `test:1: "5" is no length of time`,
		"settings dispatch=pull":               "test:1: dispatch must be claim or push",
		"cancel\nsession a":                    "test:2: `session` must come before",
		"cancel\nand say: hi":                  "test:2: `and` adds an event",
		"say: hi\nthink opne: x":               `test:2: "opne" has no place here`,
		"say: hi\nthink open fault=cut":        "test:2: a stream that ends in a fault",
		"say: hi\n\xff":                        "test: line 2 is not UTF-8",
		"say: hi\ndeep: x":                     "test:2: no such deep call is under way; these are: acknowledge (run-1), think (run-2)",
		"say: hi\nclaim desk":                  `test:2: no stage is named "desk" yet`,
		planned + "heartbeat desk":             `test:9: "desk" has no such lease`,
		`input upkeep={"delivered":{"log":9}}`: "test:1: upkeep",
	} {
		scenario, err := replay.Parse("test", []byte(text))
		if err == nil {
			_, err = scenario.Run(t.Context(), replay.Options{})
		}
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := planned + handedOff
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	var want bytes.Buffer
	pass(t, clean, replay.Options{Transcript: &want})
	if !strings.Contains(want.String(), "user: 整理房间\n") {
		t.Fatalf("transcript:\n%s", &want)
	}
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": utf16,
		"blank lines": strings.ReplaceAll(clean, "\n", "\n\n"), "trailing spaces": strings.ReplaceAll(clean, "\n", " \t\n"),
		"indented": strings.ReplaceAll(clean, "\n", "\n\t"), "no last newline": strings.TrimSpace(clean),
	} {
		var got bytes.Buffer
		if pass(t, text, replay.Options{Transcript: &got}); got.String() != want.String() {
			t.Errorf("%s:\n%s", name, &got)
		}
	}
}

func TestUpdateChangesOnlyWhatNoLongerHolds(t *testing.T) {
	const before = "# A greeting.\nsay: Hi\n>   started think  \nthink: <intent>{\"relation\":\"noop\"}</intent><reply>Hello</reply>\n"
	got := run(t, before+"  > progress\n# Why it stops.\nignore x\n  > board phase=idle\n\ncancel", replay.Options{}).Updated()
	if want := before + "  > final answered: Hello\n  > board phase=idle\n# Why it stops.\nignore x\n\ncancel\n"; string(got) != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestUpdateFillsInAFileOfSteps(t *testing.T) {
	expectation := regexp.MustCompile(`(?m)^ *>.*\n( *[|+].*\n)*`)
	for name, text := range scenarios(t) {
		t.Run(name, func(t *testing.T) {
			pass(t, string(run(t, expectation.ReplaceAllString(text, ""), replay.Options{}).Updated()), replay.Options{})
		})
	}
}

func TestTheManualsExamplePasses(t *testing.T) {
	manual, err := os.ReadFile("../../docs/replay.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```replay")
	example, _, _ = strings.Cut(example, "```")
	pass(t, example, replay.Options{})
}

// FuzzFile checks that any file is refused with a line, or else runs, updates to one that passes, and exports.
func FuzzFile(f *testing.F) {
	for _, text := range scenarios(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		scenario, err := replay.Parse("test", []byte(text))
		var outcome *replay.Outcome
		if err == nil {
			outcome, err = scenario.Run(t.Context(), replay.Options{KeepJournal: true})
		}
		if err != nil {
			if _, ok := errors.AsType[*replay.Error](err); !ok && !strings.Contains(err.Error(), "line ") {
				t.Fatalf("no line in %v", err)
			}
			return
		}
		pass(t, string(outcome.Updated()), replay.Options{})
		if len(outcome.Journal) > 0 {
			roundTrip(t, outcome.Journal)
		}
	})
}

// These limits take more lines than a file written by hand should have.
func TestLimitsOfLongInput(t *testing.T) {
	events := func(count int) string { return "system uncut: tick\n" + strings.Repeat("and system: tick\n", count-1) }
	turns := strings.Repeat("say: Hi\nthink: <intent>{\"relation\":\"noop\"}</intent><reply>Hello</reply>\n", 12)
	for name, text := range map[string]string{
		"a window is cut at its size": events(63) + events(1) + "> started think",
		"too many events":             events(257) + "> refused too_large",
		"too long a text":             "say: " + strings.Repeat("a", 64<<10+1) + "\n> refused too_large",
		"a flood leaves room for a stop": "ignore started cancelled\n" + strings.Repeat(events(256), 4) + events(1) +
			"> refused rate_limited\nsay: Stop\n> reply",
		"old talk is condensed": "ignore started final\n" + turns + "> started summarize\nsummarize: Greetings.\n" +
			"say: Hi\n> started think summary=Greetings. talk.#=8",
	} {
		t.Run(name, func(t *testing.T) { pass(t, text, replay.Options{}) })
	}
}
