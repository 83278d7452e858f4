package playbook

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/testmodel"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func installed(t testing.TB, embedder Embedder, texts ...string) *Registry {
	r := NewRegistry(memstore.New(), embedder)
	check(t, r.Install(t.Context(), must(Load(sources(texts...)))))
	check(t, r.Embed(t.Context()))
	return r
}

func offers(r *Registry, session, text string, scopes ...string) string {
	return strings.Join(mapped(r.Offer(context.Background(), session, blackboard.Profile{Scopes: scopes}, text), func(p blackboard.Playbook) string {
		return fmt.Sprint(p.Name, "@", p.Version, map[bool]string{true: "?"}[p.Shadow])
	}), " ")
}

func want(t *testing.T, got, wanted string) {
	t.Helper()
	if got != wanted {
		t.Errorf("got %q, want %q", got, wanted)
	}
}

func simple(name, description, more string) string {
	return fmt.Sprintf("name: %s\ndescription: %s\nstages: [{goal: Do it}]\n%s", name, description, more)
}

func TestAVersionsLifeAsAnotherNodeSeesIt(t *testing.T) {
	ctx, a := t.Context(), installed(t, nil, water)
	b := NewRegistry(a.store, nil)
	seen := func(session string) string { check(t, b.Refresh(ctx)); return offers(b, session, "water my plants") }
	second := strings.Replace(water, "Fill the", "Rinse and fill the", 1)
	for range 2 {
		want(t, fmt.Sprint(must(a.Import(ctx, sources(second)))[0].Version), "2")
	}
	want(t, seen("s"), "water-plants@1")
	for _, after := range []string{"water-plants@1", "water-plants@1 water-plants@2?"} {
		must(a.Promote(ctx, "water-plants", Promotion{}))
		want(t, seen("s"), after)
	}
	must(b.Promote(ctx, "water-plants", Promotion{To: Canary, Share: 0.25}))
	canaries := 0
	for i := range 1000 {
		canaries += strings.Count(seen(fmt.Sprint(i)), "@2")
	}
	if canaries < 200 || canaries > 300 {
		t.Errorf("the canary served %d of 1000", canaries)
	}
	must(a.Promote(ctx, "water-plants", Promotion{}))
	want(t, seen("s"), "water-plants@2")
	must(a.Retire(ctx, "water-plants", 0))
	check(t, a.Install(ctx, must(Load(sources(water))))) // A restart.
	want(t, seen("s"), "")
	must(a.Promote(ctx, "water-plants", Promotion{Version: 1, To: Active}))
	want(t, seen("s"), "water-plants@1")
	want(t, must(b.Get(ctx, "water-plants", 2)).Source, second)
	check(t, a.Install(ctx, Batch{}))
	want(t, seen("s"), "")
}

func TestFailingCasesAndBadFilesGetNowhere(t *testing.T) {
	ctx, r := t.Context(), installed(t, nil)
	if _, err := r.Import(ctx, sources(pay, "name: broken")); err == nil || len(must(r.List(ctx, Filter{Limit: 9})).Playbooks) > 0 {
		t.Errorf("a batch with a bad file was taken: %v", err)
	}
	must(r.Import(ctx, sources(water+"cases: [{request: water the plants}]")))
	if _, err := r.Promote(ctx, "water-plants", Promotion{To: Active}); err == nil || r.InUse() || len(must(r.Validate(ctx, "water-plants", 0)).Problems) != 1 {
		t.Errorf("a failing case was passed over: %v", err)
	}
}

func TestNodesThatRaceLoseNothing(t *testing.T) {
	store := memstore.New()
	var nodes sync.WaitGroup
	for node := range 4 {
		nodes.Go(func() {
			r := NewRegistry(store, nil)
			for i := range 10 {
				must(r.Import(t.Context(), sources(simple("one", fmt.Sprint("Job ", node, i), ""))))
				r.Observe(blackboard.Record[any]{Payload: blackboard.RulingRecord{IntentID: "i", Ruling: brain.Ruling{Relation: brain.New}}})
				must(r.Stats(t.Context()))
			}
		})
	}
	nodes.Wait()
	r := NewRegistry(store, nil)
	want(t, fmt.Sprint(len(must(r.Get(t.Context(), "one", 0)).Versions), must(r.Stats(t.Context())).Requests), "40 40")
}

func TestANodeFollowsAStoreThatWasEmptied(t *testing.T) {
	r := installed(t, nil, water)
	r.store = installed(t, nil, pay).store
	check(t, r.Refresh(t.Context()))
	want(t, offers(r, "s", "water the plants, send 5 dollars"), "pay@1")
}

func TestOffers(t *testing.T) {
	r := installed(t, nil,
		simple("lock", "Lock a card", "links: [replace, audit]"), simple("replace", "Order a substitute", ""),
		simple("audit", "Audit the books", "data: confidential"), simple("payroll", "Run payroll", "scopes: [hr]"),
		simple("wipe", "Wipe a disk", "risk: high"),
		simple("tip", "Tip driver", "params: {amount: {type: number}}"), simple("rate", "Rate the driver of a long trip", ""))
	want(t, offers(r, "s", "lock my card"), "lock@1 replace@1")
	want(t, offers(r, "s", "lock my card", "data:restricted"), "lock@1 replace@1 audit@1")
	want(t, offers(r, "s", "run payroll, wipe disk", "data:internal"), "")
	want(t, offers(r, "s", "run payroll", "hr"), "payroll@1")
	want(t, offers(r, "s", "what is the weather"), "")
	want(t, offers(r, "s", "tip driver"), "rate@1 tip@1")
	want(t, offers(r, "s", "tip driver 5"), "tip@1 rate@1")
	r.Served("tip driver Zed 9", "rate", true)
	want(t, offers(r, "other", "tip driver 5"), "rate@1 tip@1")
	r.Served("tip driver 3", "rate", false)
	want(t, offers(r, "other", "tip driver 5"), "tip@1 rate@1")
}

// synonyms knows that to irrigate is to water, and can hang.
type synonyms struct {
	calls atomic.Int32
	hangs bool
}

func (*synonyms) Model() string { return "synonyms" }

func (s *synonyms) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if s.calls.Add(1); s.hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return mapped(texts, func(text string) []float32 {
		return testmodel.WordVector(strings.ReplaceAll(text, "irrigate", "water"))
	}), nil
}

func TestEmbeddingsArePaidForOnceAndNeverHoldATurn(t *testing.T) {
	first := installed(t, &synonyms{}, water, pay)
	want(t, offers(first, "s", "irrigate"), "water-plants@1")
	hanging := &synonyms{hangs: true}
	second := NewRegistry(first.store, hanging)
	check(t, second.Refresh(t.Context()))
	check(t, second.Embed(t.Context()))
	for range 3 {
		want(t, offers(second, "s", "water"), "water-plants@1")
	}
	want(t, fmt.Sprint(hanging.calls.Load()), "1")
}

func TestADraftKeepsNoParticulars(t *testing.T) {
	r := installed(t, nil)
	draft := must(r.Learn(t.Context(), "Refund 48.50 to Maria Lopez for order A-7731 and write to maria@example.com about the teapot", []brain.Stage{
		{Key: "find-maria", Goal: "Find order A-7731 of Maria Lopez", Action: "lookup", Args: json.RawMessage(`{"order":"A-7731"}`), ContextSummary: "She is diabetic"},
		{Key: "pay", Goal: "Refund 48.50 to card 4242", After: []string{"find-maria"}, Action: "refund", Risk: handoff.RiskHigh,
			Args: json.RawMessage(`{"id":"${stages.find-maria.output.id}","memo":"sorry about the divorce"}`)},
		{Key: "mail", Goal: "Write to maria@example.com about the teapot", After: []string{}},
	}))
	source := must(r.Get(t.Context(), draft.Name, 0)).Source
	for _, particular := range []string{"48", "maria", "lopez", "7731", "example.com", "teapot", "diabetic", "4242", "divorce"} {
		if strings.Contains(strings.ToLower(source), particular) {
			t.Errorf("%q is in\n%s", particular, source)
		}
	}
	if draft.Status != Draft || r.InUse() || !strings.Contains(source, "${stages.step1.output.id}") || !strings.Contains(source, "Find order ${order} of") {
		t.Errorf("the %s is\n%s", draft.Status, source)
	}
}

func TestAValueThatNoParameterCanReplaceMakesNoDraft(t *testing.T) {
	for args, learned := range map[string]bool{
		`{"sum":"${stages.find-1.output.items[0].paid} + ${stages.find-1.output.tax2}"}`: true,
		`{"sum":"${stages.find-1.output.paid - 12.5}"}`:                                  false,
		`{"who":"${filter(stages.find-1.output, .name == 'lopez')}"}`:                    false,
		`{"who":"${stages.find-1.output.Maria}"}`:                                        false,
		`{"shares":{"Maria":40}}`:                                                        false,
	} {
		source, err := Generalize("Refund Maria 40", []brain.Stage{{Key: "find-1", Goal: "Find it"}, {Key: "pay", Goal: "Pay", Action: "pay", Args: json.RawMessage(args)}})
		if (err == nil) != learned {
			t.Errorf("%s: %v\n%s", args, err, source.Text)
		}
	}
}

func TestALearnedDraftServesOtherValuesOnceAPersonNamesIt(t *testing.T) {
	ctx, r := t.Context(), installed(t, nil)
	learn := func(goal string) string {
		stage := brain.Stage{Key: "pay", Goal: goal, Action: "refund", Args: json.RawMessage(`{"amount":40,"ticket":"T-1001"}`)}
		return must(r.Learn(ctx, "Refund 40 on ticket T-1001", []brain.Stage{stage})).Name
	}
	name := learn("Refund 40")
	want(t, learn("Pay back 40"), name)
	if _, err := r.Promote(ctx, name, Promotion{To: Active}); err == nil || r.InUse() {
		t.Fatal("a version that nobody named was promoted")
	}
	must(r.Promote(ctx, name, Promotion{Version: 1, To: Active}))
	const request, args = "Refund 7 on ticket T-2", `{"amount":7,"ticket":"T-2"}`
	verdict := Route(&r.Offer(ctx, "s", blackboard.Profile{}, request)[0], Proposal{Words: request, Args: json.RawMessage(args)})
	want(t, fmt.Sprint(verdict.Route, verdict.Reason, string(verdict.Params)), fmt.Sprint(blackboard.RouteReuse, "", args))
}
