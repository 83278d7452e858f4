package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/handoff"
)

func thousandTools() (tools []Tool) {
	for system := range strings.FieldsSeq("billing crm wiki calendar warehouse payroll helpdesk mail storage shipping") {
		for verb := range strings.FieldsSeq("list find create update delete archive export import share count") {
			for noun := range strings.FieldsSeq("invoice contact page event parcel salary ticket draft folder label") {
				description := fmt.Sprintf("Use this to %s a %s in the %s system, by its id or by a query.", verb, noun, system)
				tools = append(tools, Query(system+"__"+verb+"_"+noun, description, func(context.Context, textArgs) (string, error) { return "ok", nil }))
			}
		}
	}
	return tools
}

func TestManyToolsGiveASmallPrompt(t *testing.T) {
	b := newBench(t)
	b.options.Tools = append(thousandTools(), Query("weather", "查询城市的天气预报", func(context.Context, textArgs) (string, error) { return "晴", nil }))
	b.claim.Handoff.Task.Goal = "Export the tickets from the helpdesk"
	b.script(call(findTools, `{"text":"明天的天气"}`), say("Done."))
	b.expect(handoff.OutcomeSuccess, "Done.")
	for i, want := range []string{"helpdesk__export_ticket", "weather"} {
		if r := b.server.Requests("act")[i]; !slices.Contains(r.Tools, want) || !slices.Contains(r.Tools, findTools) || len(r.Body) > 10<<10 {
			t.Errorf("round %d has %d bytes and offers %v", i+1, len(r.Body), r.Tools)
		}
	}
}

func TestLargeCatalogueFitsARequest(t *testing.T) {
	tools := thousandTools()
	for i := range tools {
		text := strings.Repeat("long ", 400)
		tools[i].Description, tools[i].Args = text, encode(map[string]string{"description": text})
	}
	agent, err := New(Options{Tools: tools})
	if err != nil {
		t.Fatal(err)
	}
	if actions := agent.Catalogue(); len(actions) != len(tools) || len(encode(actions)) > 1<<20 || agent.Actions() != nil {
		t.Errorf("%d actions take %d bytes", len(actions), len(encode(actions)))
	}
}

func TestFailingToolSinks(t *testing.T) {
	box, err := newToolbox(thousandTools(), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	best := func() string { return box.search("export invoice", 3, nil)[0] }
	first := best()
	box.byName[first].tally(Errorf(BadArguments, "the model's fault"))
	if best() != first {
		t.Error("bad arguments counted against the tool")
	}
	box.byName[first].tally(errors.New("down"))
	if best() == first {
		t.Error("a failure did not count")
	}
}

func TestBadToolsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Options){
		"letters":    func(o *Options) { o.Tools[0].Name = "a b" },
		"taken":      func(o *Options) { o.Tools[0].Name = "echo" },
		"no Run":     func(o *Options) { o.Tools[0].Run = nil },
		"schema":     func(o *Options) { o.Tools[0].Args = []byte(`{"type":1}`) },
		"unexpected": func(o *Options) { o.Tools[0].Validators = []string{"a >"} },
		"pattern":    func(o *Options) { o.Deny = []string{"["} },
	} {
		options := newBench(t).options
		spoil(&options)
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkChooseAmong1000Tools(b *testing.B) {
	agent, err := New(Options{Tools: thousandTools()})
	if err != nil {
		b.Fatal(err)
	}
	t := &task{Agent: agent, toolbox: agent.toolbox}
	t.claim.Handoff.Task.Goal = "Find the unpaid invoices in the billing system and export them to a shared folder"
	for b.Loop() {
		t.offer(&thread{turns: &t.progress.Turns})
	}
}
