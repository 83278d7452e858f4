package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/replay"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
)

func TestSessionsShowsExportsAndDeletesALiveSession(t *testing.T) {
	provider := testmodel.Start(t).On("acknowledge", testmodel.Say("NONE")).
		On("think", testmodel.Say(`<intent>{"relation":"new","summary":"tidy\u001b[2J\tup\nnow","deep":true}</intent>`)).
		On("deep", testmodel.Say(`<stage_task>{"goal":"Sweep \u202e\u009bthe floor"}</stage_task><stage_task>{"goal":"Mop"}</stage_task><final_summary>Two steps.</final_summary>`))
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	server := servetest.Start(t, "TASK_AGENT_API_KEY="+secret, "TASK_AGENT_MODEL_BASE_URL="+provider.URL, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	sessions := func(status int, args string, parts ...string) string {
		t.Helper()
		return assertRun(t, server.Command(t, strings.Fields("sessions "+args)...), status, parts...)
	}
	operator := server.Client(secret)
	if _, err := operator.Session("demo").Say(t.Context(), "Tidy up"); err != nil {
		t.Fatal(err)
	}
	awaitPlan(t, operator.Session("demo"))
	claim, err := operator.Claim(t.Context(), handoff.ClaimRequest{Worker: "robot", WaitMS: 30_000})
	if claim == nil || operator.Report(t.Context(), claim.LeaseID, handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: "swept"}) != nil {
		t.Fatal("the task was not done: ", err)
	}

	shown := sessions(0, "show demo", "[active] tidy", "up now", "deep plan", "gpt-5.4-mini", "robot", "success", "completed", "Mop", "Window 1", "acknowledge")
	if t.Log("\n" + shown); strings.ContainsAny(shown, "\x1b\t\u202e\u009b") {
		t.Errorf("got %q", shown)
	}
	account := gjson.Parse(sessions(0, "show demo --json"))
	if account.Get("intents.0.calls.#.purpose").Raw != `["think","deep"]` || account.Get("intents.0.totals.output_tokens").Int() == 0 {
		t.Errorf("got %s", account.Raw)
	}

	scenario, err := replay.Parse("demo", []byte(sessions(0, "export demo")))
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := scenario.Run(t.Context(), replay.Options{})
	if err != nil || len(outcome.Differences) > 0 {
		t.Fatalf("the replay gave %v and %v", err, outcome.Differences)
	}
	if got := outcome.State.Task(claim.Handoff.Task.TaskID).Stage().Traceparent; got == "" || got != claim.Stage.Traceparent {
		t.Errorf("the replay's traceparent is %q, and the handoff's %q", got, claim.Stage.Traceparent)
	}
	if lines := strings.Count(sessions(0, "export demo --json", `"window.ruled"`), "\n"); int64(lines) != account.Get("journal_seq").Int() {
		t.Errorf("the journal has %d lines", lines)
	}

	sessions(1, "delete demo dmeo", `no session "dmeo"`)
	sessions(1, "show ../x", "session")
	sessions(1, "shwo demo", "unknown command")
	sessions(0, "list", "demo")
	sessions(0, "delete demo", "Deleted demo")
	sessions(1, "export demo", `no session "demo"`)
	sessions(0, "list --json", `"sessions": []`)
}

func TestSessionsListGoesOnPastAPage(t *testing.T) {
	server := servetest.Start(t)
	for i := range 105 {
		if err := server.Client("").Session(fmt.Sprint("s", i)).SetProfile(t.Context(), blackboard.Profile{User: "ada"}); err != nil {
			t.Fatal(err)
		}
	}
	if count := gjson.Get(assertRun(t, server.Command(t, "sessions", "list", "--json", "--limit", "0"), 0), "sessions.#").Int(); count != 105 {
		t.Errorf("got %d sessions", count)
	}
	if table := assertRun(t, server.Command(t, "sessions", "list"), 0, "s104 ", "There are more"); strings.Count(table, "\n") != 52 {
		t.Errorf("got:\n%s", table)
	}
}
