package session_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/llm"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/playbook"
	"github.com/taskagent/task-agent/internal/redistest"
	"github.com/taskagent/task-agent/internal/testmodel"
)

const (
	waterPlants = `
name: water-plants
description: Water the plants in one room
examples: [water the plants in the kitchen]
params: {room: {type: string}}
stages:
  - {key: fill, goal: Fill the watering can, action: tap}
  - {key: water, goal: "Water the plants in the ${room}"}
`
	namesWaterPlants = `<intent>{"relation":"new","playbook":"water-plants","args":{"room":"study"},"deep":false}</intent>`
	plansAfresh      = `<intent>{"relation":"new","summary":"Water the study's plants","deep":true}</intent>`
)

func withModel(tb testing.TB, server *testmodel.Server, options session.Options) *session.Service {
	client, err := model.New(model.Config{BaseURL: server.URL, Model: "test"})
	if err != nil {
		tb.Fatal(err)
	}
	options.Fast, options.Logger = llm.New(client, ""), quiet
	service, err := session.New(options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = service.Close(context.Background()) })
	return service
}

func folderOf(tb testing.TB, text string) session.PlaybookOptions {
	folder := tb.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "playbook.yaml"), []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return session.PlaybookOptions{Folder: folder}
}

func TestAPlaybookOfOneNodeServesOnAnother(t *testing.T) {
	t.Parallel()
	f, thinking := onRedis(t, redistest.New(t).URL()), testmodel.NewGate()
	server := testmodel.Start(t).On(testmodel.Any, testmodel.Say("NONE")).
		On("think", testmodel.Say(plansAfresh), testmodel.Say(namesWaterPlants).HoldAfter("", thinking)).
		On("deep", testmodel.Say("<final_summary>Nothing to do.</final_summary>"))
	actions := []handoff.Action{{Name: "tap"}}
	b := node{withModel(t, server, session.Options{Store: f.open(), Actions: actions}), t}
	b.turn("before", "water the plants in the study")
	if prompt := string(server.Requests("think")[0].Body); strings.Contains(strings.ToLower(prompt), "playbook") {
		t.Errorf("with no playbook, think was sent %s", prompt)
	}

	a := withModel(t, server, session.Options{Store: f.open(), Actions: actions, Playbooks: folderOf(t, waterPlants)})
	eventually(t, "the other node has the playbook", b.Playbooks().InUse)
	b.say("after", "water the plants in the study")
	receive(t, thinking.Reached())
	if prompt := string(server.Requests("think")[1].Body); !strings.Contains(prompt, "in one room") || strings.Contains(prompt, "kitchen") {
		t.Errorf("think must see the header and no example: %s", prompt)
	}
	// The turn keeps the version that it was offered.
	_, err := b.Playbooks().Import(t.Context(), []playbook.Source{{Text: strings.ReplaceAll(waterPlants, "key: ", "key: new-")}})
	must(t, err)
	_, err = b.Playbooks().Promote(t.Context(), "water-plants", playbook.Promotion{To: playbook.Active})
	must(t, err)
	thinking.Open()
	for _, key := range []string{"fill", "water"} {
		claim := b.await(key, handoff.ClaimRequest{})
		wantList(t, "the source", []handoff.Source{claim.Handoff.Dispatch.Source}, handoff.Playbook)
		b.finish(claim)
	}
	eventually(t, "both nodes' counts agree", func() bool {
		_, err := b.Playbooks().Stats(t.Context())
		must(t, err)
		stats, err := a.Playbooks().Stats(t.Context())
		must(t, err)
		return stats.Served == 1 && stats.Reuse == 1 && stats.HitRate == 1
	})
	wantList(t, "deep calls", []int{len(server.Requests("deep"))}, 1)
}

func TestASuccessfulPlanBecomesADraft(t *testing.T) {
	t.Parallel()
	server := testmodel.Start(t).On(testmodel.Any, testmodel.Say("NONE")).On("think", testmodel.Say(plansAfresh)).
		On("deep", testmodel.Say(stage("fill")+`<stage_task>{"key":"water","goal":"Water the plants in the study"}</stage_task>`))
	n := node{withModel(t, server, session.Options{Playbooks: session.PlaybookOptions{Learn: true}}), t}
	n.say("s", "water the plants in the study")
	n.finish(n.await("fill", handoff.ClaimRequest{}))
	_, err := n.Learn(t.Context(), "s", "")
	wantCode(t, err, blackboard.CodeNotFound)
	n.finish(n.await("water", handoff.ClaimRequest{}))
	var draft playbook.PlaybookDetail
	eventually(t, "there is a draft", func() bool {
		draft, err = n.Playbooks().Get(t.Context(), "learned-water-plants", 0)
		return err == nil
	})
	if draft.Status != playbook.Draft || n.Playbooks().InUse() || strings.Contains(draft.Source, "study") {
		t.Errorf("the %s is %s", draft.Status, draft.Source)
	}
}

// planOfTokens returns a plan of 600 tokens whose first stage closes at token 158.
func planOfTokens() string {
	reasoned := func(stages string, tokens int) string {
		return "<reasoning>" + strings.Repeat(" so", tokens-len(testmodel.Tokenize("<reasoning></reasoning>"+stages))) + "</reasoning>" + stages
	}
	return reasoned(stage("fill"), 158) + reasoned(stage("water")+"<final_summary>Two steps.</final_summary>", 600-158)
}

// BenchmarkPlaybookHit takes one request to its end, planned afresh with no playbook and then as a hit.
func BenchmarkPlaybookHit(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	// planning leaves out the closing report.
	measure := func(think string, playbooks session.PlaybookOptions) (firstHandoff, planning, all float64) {
		server := testmodel.Start(b)
		server.Pace = testmodel.Pace{FirstToken: 300 * time.Millisecond, TokensPerSecond: 100}
		replies := map[string]string{"acknowledge": "On it.", "think": think, "deep": planOfTokens(), "report": "The plants are watered."}
		server.Handle(testmodel.Any, func(request *testmodel.Request) testmodel.Reply { return testmodel.Say(replies[request.Purpose]) })
		service := withModel(b, server, session.Options{Playbooks: playbooks})
		s, err := service.Session("s")
		check(err)
		began := time.Now()
		_, err = s.SubmitWindow(b.Context(), window("", "water the plants in the study"))
		check(err)
		for range 2 {
			claim, err := service.Claim(b.Context(), handoff.ClaimRequest{Worker: "w", WaitMS: 30_000})
			if check(err); firstHandoff == 0 {
				firstHandoff = time.Since(began).Seconds() * 1000
			}
			check(service.Report(b.Context(), claim.LeaseID, handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: "done"}))
		}
		for message := (chat.Message{}); message.Payload.Outcome != chat.Completed; check(err) {
			message, err = s.NextChatMessage(b.Context())
		}
		for _, request := range server.Requests(testmodel.Any) {
			tokens := len(testmodel.Tokenize(replies[request.Purpose]))
			for _, message := range request.Messages {
				tokens += len(testmodel.Tokenize(message.Content))
			}
			if all += float64(tokens); request.Purpose != "report" {
				planning += float64(tokens)
			}
		}
		return firstHandoff, planning, all
	}
	for b.Loop() {
		freshMS, freshPlanning, freshAll := measure(plansAfresh, session.PlaybookOptions{})
		hitMS, hitPlanning, hitAll := measure(namesWaterPlants, folderOf(b, waterPlants))
		for unit, value := range map[string]float64{
			"fresh-ms": freshMS, "hit-ms": hitMS, "times-sooner": freshMS / hitMS, "fresh-tokens": freshAll, "hit-tokens": hitAll,
			"%-fewer": 100 - 100*hitAll/freshAll, "%-fewer-before-report": 100 - 100*hitPlanning/freshPlanning,
		} {
			b.ReportMetric(value, unit)
		}
	}
}
