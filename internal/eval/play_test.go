package eval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/offline"
)

func suiteOf(t *testing.T, part string) *Set {
	t.Helper()
	set := &Set{}
	must(t, set.AddSuite(part))
	return set
}

func TestTheHeldOutThirdFollowsItsRule(t *testing.T) {
	for _, language := range []string{"en", "zh"} {
		files, err := fs.Glob(suite, "suite/*/"+language+"-*.replay")
		must(t, err)
		digest := func(file string) string {
			return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimSuffix(path.Base(file), ".replay"))))
		}
		slices.SortFunc(files, func(a, b string) int { return strings.Compare(digest(a), digest(b)) })
		for at, file := range files {
			if strings.Contains(file, "/held-out/") != (at < len(files)/3) || len(files) < 30 {
				t.Errorf("%s is number %d of %d", file, at+1, len(files))
			}
		}
	}
}

func TestTheSuiteRunsLiveAndItsLabelsFit(t *testing.T) {
	set := suiteOf(t, "all")
	must(t, Player{Fast: offline.New(), Deep: offline.New(), Parallel: 4}.Play(t.Context(), set))
	report := measured(t, set)
	assertValues(t, report, map[string]float64{measureBroken: 0, measureLeaks: 0, "tags_clean": 1})
	for _, c := range report.Conversations {
		if len(c.Rulings) == 0 || c.Outcome == unfinished || slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Measure == labelRuling }) {
			t.Errorf("%s is %s with %v", c.Name, c.Outcome, c.Findings)
		}
	}
	if len(set.Labels) != len(set.Conversations) || len(report.LabelSources) != 1 || report.LabelSources["model-labelled"] == 0 {
		t.Errorf("%d conversations have labels, from %v", len(set.Labels), report.LabelSources)
	}
}

func TestARunResumesAfterTheModelWentAway(t *testing.T) {
	var thinks, most atomic.Int64
	talker := brain.Func(func(_ context.Context, request *brain.Request) (string, error) {
		if request.Purpose != brain.Think {
			return "", nil
		}
		if thinks.Add(1) > most.Load() {
			return "", &brain.Fault{Cause: brain.CauseUnavailable}
		}
		return `<intent>{"relation":"noop"}</intent><reply>Hello.</reply>`, nil
	})
	player := Player{Fast: talker, Deep: talker, Folder: filepath.Join(t.TempDir(), "run")}
	three := func() *Set {
		set := &Set{}
		for _, name := range []string{"a", "b", "c"} {
			must(t, set.addFile(name, name+".replay", []byte("say window_id=w1: Hi")))
		}
		must(t, set.Labels.Import("l", []byte("conversation,item,label,value\nc,w1,ruling,noop")))
		return set
	}
	most.Store(2)
	assertError(t, player.Play(t.Context(), three()), "c: the model cannot be used (unavailable)")
	thinks.Store(0)
	if must(t, player.Play(t.Context(), three())); thinks.Load() != 1 {
		t.Errorf("the second run asked %d times", thinks.Load())
	}
	assertValues(t, measured(t, played(t, player.Folder)), map[string]float64{"success_rate": 1, "ruling_accuracy": 1})

	must(t, os.WriteFile(filepath.Join(player.Folder, "b.jsonl"), []byte("\n{\"seq\":1,"), 0o600))
	assertError(t, player.Play(t.Context(), three()), "b.jsonl:2: the line is no journal record")
}

type looping struct{}

func (looping) Stream(_ context.Context, _ *brain.Request) iter.Seq2[brain.Piece, error] {
	return func(yield func(brain.Piece, error) bool) {
		for more := true; more; {
			more = yield(brain.Piece{Text: "and "}, nil)
		}
	}
}

func TestALoopingModelIsCutAndFails(t *testing.T) {
	set := &Set{}
	must(t, set.addFile("a", "a.replay", []byte("say: Hi")))
	must(t, Player{Fast: looping{}, Deep: looping{}, CutAfter: 50}.Play(t.Context(), set))
	assertValues(t, measured(t, set), map[string]float64{"success_rate": 0, "calls_ok": 0, measureBroken: 0})
}
