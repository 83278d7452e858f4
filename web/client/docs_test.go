package client_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/textfile"
	"github.com/taskagent/task-agent/web/client"
)

var _ client.Leases = (*session.Service)(nil)

// buildOutside builds a program as the docs say to: in a module of its own, joined to this one by a workspace.
func buildOutside(t *testing.T, source string) string {
	t.Helper()
	folder := t.TempDir()
	clone, err := filepath.Abs("../..")
	if err != nil || os.WriteFile(filepath.Join(folder, "main.go"), []byte(source), 0o600) != nil {
		t.Fatal("cannot write the program: ", err)
	}
	for _, args := range [][]string{{"mod", "init", "example"}, {"work", "init", ".", clone}, {"build", "-buildvcs=false", "-o", "example.exe"}} {
		command := exec.Command("go", args...)
		command.Dir = folder
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, output)
		}
	}
	return filepath.Join(folder, "example.exe")
}

func TestEveryGoSnippetOfTheDocsRuns(t *testing.T) {
	page, err := textfile.Read("../../docs/clients.md")
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(snippets) != 2 {
		t.Fatalf("%d snippets, %v", len(snippets), err)
	}
	askerPath, agentPath := buildOutside(t, snippets[0][1]), buildOutside(t, snippets[1][1])
	keys := []string{"TASK_AGENT_API_KEY=operator", "TASK_AGENT_WORKER_KEY=worker"}
	server := servetest.Start(t, keys...)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	asker, agent := exec.CommandContext(ctx, askerPath), exec.CommandContext(ctx, agentPath)
	asker.Env = append(keys, "TASK_AGENT_URL="+server.URL)
	agent.Env = asker.Env
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	if output, err := asker.CombinedOutput(); err != nil || strings.Count(string(output), "stage_result") != 4 {
		t.Errorf("%v:\n%s", err, output)
	}
	if agent.Process.Signal(os.Interrupt) != nil || agent.Wait() != nil {
		t.Errorf("the agent ended with %v", agent.ProcessState)
	}

	operator := server.Client("operator")
	if listed, err := operator.Sessions(ctx, 0, 5); err != nil || len(listed) != 1 || listed[0].SessionID != "chores" {
		t.Errorf("sessions: %v, %v", listed, err)
	}
	if journal, err := operator.Session("chores").Journal(ctx, client.Cursor{}, 2); err != nil || len(journal.Events) != 2 || journal.Next != 2 {
		t.Errorf("journal: %+v, %v", journal, err)
	}
}
