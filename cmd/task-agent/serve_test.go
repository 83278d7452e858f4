package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/redistest"
	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
	"github.com/taskagent/task-agent/web/client"
)

const (
	chores = "Clear the desk, then water the plants"
	secret = "hunter2$HOME#x"
)

func assertHolds(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("no %q in:\n%s", part, output)
		}
	}
	if strings.Contains(output, "hunter2") {
		t.Errorf("a secret is in:\n%s", output)
	}
}

// assertRun runs a command to its end, and checks its exit status and its output.
func assertRun(t *testing.T, command *exec.Cmd, status int, parts ...string) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status {
		t.Errorf("%v ended with %v:\n%s", command.Args[1:], err, output)
	}
	assertHolds(t, string(output), parts...)
	return string(output)
}

func awaitPlan(t *testing.T, session *client.Session) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for frame, err := range session.Chat(ctx, client.Cursor{}) {
		if err != nil {
			t.Fatal(err)
		}
		if frame.Message != nil && frame.Message.Payload.Outcome == chat.Planned {
			return
		}
	}
	t.Fatal("no plan came")
}

func TestServeNeedsNoSetUpAndKeepsItsWorkAcrossAStop(t *testing.T) {
	server := servetest.Start(t)
	session := server.Client("").Session("demo")
	if _, err := session.Say(t.Context(), chores); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	server.Restart()
	awaitPlan(t, session)
	if board, err := session.Board(t.Context()); err != nil || len(board.Tasks) != 2 {
		t.Errorf("got %+v, %v", board, err)
	}
	assertHolds(t, server.Log.String(), "offline planner", "embedded", "draining")
	if strings.Contains(server.Log.String(), "desk") {
		t.Error("the user's text is in the log")
	}
	page, err := http.Get(server.URL)
	if err != nil || page.StatusCode != http.StatusOK || !strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") {
		t.Fatalf("the console: %+v, %v", page, err)
	}
	_ = page.Body.Close()
}

func TestServeRefusesWhatItCannotRunAndSaysWhy(t *testing.T) {
	running := servetest.Start(t)
	for want, settings := range map[string][]string{
		"TASK_AGENT_ADDR":           {"TASK_AGENT_ADDR=" + strings.TrimPrefix(running.URL, "http://")},
		"set TASK_AGENT_API_KEY":    {"TASK_AGENT_ADDR=0.0.0.0:0"},
		"TASK_AGENT_REDIS_URL":      {"TASK_AGENT_REDIS_URL=redis://:hunter2@127.0.0.1:port"},
		"TASK_AGENT_WEBHOOK_SECRET": {"TASK_AGENT_CHAT_WEBHOOK_URL=" + running.URL, "TASK_AGENT_WEBHOOK_SECRET=" + secret},
	} {
		assertRun(t, servetest.Command(t, settings, "serve"), 1, want)
		assertRun(t, servetest.Command(t, append(settings, "TASK_AGENT_MAX_STAGES=many"), "doctor"), 1, "FAIL  settings: TASK_AGENT_MAX_STAGES")
	}
}

func TestServeUsesTheModelsAndWebhooksOfItsSettings(t *testing.T) {
	provider := testmodel.Start(t).
		On("acknowledge", testmodel.Say("On it.")).
		On("think", testmodel.Say(`<intent>{"relation":"new","summary":"Chores","deep":true}</intent>`)).
		On("deep", testmodel.Fail(http.StatusNotFound, "no such model"))
	spare := testmodel.Start(t).On("deep", testmodel.Say(`<stage_task>{"goal":"Dust"}</stage_task><final_summary>One step.</final_summary>`))
	var delivered servetest.Output
	hooks := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = delivered.Write(append([]byte(r.URL.Path+" "), body...))
	}))
	t.Cleanup(hooks.Close)
	server := servetest.Start(t, "TASK_AGENT_MODEL_BASE_URL="+provider.URL, "TASK_AGENT_MODEL_API_KEY="+secret,
		"TASK_AGENT_FAST_MODEL=quick", "TASK_AGENT_DEEP_FALLBACK_BASE_URL="+spare.URL, "TASK_AGENT_ROLE_PROMPT=You are a butler.",
		"TASK_AGENT_CHAT_WEBHOOK_URL="+hooks.URL+"/chat", "TASK_AGENT_HANDOFF_WEBHOOK_URL="+hooks.URL+"/tasks",
		"TASK_AGENT_WEBHOOK_SECRET=whsec_"+strings.Repeat("abcd", 8), "TASK_AGENT_LOG_FORMAT=json", "TASK_AGENT_LOG_LEVEL=debug")
	if _, err := server.Client("").Session("demo").Say(t.Context(), chores); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{"/chat {", "One step.", "/tasks {", "task.created"} {
		delivered.Wait(t, part)
	}
	think, deep := provider.Requests("think")[0], spare.Requests("deep")[0]
	if think.Model != "quick" || think.Header.Get("Authorization") != "Bearer "+secret || !strings.Contains(think.Prompt(), "a butler") {
		t.Errorf("think went to %s with %v", think.Model, think.Header)
	}
	if deep.Model != "gpt-5.4-mini" || strings.Contains(deep.Header.Get("Authorization"), secret) {
		t.Errorf("the fallback got %s with %v", deep.Model, deep.Header)
	}
	assertHolds(t, server.Log.String(), `"dispatch":"push"`)
}

func TestARedisThatCanLoseDataIsNamed(t *testing.T) {
	redis := redistest.New(t)
	server := servetest.Start(t, "TASK_AGENT_REDIS_URL="+redis.URL())
	server.Log.Wait(t, "appendonly")
	assertRun(t, server.Command(t, "doctor"), 0, "ok    store: Redis", "warn  store:", "appendonly")
	server.Stop()
	redis.Stop()
	assertRun(t, server.Command(t, "doctor"), 1, "FAIL  store:")
	server.Restart()
	server.Log.Wait(t, "the store does not answer")
}

func TestDoctor(t *testing.T) {
	assertRun(t, servetest.Command(t, nil, "doctor"), 0, "ok    settings", "ok    store", "warn  models")
	assertRun(t, servetest.Start(t).Command(t, "doctor"), 0, "is running at", "held by a running service")

	provider := testmodel.Start(t).Handle(testmodel.Any, func(request *testmodel.Request) testmodel.Reply {
		if request.Header.Get("Authorization") != "Bearer "+secret {
			return testmodel.Fail(http.StatusUnauthorized, "Incorrect API key provided: hunter2-old")
		}
		return testmodel.Say("ready")
	})
	doctor := servetest.Command(t, nil, "doctor")
	dotenv := "\ufeffTASK_AGENT_MODEL_BASE_URL=" + provider.URL + "\r\nTASK_AGENT_MODEL_API_KEY=" + secret +
		"\r\nTASK_AGENT_DEEP_FALLBACK_API_KEY=hunter2-old\r\nTASK_AGENT_FASTMODEL=x\r\nTASK_AGENT_SUPERVISE_MODEL=overseer\r\n"
	if err := os.WriteFile(filepath.Join(doctor.Dir, ".env"), []byte(dotenv), 0o600); err != nil {
		t.Fatal(err)
	}
	assertRun(t, doctor, 1, "ok    fast model", "ok    deep model", "ok    supervise model", "FAIL  deep fallback model", "TASK_AGENT_DEEP_FALLBACK_API_KEY",
		"TASK_AGENT_FASTMODEL (.env line 4) is not a setting", "1 to fix")
}

func TestAMistypedSubcommandFails(t *testing.T) {
	for _, group := range []string{"playbooks", "sessions"} {
		assertRun(t, servetest.Command(t, nil, group, "delte", "demo"), 1, `unknown command "delte"`)
		assertRun(t, servetest.Command(t, nil, group), 0, "Available Commands")
	}
}

func TestVersionIgnoresTheSettings(t *testing.T) {
	assertRun(t, servetest.Command(t, []string{"TASK_AGENT_ADDR=wrong"}, "version"), 0, "task-agent ", " go1.")
}
