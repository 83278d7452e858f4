package rules_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/handoff"
)

var (
	simulatedSteps = flag.Int("simulation.steps", 20_000, "how many steps TestSimulation takes, over as many seeds as that needs")
	simulatedSeed  = flag.Uint64("simulation.seed", 0, "run only this seed, and print its steps if it fails")
)

// TestSimulation plays random users, models, workers and crashes against the step, with an oracle watching.
func TestSimulation(t *testing.T) {
	if *simulatedSeed != 0 {
		simulate(t, *simulatedSeed)
		return
	}
	const lanes = 4
	var counts [lanes]map[string]int
	var group sync.WaitGroup
	for lane := range counts {
		counts[lane] = map[string]int{}
		group.Go(func() {
			count := counts[lane]
			for seed := uint64(lane + 1); count["steps"] < *simulatedSteps/lanes && count["failures"] < 5; seed += lanes {
				addCounts(count, simulate(t, seed))
			}
		})
	}
	group.Wait()
	reached := map[string]int{}
	for _, count := range counts {
		addCounts(reached, count)
	}
	t.Log(reached)
	for _, what := range []string{
		"final completed", "final cancelled", "blocker approval", "blocker late_report", "attempt expired", "task confirm",
		"task cancel", "task redo", "task bound", "intent child", "call verify", "call diagnose", "call review", "fact.updated",
	} {
		if reached[what] == 0 {
			t.Errorf("the simulation never reached %q", what)
		}
	}
}

// simulate plays one session, and counts what happened in it.
func simulate(t *testing.T, seed uint64) map[string]int {
	reached := map[string]int{"sessions": 1}
	w := newWorld(seed, reached)
	if fault := w.play(); fault != "" {
		t.Errorf("%sstep %d: %s\nrepeat with -simulation.seed=%d", w.trace.String(), w.steps, fault, seed)
		reached["failures"]++
	}
	reached["steps"] = w.steps
	return reached
}

func addCounts(sum, more map[string]int) {
	for what, count := range more {
		sum[what] += count
	}
}

// world is one session with all that surrounds it.
type world struct {
	*rand.Rand
	seed     uint64
	steps    int
	now      blackboard.Time
	settings blackboard.Settings
	// sloppy is the chance that a model or a worker misbehaves, and chatty how often the user speaks.
	sloppy, chatty float64
	catalogue      blackboard.Catalogue

	state *blackboard.State
	index rules.Index
	// folded is built only from the encoded journal.
	folded *blackboard.State
	// witness is an earlier state, and witnessed its encoding at that time.
	witness   *blackboard.State
	witnessed []byte

	answers map[string]*scriptedAnswer
	leases  []rules.LeaseRef
	oracle  *oracle
	trace   strings.Builder
}

type violation string

func violated(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func oneOf[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) chance(p float64) bool { return w.Float64() < p }

func newWorld(seed uint64, reached map[string]int) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed, now: 1_800_000_000_000,
		state: &blackboard.State{}, folded: &blackboard.State{}, index: rules.Index{}, answers: map[string]*scriptedAnswer{},
	}
	w.sloppy, w.chatty = oneOf(w, 0, 0.05, 0.05, 0.3), oneOf(w, 0.01, 0.03, 0.15)
	w.settings = blackboard.Settings{
		Dispatch: oneOf(w, handoff.ModeClaim, handoff.ModePush), LiveIntents: oneOf(w, 2, 4), Stages: oneOf(w, 4, 12),
		QuietGap: 400 * time.Millisecond, LongestWait: 2 * time.Second, Unclaimed: time.Minute,
		Review: oneOf(w, blackboard.ReviewRisky, blackboard.ReviewRisky, blackboard.ReviewAll, blackboard.ReviewNone),
	}
	w.settings.Deliver[blackboard.Frames] = w.chance(0.2)
	if w.chance(0.5) {
		w.catalogue = simulatedCatalogue
	}
	w.oracle = newOracle(w, reached)
	return w
}

func (w *world) play() (fault string) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			fault = string(cause)
		default:
			fault = fmt.Sprintf("%v\n%s", cause, debug.Stack())
		}
	}()
	for range oneOf(w, 60, 200, 200, 800) {
		w.act()
	}
	w.drain()
	w.oracle.nothingLeftUnanswered()
	w.apply(rules.Input{Cancel: true})
	w.drain()
	w.oracle.nothingLeftOpen()
	w.compareStates()
	return ""
}

// apply does what a node does with an input. It returns nil if the input was refused.
func (w *world) apply(in rules.Input) *rules.Result {
	w.steps++
	w.now += blackboard.Time(w.IntN(30))
	in.At, in.Node = w.now, "node"
	if w.state.Seq == 0 {
		in.Settings, in.Catalogue = &w.settings, &w.catalogue
	}
	index := rules.Index{}
	for _, key := range rules.Needs(w.state, &in) {
		index[key] = w.index[key]
	}
	// Encoding states takes most of the time, so only some seeds do it at every step.
	thorough := w.seed%32 == 0 || w.steps%32 == 0
	if thorough {
		w.compareStates()
	}
	result, err := rules.Step("s", w.state, &in, index)
	if _, refusal := errors.AsType[*blackboard.Error](err); err != nil && !refusal {
		violated("the step failed: %v", err)
	}
	if err != nil {
		return nil
	}
	entries, err := result.Entries("epoch")
	if err != nil {
		violated("the step cannot be stored: %v", err)
	}
	if thorough {
		w.repeatFromJournal(&in, index, entries[blackboard.Journal])
	}
	if err := w.folded.Fold(entries[blackboard.Journal]); err != nil {
		violated("the step cannot be folded: %v", err)
	}
	w.note(result)
	before := w.state
	w.state = result.State
	maps.Copy(w.index, result.Index)
	w.oracle.observe(&in, before, result)
	return result
}

func jsonOf(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		violated("%v", err)
	}
	return encoded
}

func (w *world) compareStates() {
	if w.witness != nil && !bytes.Equal(jsonOf(w.witness), w.witnessed) {
		violated("a state was changed after it was handed out")
	}
	w.witness, w.witnessed = w.state, jsonOf(w.state)
	if folded := jsonOf(w.folded); !bytes.Equal(folded, w.witnessed) {
		violated("the journal folds to another state: %s", firstDifference(folded, w.witnessed))
	}
}

// repeatFromJournal checks that a node that has only read the journal takes the same step.
func (w *world) repeatFromJournal(in *rules.Input, index rules.Index, want [][]byte) {
	result, err := rules.Step("s", w.folded, in, index)
	if err != nil {
		violated("another node refuses the step: %v", err)
	}
	entries, _ := result.Entries("epoch")
	// How much a change record repeats is no part of the step.
	events := func(journal [][]byte) []byte {
		return bytes.Join(slices.DeleteFunc(slices.Clone(journal), func(entry []byte) bool {
			return blackboard.RecordType(entry) == blackboard.RecordChange
		}), nil)
	}
	if got, want := events(entries[blackboard.Journal]), events(want); !bytes.Equal(got, want) {
		violated("another node takes another step: %s", firstDifference(got, want))
	}
}

func firstDifference(got, want []byte) string {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Sprintf("%.200s, not %.200s", got[max(at-100, 0):], want[max(at-100, 0):])
}

func (w *world) note(result *rules.Result) {
	if *simulatedSeed == 0 {
		return
	}
	for _, record := range result.Records {
		if record.Type != blackboard.RecordChange {
			fmt.Fprintf(&w.trace, "%d %s %.900s\n", w.steps, record.Type, jsonOf(record.Payload))
		}
	}
}
