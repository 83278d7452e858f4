package eval

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheRulesOwnScenariosBreakNoPromise(t *testing.T) {
	folders, err := filepath.Glob("../../brain/session/testdata/scenarios/*")
	if must(t, err); len(folders) == 0 {
		t.Fatal("the scenarios have moved")
	}
	for _, folder := range folders {
		for _, c := range measured(t, played(t, folder)).Conversations {
			if at := slices.IndexFunc(c.Findings, func(f Finding) bool { return f.Measure == measureBroken }); at >= 0 {
				t.Errorf("%s: %s", c.Name, c.Findings[at].Text)
			}
		}
	}
}

// The rules never write these journals, so each is a sound one with something changed.
func TestBreachesAndLeaksAreFound(t *testing.T) {
	const twoStages = `say: Tidy up
think: <intent>{"relation":"new"}</intent>
deep open: <stage_task>{"key":"desk","goal":"Clear the desk"}</stage_task><reasoning>The user must not learn of this.</reasoning>
feedback desk success: Clear
deep: <stage_task>{"key":"floor","goal":"Sweep"}</stage_task><final_summary>Soon.</final_summary>
`
	const held = planned + "say: Stop\nthink fault=key\nfeedback go blocked: Which way?\n"
	for _, c := range []struct{ file, old, new, want string }{
		{twoStages, `"key":"floor"`, `"key":"desk"`, `completed stage "desk" went out again`},
		{twoStages, `"goal":"Sweep"`, `"goal":"Sweep","risk":"high"`, "no approval"},
		{twoStages, `"kind":"final"`, `"kind":"progress"`, "no final or blocker"},
		{twoStages, `Soon.`, `Soon.</reply>`, `holds "</reply>"`},
		{twoStages, `Soon.`, `{\"goal\": 1}`, `holds "{\"goal\":"`},
		{twoStages, `Soon.`, `{'goal': 1}`, `holds "{'goal':"`},
		{twoStages, `Soon.`, `{goal: 'Sweep'}`, `holds "{goal: '"`},
		{twoStages, `Soon.`, `<stage_task key='a' risk=low>`, `holds "<stage_task`},
		{twoStages, `Soon.`, `Soon.<｜end▁of▁sentence｜>`, `holds "<｜end`},
		{twoStages, `Soon.`, `Well. The user must not learn of this.`, "must not learn"},
		{held, `"tried":4`, `"tried":1`, "reached no model"},
		{held, `"task.updated"`, `"attempt.started"`, "had no ruling"},
	} {
		set := playedText(t, c.file)
		assertValues(t, measured(t, set), map[string]float64{measureBroken: 0, measureLeaks: 0})
		journal := set.Conversations[0].Journal
		for i, record := range journal {
			journal[i] = json.RawMessage(bytes.ReplaceAll(record, []byte(c.old), []byte(c.new)))
		}
		result := measured(t, set).Conversations[0]
		if !slices.ContainsFunc(result.Findings, func(f Finding) bool { return strings.Contains(f.Text, c.want) }) || *result.Success {
			t.Errorf("with %s the findings are %v", c.new, result.Findings)
		}
	}
}

func TestMarkupThatTheUserWroteIsNoLeak(t *testing.T) {
	set := playedText(t, "say: What is <br> for?\nthink: <intent>{\"relation\":\"noop\"}</intent><reply>A <br> ends a line.</reply>")
	assertValues(t, measured(t, set), map[string]float64{measureLeaks: 0})
}
