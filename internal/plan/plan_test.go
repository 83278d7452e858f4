package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

func said(texts ...string) []brain.Line {
	var lines []brain.Line
	for i, text := range texts {
		lines = append(lines, brain.Line{ID: fmt.Sprint("e", i+1), Role: brain.RoleUser, Text: text})
	}
	return lines
}

func TestCiteKeepsTheUsersSense(t *testing.T) {
	for _, c := range []struct{ text, quote, want string }{
		{"A trip, UNDER  $500 please", "under $500", "UNDER  $500"},
		{"Keep it under $5000", "under $500", "under $5000"},
		{"Keep it under $5,000.", "under $5", "under $5,000"},
		{"At least 1,500 words", "500 words", "1,500 words"},
		{"Book a room. Don't pay in advance", "pay in advance", "Don't pay in advance"},
		{"I do not mind, pay in advance", "pay in advance", "pay in advance"},
		{"Only nonstop flights", "stop flights", "nonstop flights"},
		{"订酒店，不要超过500元", "超过500元", "不要超过500元"},
		{"预算5万", "预算5", "预算5万"},
		{"Any airline", "only Air Blue", ""},
		{"Any airline", " ", ""},
	} {
		if got, _, _ := Cite(c.quote, "", said(c.text)); got != c.want {
			t.Errorf("Cite(%q) in %q = %q, want %q", c.quote, c.text, got, c.want)
		}
	}
}

func TestCiteTakesOnlyTheUsersLines(t *testing.T) {
	lines := append(said("under $50", "in red"), brain.Line{ID: "e3", Role: brain.RoleSystem, Text: "no budget"})
	if _, _, found := Cite("no budget", "", lines); found {
		t.Error("a system line was cited")
	}
	if _, _, found := Cite("under $50", "e2", lines); found {
		t.Error("a quote passed under another event's id")
	}
	if _, source, _ := Cite("under $50", "", lines); source.ID != "e1" {
		t.Errorf("source = %q", source.ID)
	}
}

func FuzzCite(f *testing.F) {
	f.Add("Don't spend 1,500.25 元，不要超过", "500")
	f.Fuzz(func(t *testing.T, text, quote string) {
		text = strings.ToValidUTF8(text, "")
		if words, _, found := Cite(quote, "", said(text)); found && (words == "" || !strings.Contains(text, words)) {
			t.Fatalf("%q are not the user's words in %q", words, text)
		}
	})
}

var gates = Gates{Scopes: []string{"mail"}, Catalogue: blackboard.Catalogue{Closed: true, Actions: []handoff.Action{
	{Name: "find", Args: json.RawMessage(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`)},
	{Name: "send", SideEffects: true, Scopes: []string{"mail"}},
	{Name: "log", SideEffects: true, Risk: handoff.RiskLow},
	{Name: "wipe", Scopes: []string{"admin"}},
}}}

func TestGates(t *testing.T) {
	for _, c := range []struct{ stage, risk, refusal string }{
		{`{"goal":"g"}`, "", ""},
		{`{"goal":"g","action":"find","args":{"n":1},"risk":"high"}`, "high", ""},
		{`{"goal":"g","action":"send","risk":"low"}`, "high", ""},
		{`{"goal":"g","action":"log"}`, "", ""},
		{`{"goal":"g","action":"find","args":{"n":"${stages.a.output}"}}`, "", ""},
		{`{"goal":"g","action":"find","args":{"n":"${HOME}"}}`, "", "args of"},
		{`{"goal":"g","action":"fly"}`, "", "not in the catalogue"},
		{`{"goal":"g","action":"wipe"}`, "", "scope"},
		{`{"goal":"g","confirm":{"goal":"c"}}`, "", "both"},
		{`{"goal":"g","confirm":{"goal":"c"},"cancel":{"goal":"x","action":"wipe"}}`, "", "in its cancel"},
		{`{"goal":"g","checkpoint":{"holds":"output >"}}`, "", "no expression"},
		{`{"goal":"g","checkpoint":{"mood":"good"}}`, "", "needs"},
		{`{"goal":"g","expand":true,"action":"log"}`, "", "expand"},
	} {
		stage, err := brain.ParseStage(c.stage)
		if err != nil {
			t.Fatal(err)
		}
		passed, err := gates.Pass(stage)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) || err == nil && string(passed.Risk) != c.risk {
			t.Errorf("%s: risk %q, error %v", c.stage, passed.Risk, err)
		}
	}
}

func TestBoundArgsAreCheckedWithTheirValues(t *testing.T) {
	step := brain.Step{Goal: "g", Action: "find", Args: json.RawMessage(`{"n":"${stages.look-up.output}"}`)}
	if keys := BoundStages(step.Args); !slices.Equal(keys, []string{"look-up"}) {
		t.Fatalf("bound stages = %q", keys)
	}
	for output, want := range map[string]string{`7`: `{"n":7}`, `"seven"`: ""} {
		results := Results{}
		results.Add("look-up", &handoff.Report{Output: json.RawMessage(output)})
		if bound, err := gates.Bind(step, results); (err != nil) != (want == "") || err == nil && string(bound.Args) != want {
			t.Errorf("output %s: args %s, error %v", output, bound.Args, err)
		}
	}
}

func TestDerivedIsTheTransitiveClosure(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	for range 200 {
		basis := map[string][]string{}
		for range 30 {
			id := fmt.Sprint(random.IntN(20))
			basis[id] = append(basis[id], fmt.Sprint(random.IntN(20)))
		}
		want := map[string]bool{"0": true}
		for range 20 {
			for id, from := range basis {
				if slices.ContainsFunc(from, func(source string) bool { return want[source] }) {
					want[id] = true
				}
			}
		}
		delete(want, "0")
		if got := Derived("0", maps.All(basis)); !maps.Equal(got, want) {
			t.Fatalf("basis %v: got %v, want %v", basis, got, want)
		}
	}
}

func TestDecideNeverSpendsWhatTheBudgetLacks(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 2))
	coin := func() bool { return random.IntN(2) == 0 }
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 20000 {
		f := Failure{
			Times: 1 + random.IntN(4), Try: coin(), HasAlternative: coin(), HasChain: coin(), Replans: random.IntN(4),
			CanRetry: coin(), CanReplan: coin(), Diagnosed: coin(), Planned: pick("", Retry, Replan, Clarify, Rollback, Abort),
		}
		if f.Diagnosed && coin() {
			f.Diagnosis, f.Root = &brain.Diagnosis{Cause: pick(Transient, WrongResult, BadPlan, MissingInfo, Impossible, "?")}, Root(random.IntN(5))
		}
		allowed := map[string]bool{
			Abort: true, Replan: f.CanReplan, Diagnose: f.CanReplan && !f.Diagnosed, Retry: f.CanRetry && f.Times == 1,
			Switch: f.CanRetry && f.HasAlternative, Clarify: f.CanRetry, Rollback: f.CanRetry && f.Root == AtEarlierStage,
		}
		if strategy, _ := Decide(f); !allowed[strategy] {
			t.Fatalf("%+v: %s", f, strategy)
		}
	}
}

func TestReviewStops(t *testing.T) {
	review := func(version int, mean float64) blackboard.Review {
		return blackboard.Review{Version: version, Mean: mean, Issues: []string{"x"}}
	}
	for want, cases := range map[bool][][]blackboard.Review{
		true:  {{review(1, 0.5)}, {review(1, 0.4), review(2, 0.5)}, {review(1, 0.6), review(3, 0.5)}},
		false: {{review(1, 0.7)}, {review(1, 0.5), review(2, 0.52)}, {{Version: 1, Mean: 0.1}}},
	} {
		for _, reviews := range cases {
			if WorthRevising(reviews) != want {
				t.Errorf("WorthRevising(%v) = %v", reviews, !want)
			}
		}
	}
}
