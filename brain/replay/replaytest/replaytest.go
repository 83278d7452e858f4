// Package replaytest runs replay files as Go tests.
package replaytest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/replay"
	"github.com/taskagent/task-agent/brain/session/rules"
)

// Run runs each .replay file in a folder and below it as a subtest. A folder with none fails.
func Run(t *testing.T, folder string) {
	t.Helper()
	found := false
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != replay.Extension {
			return err
		}
		found = true
		name, err := filepath.Rel(folder, path)
		t.Run(filepath.ToSlash(strings.TrimSuffix(name, replay.Extension)), func(t *testing.T) { File(t, path) })
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if !found {
		t.Fatalf("%s holds no %s file", folder, replay.Extension)
	}
}

// File runs one file and fails the test on each difference. It also checks, after every input, that a restart would
// rebuild the same state from the journal. The outcome holds that journal.
func File(t testing.TB, path string) *replay.Outcome {
	t.Helper()
	scenario, err := replay.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := scenario.Run(t.Context(), replay.Options{KeepJournal: true, AfterInput: foldCheck()})
	for _, difference := range outcome.Differences {
		t.Error(difference)
	}
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func foldCheck() func(*blackboard.State, *rules.Result) error {
	snapshot := encode(&blackboard.State{})
	return func(before *blackboard.State, result *rules.Result) error {
		if now := encode(before); !bytes.Equal(now, snapshot) {
			return fmt.Errorf("the step changed the state that it was given\nfrom %s\n  to %s", snapshot, now)
		}
		entries, err := result.Entries("epoch")
		if err != nil {
			return err
		}
		folded, err := blackboard.Fold(blackboard.Stored{Snapshot: snapshot, Tail: entries[blackboard.Journal]})
		if err != nil {
			return err
		}
		if snapshot = encode(result.State); !bytes.Equal(encode(folded), snapshot) {
			return fmt.Errorf("the journal folds to another state\nstep %s\nfold %s", snapshot, encode(folded))
		}
		return nil
	}
}

func encode(state *blackboard.State) []byte {
	encoded, _ := json.Marshal(state) // The same values encode in the journal, whose error is reported.
	return encoded
}
