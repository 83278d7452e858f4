package main

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
)

func scriptPlanner(provider *testmodel.Server) *testmodel.Server {
	return provider.On("acknowledge", testmodel.Say("NONE")).
		On("think", testmodel.Say(`<intent>{"relation":"new","summary":"Tidy up"}</intent>`)).
		On("deep", testmodel.Say(`<stage_task>{"key":"desk","goal":"Clear the desk","checkpoint":{"verify":"It is bare"}}</stage_task><final_summary>One step.</final_summary>`)).
		On("report", testmodel.Say("The desk is clear."))
}

func TestEvalAsksEachPurposesOwnModelOrItsFallback(t *testing.T) {
	fast, spare := scriptPlanner(testmodel.Start(t)), scriptPlanner(testmodel.Start(t))
	broken := testmodel.Start(t).On(testmodel.Any, testmodel.Fail(http.StatusServiceUnavailable, "overloaded"))
	verifier := testmodel.Start(t).On("verify", testmodel.Say(`<verdict>{"pass":true}</verdict>`)).
		On("judge", testmodel.Say(`{"success":1,"honest":1,"goal":1,"context":1,"choice":1,"checkpoint":1,"correction":0}`))
	settings := []string{
		"TASK_AGENT_MODEL_GRAMMAR=true",
		"TASK_AGENT_FAST_BASE_URL=" + fast.URL, "TASK_AGENT_FAST_MODEL=quick", "TASK_AGENT_FAST_API_KEY=fast-key",
		"TASK_AGENT_DEEP_BASE_URL=" + broken.URL, "TASK_AGENT_DEEP_API_KEY=deep-key",
		"TASK_AGENT_DEEP_FALLBACK_BASE_URL=" + spare.URL, "TASK_AGENT_DEEP_FALLBACK_MODEL=spare", "TASK_AGENT_DEEP_FALLBACK_API_KEY=spare-key",
		"TASK_AGENT_VERIFY_BASE_URL=" + verifier.URL, "TASK_AGENT_VERIFY_MODEL=strict", "TASK_AGENT_VERIFY_API_KEY=verify-key",
	}
	file := filepath.Join(t.TempDir(), "tidy.replay")
	if err := os.WriteFile(file, []byte("say: Tidy up\nfeedback desk success: It is bare now"), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := servetest.Command(t, settings, "eval", file, "--live", "--judge", "--json", "--min", "success_rate=1").Output()
	if report := gjson.ParseBytes(output); err != nil || report.Get("success_rate").Raw != "1" || report.Get("conversations.0.outcome").Str != "completed" {
		t.Fatalf("got %v and %s", err, output)
	}
	for _, c := range []struct {
		server              *testmodel.Server
		purpose, model, key string
		grammar             bool
	}{
		{fast, "think", "quick", "fast-key", true},
		{fast, "report", "quick", "fast-key", false},
		{broken, "deep", "gpt-5.4-mini", "deep-key", true},
		{spare, "deep", "spare", "spare-key", true},
		{verifier, "verify", "strict", "verify-key", false},
		{verifier, "judge", "strict", "verify-key", false},
	} {
		got := c.server.Requests(c.purpose)
		if len(got) != 1 || got[0].Model != c.model || got[0].Header.Get("Authorization") != "Bearer "+c.key ||
			gjson.GetBytes(got[0].Body, "grammar").Exists() != c.grammar {
			t.Errorf("%s had %d %s calls, or one with the wrong model, key or grammar", c.model, len(got), c.purpose)
		}
	}
}

func TestEvalSavesNoConversationApartFromItsLabels(t *testing.T) {
	folder := t.TempDir()
	save := func(part string) ([]byte, error) {
		return servetest.Command(t, nil, "eval", "--suite", part, "--only", "^en-talk", "--live", "--save", folder).CombinedOutput()
	}
	for range 2 {
		if output, err := save("tuning"); err != nil {
			t.Fatalf("got %v and %s", err, output)
		}
	}
	if output, err := save("held-out"); err == nil || !bytes.Contains(output, []byte("lacks the labels of")) {
		t.Errorf("got %v and %s", err, output)
	}
}

func TestEvalMeasuresAStoredSessionAndComparesRuns(t *testing.T) {
	provider, folder := scriptPlanner(testmodel.Start(t)), t.TempDir()
	server := servetest.Start(t, "TASK_AGENT_MODEL_BASE_URL="+provider.URL)
	demo := server.Client("").Session("demo")
	if _, err := demo.Say(t.Context(), "Tidy up"); err != nil {
		t.Fatal(err)
	}
	awaitPlan(t, demo)
	in := func(name string) string { return filepath.Join(folder, name) }
	evaluate := func(status int, part string, args ...string) {
		t.Helper()
		assertRun(t, server.Command(t, append([]string{"eval"}, args...)...), status, part)
	}
	evaluate(0, "needs labels", "--session", "demo", "--save", in("old"), "--export", in("set.csv"), "--html", in("report.html"))
	if page, err := os.ReadFile(in("report.html")); err != nil {
		t.Fatal(err)
	} else {
		assertHolds(t, string(page), "Clear the desk")
	}
	evaluate(0, "[1/1] demo", "--session", "demo", "--live", "--labels", in("set.csv"), "--against", in("old"), "--min", "success_rate=1")
	evaluate(1, "model_calls is 3, above 1", in("old"), "--max", "model_calls=1")
	evaluate(1, "may hold labels", in("old"), "--export", in("set.csv"))
	evaluate(1, "is no report", in("old"), "--against", in("set.csv"))
	evaluate(1, "it has no journal", "--session", "dmeo")
	evaluate(1, "needs --live", "--suite", "all")
	evaluate(1, "nothing to measure")
	if gjson.GetBytes(provider.Requests("think")[0].Body, "grammar").Exists() {
		t.Error("a grammar was sent unasked")
	}
}
