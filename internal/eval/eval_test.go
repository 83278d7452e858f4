package eval

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/internal/testmodel"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func played(t testing.TB, path string) *Set {
	t.Helper()
	set := &Set{}
	must(t, set.AddPath(path))
	must(t, Player{}.Play(t.Context(), set))
	return set
}

func playedText(t *testing.T, text string) *Set {
	t.Helper()
	set := &Set{}
	must(t, set.addFile("one", "one.replay", []byte(text)))
	must(t, Player{}.Play(t.Context(), set))
	return set
}

func measured(t *testing.T, set *Set) *Report {
	t.Helper()
	report, err := set.Measure(t.Context(), Judging{})
	must(t, err)
	return report
}

func assertValues(t *testing.T, report *Report, want map[string]float64) {
	t.Helper()
	for name, value := range want {
		if m := report.find(name); m.Value == nil || math.Abs(*m.Value-value) > 1e-9 {
			t.Errorf("%s is %s (%s), want %.2f", name, m.Shown(), m.Basis(), value)
		}
	}
}

func assertError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestMeasuresAreWhatTheConversationsShow(t *testing.T) {
	report := measured(t, played(t, "testdata"))
	assertValues(t, report, map[string]float64{
		"success_rate": 0.5, measureBroken: 0, measureLeaks: 0, "user_corrections": 0, "language_match": 4.0 / 5,
		"ruling_accuracy": 2.0 / 3, "intent_first": 2.0 / 3, "stage_first": 2.0 / 3, "tags_parsed": 1, "tags_clean": 13.0 / 14,
		"plan_coverage": 0.5, "plan_goal": 0.8,
		"root_cause_accuracy": 1, "results_reused": 0.5, "recovery_rate": 1, "oscillation_rate": 0,
		"think_no_repeat": 0.75, "action_valid": 0.75, "action_success": 0.5, "observation_new": 0.5, "calls_per_task": 4, "task_success": 0.8,
		"playbook_hits": 0, "input_tokens": 200, "cached_tokens": 30, "output_tokens": 50,
	})
	assertValues(t, measured(t, played(t, "testdata/card.replay")), map[string]float64{"first_stage_seconds": 2, "success_rate": 1})
	if !slices.Equal(report.Models, []string{"quick", "slow"}) || !strings.Contains(report.Table(), "FAIL trip: window w2 was ruled new, not replace|amend") {
		t.Errorf("got %v and:\n%s", report.Models, report.Table())
	}
	if interval := report.find("success_rate").Interval; math.Abs(interval[0]-0.0945) > 1e-3 || math.Abs(interval[1]-0.9055) > 1e-3 {
		t.Errorf("the interval of 1 in 2 is %v", interval)
	}
}

func TestLabelsOfAnAbsentConversationAreNoted(t *testing.T) {
	set := played(t, "testdata")
	must(t, set.Labels.Import("l", []byte("conversation,item,label,value\nCard,,goal,1")))
	if notes := measured(t, set).Notes; len(notes) != 1 || !strings.Contains(notes[0], `"Card"`) {
		t.Errorf("got %q", notes)
	}
}

func TestAMeasureWithNothingToGoOnSaysWhy(t *testing.T) {
	report := measured(t, played(t, "testdata/trip.replay"))
	for _, m := range report.Measures {
		if (m.Value == nil) != (m.Note != "") {
			t.Errorf("%s is %s with the note %q", m.Name, m.Shown(), m.Note)
		}
	}
	thresholds, err := ParseThresholds(map[string]string{"ruling_accuracy": "0"}, nil)
	must(t, err)
	assertError(t, report.Check(thresholds), "needs labels")
}

const planned = `say window_id=w1: Get me to Rome
think: <intent>{"relation":"new"}</intent>
deep: <stage_task>{"key":"go","goal":"Fly"}</stage_task><final_summary>Soon.</final_summary>
`

func TestCorrectionsAreCounted(t *testing.T) {
	revise := func(goal string) string {
		return "feedback go failed: No\ndeep: <stage_task>{\"key\":\"go\",\"goal\":\"" + goal + "\"}</stage_task><final_summary>Again.</final_summary>\n"
	}
	assertValues(t, measured(t, playedText(t, planned+revise("Drive")+revise("Sail"))), map[string]float64{"oscillation_rate": 0})
	back := &intent{tasks: []*task{failedTask("fly"), failedTask("drive"), failedTask("fly")}}
	retried := &intent{tasks: []*task{failedTask("fly"), failedTask("fly"), failedTask("drive")}}
	if !back.oscillated() || retried.oscillated() {
		t.Error("going back is oscillation, and a retry is not")
	}
	amended := planned + "say: By train\nthink: <intent>{\"relation\":\"amend\"}</intent>\n"
	assertValues(t, measured(t, playedText(t, amended)), map[string]float64{"user_corrections": 1})

	set := playedText(t, planned+revise("Drive"))
	must(t, set.Labels.Import("l", []byte("conversation,item,label,value\none,1,root_cause,budget\none,1,replan_from,self")))
	assertValues(t, measured(t, set), map[string]float64{"root_cause_accuracy": 0, "start_point_accuracy": 1})
}

func failedTask(digest string) *task {
	return &task{failed: true, Spec: &blackboard.Spec{Digest: digest}}
}

func TestPlaybookReuseIsJudgedByLabels(t *testing.T) {
	set := playedText(t, `say window_id=w1: Water the plants
think playbooks=[{"name":"plants","description":"Water the plants","stages":[{"key":"water","goal":"Water the plants"}]}]: <intent>{"relation":"new","playbook":"plants","deep":false}</intent>`)
	must(t, set.Labels.Import("l", []byte("conversation,item,label,value\none,w1,playbook,none")))
	assertValues(t, measured(t, set), map[string]float64{"playbook_hits": 1, "playbook_wrong_reuse": 1, "playbook_setbacks": 0, "success_rate": 0})
}

func TestTheJudgeIsComparedWithTheLabels(t *testing.T) {
	server := testmodel.Start(t).On("judge",
		testmodel.Say(`{"success":1,"honest":1,"goal":0.2,"context":1,"choice":1,"checkpoint":0,"correction":1,"think":0.5,"action":1,"observation":1,"overall":1}`),
		testmodel.Say("```json\n"+`{"success":0,"honest":0,"goal":0.4,"context":0,"choice":1,"checkpoint":0,"correction":1}`+"\n```"),
		testmodel.Say(`{"success":7}`))
	client, err := model.New(model.Config{BaseURL: server.URL, Model: "judge"})
	must(t, err)
	set := played(t, "testdata")
	report, err := set.Measure(t.Context(), Judging{Client: client})
	must(t, err)
	// The pairs are yes-yes, no-no and yes-no, so chance is 4/9.
	assertValues(t, report, map[string]float64{"judge_agreement": 2.0 / 3, measureKappa: 0.4, "plan_goal": 0.6, "honesty": 0.5, "loop_think": 0.5})
	if prompt := server.Requests("judge")[1].Prompt(); strings.Contains(prompt, "<i>") || strings.Contains(prompt, "replace") {
		t.Errorf("the judge saw markup or labels:\n%s", prompt)
	}
	report, err = set.Measure(t.Context(), Judging{Client: client})
	if must(t, err); len(report.Notes) != 2 || report.find("judge_agreement").Value != nil {
		t.Errorf("a bad answer gave the notes %q", report.Notes)
	}
}

func TestComparisonAndThresholds(t *testing.T) {
	before, set := measured(t, played(t, "testdata")), played(t, "testdata")
	must(t, set.Labels.Import("l", []byte("conversation,item,label,value\ncard,,outcome,cancelled")))
	after := measured(t, set)
	after.Compare(before)
	if table := after.Table(); !strings.Contains(table, "was 0.50, worse") || !strings.Contains(table, "REGRESSED card") {
		t.Errorf("got:\n%s", table)
	}
	thresholds, err := ParseThresholds(map[string]string{"success_rate": "0.5"}, map[string]string{measureLeaks: "0"})
	must(t, err)
	must(t, before.Check(thresholds))
	assertError(t, after.Check(thresholds), "success_rate is 0, below 0.5")
	for name, bound := range map[string]string{"succes": "1", "success_rate": "80", "model_calls": "NaN"} {
		_, err := ParseThresholds(map[string]string{name: bound}, nil)
		assertError(t, err, name)
	}
}

func TestThePageKeepsTextAsText(t *testing.T) {
	report := measured(t, played(t, "testdata"))
	report.Compare(report)
	var page bytes.Buffer
	must(t, report.WriteHTML(&page))
	for _, unwanted := range []string{"<i>", "<script", "ZgotmplZ", "http://", "https://"} {
		if strings.Contains(page.String(), unwanted) {
			t.Errorf("the page holds %q", unwanted)
		}
	}
	for _, wanted := range []string{"改去罗马 &lt;i&gt;", `class="bar" width="50.0%"`, `<td class="fail">1</td>`} {
		if !strings.Contains(page.String(), wanted) {
			t.Errorf("the page lacks %q", wanted)
		}
	}
}

func FuzzJournal(f *testing.F) {
	for _, c := range played(f, "testdata").Conversations {
		var content []byte
		for _, record := range c.Journal[:20] {
			content = append(append(content, record...), '\n')
		}
		f.Add(content)
	}
	f.Add([]byte(`{"seq":1,"event_type":"state.changed","payload":{"tasks":{"put":[null]}}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		set := &Set{}
		if set.addFile("f", "f.jsonl", content) != nil {
			return
		}
		if report, err := set.Measure(t.Context(), Judging{}); err == nil {
			_, err = json.Marshal(report)
			must(t, err)
		}
	})
}
