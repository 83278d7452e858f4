package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/brain/replay"
)

func TestReplayShowsADifferenceAndUpdatesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hello.replay")
	const steps = "say: Hi\n  > started think\nthink: " + `"<intent>{\"relation\":\"noop\"}</intent><reply>Hello\u001b[2J</reply>"` + "\n"
	if err := os.WriteFile(path, []byte(steps+"  > final answered: Bye\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	r := replayer{out: printableWriter{&out}, notes: printableWriter{&out}}
	load := func() *replay.Scenario {
		scenario, err := replay.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		return scenario
	}
	if err := r.check(t.Context(), path, load()); err == nil {
		t.Error("a difference must be an error")
	}
	if shown := out.String(); !strings.Contains(shown, "user: Hi\nfinal answered") || !strings.Contains(shown, "hello.replay:3: ") || strings.Contains(shown, "\x1b") {
		t.Errorf("shown:\n%q", shown)
	}
	if err := r.update(t.Context(), path, load()); err != nil {
		t.Fatal(err)
	}
	if err := r.check(t.Context(), path, load()); err != nil {
		t.Error(err)
	}
	if content, _ := os.ReadFile(path); !strings.HasPrefix(string(content), steps) {
		t.Errorf("the steps changed:\n%s", content)
	}
}
