package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/internal/servetest"
)

func examplePath(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../../docs/examples", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestExamplePlaybooksRunWithNoModel(t *testing.T) {
	t.Parallel()
	work := t.TempDir()
	if err := os.CopyFS(work, os.DirFS(examplePath(t, "playbook-data"))); err != nil {
		t.Fatal(err)
	}
	settings := []string{"TASK_AGENT_PLAYBOOKS=" + examplePath(t, "playbooks"), "TASK_AGENT_DATA_DIR=" + t.TempDir(), "TASK_AGENT_WORKDIR=" + work}
	run := func(args ...string) string {
		output, _ := servetest.Command(t, settings, append([]string{"run"}, args...)...).CombinedOutput()
		return string(output)
	}
	if output := run("Pre-check a hotel expense of 260"); !strings.Contains(output, "260 - 200 = 60") || strings.Contains(output, "200 - 260") {
		t.Errorf("the pre-check gave:\n%s", output)
	}
	for _, c := range []struct{ request, file, has, lacks string }{
		{"Refund 12.5 on ticket T-1002", "refund-T-1002.json", `"amount": 12.5`, "T-1001"},
		{"Find anomalies in the Q2 financial report", "anomalies-Q2.json", "Marketing", "Cloud"},
	} {
		output := run(c.request)
		_, resume, asked := strings.Cut(output, "--resume ")
		if _, err := os.Stat(filepath.Join(work, c.file)); err == nil || !asked {
			t.Fatalf("%s did not wait for approval:\n%s", c.request, output)
		}
		output = run("--resume", strings.Fields(resume)[0], "--approve")
		if content, _ := os.ReadFile(filepath.Join(work, c.file)); !strings.Contains(string(content), c.has) || strings.Contains(string(content), c.lacks) {
			t.Errorf("%s holds %s after:\n%s", c.file, content, output)
		}
	}
}

func TestPlaybooksCommands(t *testing.T) {
	t.Parallel()
	server, folder := servetest.Start(t), examplePath(t, "playbooks")
	expect := func(succeeds bool, wanted string, args ...string) {
		t.Helper()
		output, err := server.Command(t, append([]string{"playbooks"}, args...)...).CombinedOutput()
		if (err == nil) != succeeds || !strings.Contains(strings.Join(strings.Fields(string(output)), " "), wanted) {
			t.Fatalf("%v: %v, want %q in:\n%s", args, err, wanted, output)
		}
	}
	expect(true, "files checked: 6", "validate", folder)
	expect(true, "ticket-refund workflow 1 of 1 draft", "import", folder)
	expect(true, `{"playbooks":[]}`, "search", "--json", "refund")
	expect(true, "cases replayed: 4", "validate", "ticket-refund")
	expect(true, "1 of 1 validating", "promote", "ticket-refund")
	expect(false, "to: must be", "promote", "ticket-refund", "--to", "live")
	expect(true, "1 of 1 active", "promote", "ticket-refund", "--to", "active")
	server.Restart()
	expect(true, "DESCRIPTION ticket-refund", "search", "money", "back", "for", "a", "ticket")
	say := server.Command(t, "chat", "--session", "s")
	say.Stdin = strings.NewReader("Refund 5 on ticket T-1001\n")
	if output, err := say.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	exported, err := server.Command(t, "sessions", "export", "s").Output()
	recording := filepath.Join(t.TempDir(), "s.replay")
	if err := errors.Join(err, os.WriteFile(recording, exported, 0o600)); err != nil {
		t.Fatal(err)
	}
	if output, err := servetest.Command(t, nil, "replay", recording).CombinedOutput(); err != nil || !strings.Contains(string(output), "Look up ticket T-1001") {
		t.Fatalf("the hit does not replay without the registry: %v: %s", err, output)
	}
	expect(true, "100% of 1 requests", "stats")
	expect(true, "# reuse 1,", "show", "ticket-refund")
	expect(true, "adapter: refund-order", "export", "ticket-refund")
	expect(true, "retired", "retire", "ticket-refund")
	expect(true, "DESCRIPTION ticket-refund workflow 1 of 1 retired 1", "list", "--status", "retired")
	expect(false, `there is no playbook "nope"`, "show", "nope")
}
