package boltstore

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/storetest"
)

var must = storetest.Must

func open(tb testing.TB, dir string) *Store {
	tb.Helper()
	store, err := Open(dir)
	must(tb, err)
	tb.Cleanup(func() { must(tb, store.Close()) })
	return store
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) blackboard.Store { return open(t, t.TempDir()) })
}

func TestConflictDoesNotFailItsGroup(t *testing.T) {
	store := open(t, t.TempDir())
	writes := []*write{{commit: storetest.Step("a", 1)}, {commit: storetest.Step("b", 7)}, {commit: storetest.Step("a", 2)}}
	store.writeGroup(writes)
	if writes[0].err != nil || !errors.Is(writes[1].err, blackboard.ErrConflict) || writes[2].err != nil {
		t.Fatal(writes[0].err, writes[1].err, writes[2].err)
	}
	storetest.WantSteps(t, store, "a", 2)
	storetest.WantSteps(t, store, "b", 0)
}

func TestKilledProcessLosesNothingAndHoldsTheFileUntilThen(t *testing.T) {
	const variable, steps = "BOLTSTORE_TEST_WRITER", 30
	if dir := os.Getenv(variable); dir != "" {
		store := open(t, dir)
		for step := 1; ; step++ {
			must(t, store.Commit(t.Context(), storetest.Step("s", step)))
			fmt.Println(step)
		}
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name()) //nolint:gosec // This test's own binary.
	child.Env = append(os.Environ(), variable+"="+dir)
	output, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	for lines := bufio.NewScanner(output); lines.Text() != fmt.Sprint(steps); {
		if !lines.Scan() {
			t.Fatal("the writer ended early")
		}
	}
	if _, err := Open(dir); !errors.Is(err, ErrInUse) {
		t.Errorf("a second process got %v", err)
	}
	must(t, child.Process.Kill())
	_ = child.Wait() // It reports the kill.
	store := open(t, dir)
	page, err := store.Read(t.Context(), "s", blackboard.Journal, 0, 0)
	must(t, err)
	storetest.WantSteps(t, store, "s", max(steps, int(page.Last)))
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := filepath.Join(t.TempDir(), "new", "data")
	open(t, dir)
	for _, path := range []string{dir, filepath.Join(dir, FileName)} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestOtherDataIsRefused(t *testing.T) {
	for bucket, want := range map[string]string{string(bucketName): `format "99"`, "theirs": "another program"} {
		path := filepath.Join(t.TempDir(), FileName)
		db, err := bbolt.Open(path, 0o600, nil)
		must(t, err)
		must(t, db.Update(func(tx *bbolt.Tx) error {
			created, err := tx.CreateBucket([]byte(bucket))
			must(t, err)
			return created.Put(formatKey, []byte("99"))
		}))
		must(t, db.Close())
		if _, err := OpenFile(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEraseLeavesNoKey(t *testing.T) {
	store, c := open(t, t.TempDir()), storetest.Step("s", 1)
	c.Snapshot, c.Index, c.Schedule = []byte("x"), map[string][]byte{"k": {1}}, []blackboard.Due{{Queue: "q", Session: "s"}}
	must(t, store.Commit(t.Context(), c))
	must(t, store.Commit(t.Context(), &blackboard.Commit{Session: "s", From: c.To, Erase: true, Unschedule: c.Schedule}))
	must(t, store.view(t.Context(), nil, func(bucket *bbolt.Bucket) error {
		return bucket.ForEach(func(key, _ []byte) error {
			if string(key) != string(formatKey) {
				t.Errorf("key %q is left", key)
			}
			return nil
		})
	}))
}

func BenchmarkCommit(b *testing.B) {
	store := open(b, b.TempDir())
	written := func() int64 {
		stats := store.db.Stats()
		return stats.TxStats.GetWrite()
	}
	storetest.BenchmarkCommits(b, store, func(b *testing.B) func() {
		before := written()
		return func() { b.ReportMetric(float64(written()-before)/float64(b.N), "writes/op") }
	})
}
