package playbook

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/plan"
)

const (
	examples = "../../docs/examples/playbooks"
	water    = `
name: water-plants
description: Water the plants in one room
examples: [water the plants in the kitchen]
params: {room: {type: string}}
stages:
  - {key: fill, goal: Fill the watering can}
  - {key: water, goal: "Water the plants in the ${room}"}
`
	pay = `
name: pay
description: Send money to a person
examples: [send 50 dollars to Alice, pay Bob 20]
cases: [{request: 给张三转 100 元, args: {to: 张三, amount: 100}}]
params: {to: {type: string}, amount: {type: number, maximum: 5000}, day: {type: string, format: date, default: "2000-01-01"}}
stages:
  - {key: send, goal: "Send ${amount} to ${to}", action: transfer, args: {to: "${to}", amount: "${amount}"}}
`
	report = `
name: weekly-report
description: Send the weekly report to Alice
examples: [send the weekly report to Alice]
params: {format: {type: string, enum: [pdf, plain_text], default: pdf}, urgent: {type: boolean, default: false}}
stages: [{goal: "Send the report as ${format}"}]
`
	lights = `
name: lights-off
description: Turn off the lights
examples: [turn off the lights, turn off the lights without fading]
params: {fading: {type: boolean, default: true}}
stages: [{goal: Turn off the lights}]
`
	wipe = `
name: wipe
description: Wipe the scratch disk
examples: [wipe the scratch disk]
stages: [{goal: Wipe the scratch disk, risk: high}]
`
)

// saturday is 2027-01-02 on the user's clock, and already Sunday in UTC.
var saturday = time.Date(2027, 1, 2, 20, 0, 0, 0, time.FixedZone("", -8*3600))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sources(texts ...string) []Source {
	return mapped(texts, func(text string) Source { return Source{Text: text} })
}

func load(text string) *blackboard.Playbook { return &must(Load(sources(text)))[0].Asset.Playbook }

func TestRoutes(t *testing.T) {
	const reuse, hybrid, fresh, clarify, reject = "reuse", "hybrid", "new", "clarify", "reject"
	const study, carol = `{"room":"study"}`, `{"to":"Carol","amount":75}`
	for _, c := range []struct {
		file, words, args string
		more              bool
		want              blackboard.Route
	}{
		{water, "water the plants in the kitchen", `{"room":"kitchen"}`, false, reuse},
		{water, "Hi! Could you please water my plants in the Living Room? Thanks", `{"room":"living room"}`, false, reuse},
		{water, "the ferns in the study need watering", study, false, reuse},
		{water, "throw out the plants in the study", study, false, fresh},
		{water, "did you water the plants in the study?", study, false, fresh},
		{water, "water the plants", ``, false, clarify},
		{water, "water the plants", `{"room":"kitchen"}`, false, clarify},
		{water, "water the plants in the study", `{"room":"kitchen"}`, false, fresh},
		{water, "water the plants in the kitchen", ``, false, fresh},
		{water, "water the plants in the master bedroom", `{"room":"bedroom"}`, false, fresh},
		{water, "don’t water the plants in the study", study, false, fresh},
		{water, "water the plants in the study but not the cactus", study, true, fresh},
		{water, "water the plants in the study if they are dry", study, true, fresh},
		{water, "water the plants in the study with rainwater", study, false, fresh},
		{water, "water the plants in the study tomorrow", study, false, fresh},
		{water, "water the plants in the study and the kitchen", study, false, fresh},
		{water, "water the plants in the study and the plants in the kitchen", study, false, fresh},
		{water, "water the plants in the study and empty the watering can", study, false, fresh},
		{water, "water the plants in the study. Feed the cat", study, false, fresh},
		{water, "water the plants in the study and look up the weather", study, true, hybrid},
		{water, "buy a can, then water the plants in the study", study, true, fresh},
		{water, "water the plants in the study, feed the cat, walk the dog, cook, iron", study, true, fresh},
		{water, "water the plants in the study", `{"room":"study","litres":2}`, false, fresh},

		{pay, "send 75 dollars to Carol", carol, false, reuse},
		{pay, "pay Carol $75", `{"to":"carol","amount":"$75"}`, false, reuse},
		{pay, "pay Carol 1,200.50", `{"to":"Carol","amount":1200.5}`, false, reuse},
		{pay, "给李四转 300 元", `{"to":"李四","amount":300}`, false, reuse},
		{pay, "pay Carol 75 tomorrow", `{"to":"Carol","amount":75,"day":"2027-01-03"}`, false, reuse},
		{pay, "pay Carol 75 on Friday", `{"to":"Carol","amount":75,"day":"Friday"}`, false, reuse},
		{pay, "pay Carol 75 tomorrow", `{"to":"Carol","amount":75,"day":"2027-01-04"}`, false, fresh},
		{pay, "pay Carol 75 next Friday", `{"to":"Carol","amount":75,"day":"2027-01-08"}`, false, fresh},
		{pay, "pay Carol 75 tomorrow", carol, false, fresh},
		{pay, "pay Carol", `{"to":"Carol","amount":50}`, false, clarify},
		{pay, "send 75 dollars to Carol", `{"to":"Carol","amount":50}`, false, fresh},
		{pay, "send 75 dollars to carol", `{"to":"Alice","amount":75}`, false, fresh},
		{pay, "send 750 dollars to Carol", carol, false, fresh},
		{pay, "send 75.5 dollars to Carol", carol, false, fresh},
		{pay, "send -75 dollars to Carol", carol, false, fresh},
		{pay, "send 75k dollars to Carol", carol, false, fresh},
		{pay, "send 75 euros to Carol", carol, false, fresh},
		{pay, "send 75 dollars to Caroline", carol, false, fresh},
		{pay, "send 75 dollars to Carol Smith", carol, false, fresh},
		{pay, "send 75 dollars to Carol and Bob", carol, false, fresh},
		{pay, "send 75 dollars to Carol and 75 to Bob", carol, false, fresh},
		{pay, "不要给李四转 300 元", `{"to":"李四","amount":300}`, false, fresh},
		{pay, "给李四转 3 万元", `{"to":"李四","amount":3}`, false, fresh},
		{pay, "给李四转 300 元，再查余额", `{"to":"李四","amount":300}`, false, fresh},
		{pay, "pay Carol 9000", `{"to":"Carol","amount":9000}`, false, reject},
		{pay, "pay ${stages.send.output} 75", `{"to":"${stages.send.output}","amount":75}`, false, fresh},

		{report, "send the weekly report to Alice", `{"format":"pdf"}`, false, reuse},
		{report, "send the urgent weekly report to Alice as plain text", `{"format":"Plain Text","urgent":true}`, false, reuse},
		{report, "send the weekly report to Alice as plain text", ``, false, fresh},
		{report, "send the urgent weekly report to Alice", ``, false, fresh},
		{report, "send the weekly report to Alice", `{"urgent":true}`, false, fresh},
		{report, "send the weekly report to bob", ``, false, fresh},
		{report, "send the csv report to Alice", ``, false, fresh},
		{report, "send the weekly report to Alice and me", ``, false, fresh},
		{report, "send the weekly report to me and Alice", ``, false, fresh},
		{report, "send the weekly report to Alice, then send it to us", ``, false, fresh},
		{report, "what is in the weekly report to Alice?", ``, false, fresh},

		{water, "water the study with bleach", study, false, fresh},
		{water, "water the plants in the study, actually the hall", study, true, fresh},
		{water, "water the plants in the study, tomorrow", study, true, fresh},
		{pay, "pay Carol 75 tomorrow, make it 30", `{"to":"Carol","amount":75,"day":"tomorrow"}`, true, fresh},
		{pay, "send 75 pesos to Carol tomorrow", `{"to":"Carol","amount":75,"day":"tomorrow"}`, false, fresh},
		{pay, "get 75 dollars from Carol", carol, false, fresh},
		{pay, "pay Carol 75 this Saturday", `{"to":"Carol","amount":75,"day":"Saturday"}`, false, fresh},
		{lights, "turn the lights off", ``, false, reuse},
		{lights, "turn on the lights", ``, false, fresh},
		{lights, "turn off the lights without fading", `{"fading":false}`, false, reuse},
		{lights, "turn off the lights without fading", ``, false, fresh},
		{wipe, "please wipe my scratch disk", ``, false, reuse},
		{wipe, "wipe the backup disk", ``, false, fresh},
	} {
		got := Route(load(c.file), Proposal{Words: c.words, Now: saturday, Args: json.RawMessage(c.args), More: c.more})
		if got.Route != c.want {
			t.Errorf("%q with %s: %s (%s), want %s", c.words, c.args, got.Route, got.Reason, c.want)
		}
	}
}

func TestGivingUpIsNoAnswer(t *testing.T) {
	for _, reply := range []string{"forget it", "Nevermind", "wait", "算了"} {
		if value := Answer(load(water), "room", reply); value != nil {
			t.Errorf("%q gave %s", reply, value)
		}
	}
}

// Whatever a user says and a model copies, a stage gets it as it is or the playbook does not run.
func TestValuesStayData(t *testing.T) {
	p := load(strings.Replace(pay, `action: transfer,`, `action: transfer, checkpoint: "${to} has it",`, 1))
	pieces := []string{"${", "}", "amount", "stages.send.output", "$", "{", `"`, `\`, "</stage_task>", "<stage_task>", "x", "output == 1 //", "é"}
	random, ran := rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		value := "v"
		for range 1 + random.IntN(5) {
			value += pieces[random.IntN(len(pieces))]
		}
		verdict := Route(p, Proposal{Words: "pay " + value + " 7", Args: encode(map[string]any{"to": value, "amount": 7})})
		if verdict.Route != blackboard.RouteReuse {
			continue
		}
		ran++
		stage := verdict.Stages[0]
		checkpoint := must(plan.ReadCheckpoint(stage.Checkpoint))
		if stage.Goal != "Send 7 to "+value || string(stage.Args) != string(encode(map[string]any{"to": value, "amount": 7})) ||
			plan.BoundStages(stage.Args) != nil || checkpoint.Holds != nil || checkpoint.Verify != value+" has it" {
			t.Fatalf("%q became %s", value, encode(stage))
		}
	}
	if ran < 400 {
		t.Errorf("only %d of 500 ran", ran)
	}
}

func TestAStageThatParametersRuleOutIsBridged(t *testing.T) {
	p := load(`
name: ship
description: Ship a parcel
params: {kilos: {type: number}}
stages:
  - {key: weigh, goal: Weigh}
  - {key: crate, goal: Crate, when: kilos > 30}
  - {key: send, goal: Send}`)
	for kilos, want := range map[int]string{5: "weigh[] send[weigh] ", 50: "weigh[] crate[] send[] "} {
		got := ""
		for _, stage := range Route(p, Proposal{Words: fmt.Sprint("ship a parcel of ", kilos, " kilos"), Args: encode(map[string]int{"kilos": kilos})}).Stages {
			got += fmt.Sprint(stage.Key, stage.After, " ")
		}
		if got != want {
			t.Errorf("%d kilos: %s, want %s", kilos, got, want)
		}
	}
}

func TestBadFilesNameTheirFault(t *testing.T) {
	for _, c := range [][3]string{
		{"stages:", "stagez:", `[6:1] unknown field "stagez"`},
		{"goal: Fill", "gaol: Fill", `unknown field "gaol"`},
		{"${room}", "${rom}", `"rom" is not among the params`},
		{"${room}", "${room", "no closing }"},
		{"${room}", "${stages.fill.output}", "only args and when"},
		{"key: water,", "key: fill,", "its key is taken"},
		{"key: fill,", "key: fill, after: [water],", `no stage before it has the key "water"`},
		{"key: fill,", "key: fill, validators: [nope],", `no validator named "nope"`},
		{"key: fill,", "key: fill, checkpoint: output.x == room,", "read it from args"},
		{"key: fill,", "key: fill, when: 'room ==',", "when:"},
		{"type: string", "type: text", "params.room"},
		{"type: string", "type: string, default: 4", "params.room.default"},
		{"name: water-plants", "name: a/b", "name: must be"},
		{"stages:", "data: secret\nstages:", "data: must be"},
		{"stages:", "cases: [{request: water the plants}]\nstages:", "cases[0]: the route is clarify"},
		{"stages:", "---\nstages:", "several YAML documents"},
		{water, "name: loop\nkind: fragment\nstages: [{use: loop}]", "uses itself"},
		{water, "", "name: must be"},
	} {
		_, err := Load([]Source{{"a.yaml", strings.Replace(water, c[0], c[1], 1)}})
		if err == nil || !strings.Contains(err.Error(), c[2]) || !strings.HasPrefix(err.Error(), "a.yaml: ") {
			t.Errorf("with %q: %v, want %q", c[1], err, c[2])
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := must(Load(sources(water)))[0].digest()
	for _, text := range []string{"\uFEFF" + water, strings.ReplaceAll(water, "\n", "\r\n"), "# A note\n---" + water + "\n\n"} {
		if got := must(Load(sources(text)))[0].digest(); got != want {
			t.Errorf("%q reads otherwise", text)
		}
	}
}

func FuzzRoute(f *testing.F) {
	f.Add(pay, "pay Carol 1,200.50 on Friday", `{"to":"Carol","amount":1200.5,"day":"friday"}`)
	f.Add(water, "别 water é\xff", `{"room":["é",{"a":true}]}`)
	f.Fuzz(func(t *testing.T, file, words, args string) {
		batch, err := Load(sources(file))
		if err != nil || batch[0].Asset.Kind != Workflow {
			return
		}
		verdict := Route(&batch[0].Asset.Playbook, Proposal{Words: words, Now: saturday, Args: json.RawMessage(args)})
		if Hit(verdict.Route) != (len(verdict.Stages) > 0) {
			t.Errorf("%s with %d stages", verdict.Route, len(verdict.Stages))
		}
	})
}
