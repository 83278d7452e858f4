package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/plan"
)

// maxFacts is how many declared facts stay in the working state.
const maxFacts = 64

// stale reports whether a task rests on something that turned out wrong, so that it must be done again or dropped.
// A confirm or a cancel never does: it belongs to one try, and goes with that.
func stale(task *blackboard.Task) bool { return task.Trust.Broken() && task.Spec.Settles == "" }

// factsOf lists the declared facts, then the results of completed stages.
func factsOf(state *blackboard.State) []blackboard.Fact {
	facts := make([]blackboard.Fact, 0, len(state.Facts))
	for _, fact := range state.Facts {
		facts = append(facts, *fact)
	}
	for _, task := range state.Tasks {
		if task.Status == handoff.Completed {
			facts = append(facts, resultOf(task))
		}
	}
	return facts
}

func resultOf(task *blackboard.Task) blackboard.Fact {
	return blackboard.Fact{
		ID: task.ID, Key: task.Spec.Key, IntentID: task.Spec.IntentID, Text: outcomeLine(task),
		Source: blackboard.SourceTask, Trust: cmp.Or(task.Trust, blackboard.Available), From: task.Spec.Basis,
	}
}

// fact finds what a model means by a name: an id, a key, or "i2.key" for that of another intent. The latest wins,
// and the intent's own before others'.
func (s *step) fact(intent *blackboard.Intent, name string) (blackboard.Fact, bool) {
	if ref, key, dotted := strings.Cut(name, "."); dotted {
		if other := s.referred(ref); other != nil {
			intent, name = other, key
		}
	}
	for _, own := range []bool{true, false} {
		mine := func(intentID string) bool { return !own || intent != nil && intentID == intent.ID }
		for _, fact := range slices.Backward(s.Facts) {
			if fact.ID == name || fact.Key == name && mine(fact.IntentID) {
				return *fact, true
			}
		}
		for _, task := range slices.Backward(s.Tasks) {
			if task.ID == name || task.Spec.Key == name && mine(task.Spec.IntentID) && !task.Status.Revoked() {
				return resultOf(task), true
			}
		}
	}
	return blackboard.Fact{}, false
}

// basis resolves the names of what a stage or fact relies on. A name that means nothing is passed over.
func (s *step) basis(intent *blackboard.Intent, names []string) ([]string, error) {
	var ids []string
	for _, name := range names {
		fact, found := s.fact(intent, name)
		switch {
		case !found:
		case !fact.Trust.Broken():
			ids = append(ids, fact.ID)
		case fact.Source != blackboard.SourceTask || fact.IntentID != intent.ID: // Its own stages run again first.
			return nil, fmt.Errorf("it uses %q, which is %s; declare the corrected <fact> first", name, fact.Trust)
		}
	}
	return ids, nil
}

// declare stores a fact. The model says what it is; code says how far to trust it.
func (s *step) declare(intent *blackboard.Intent, statement brain.Statement) error {
	if statement.Text == "" || blackboard.CheckName("", statement.Key, true) != nil {
		return errors.New(`a fact needs a short "key" and a "text"`)
	}
	from, err := s.basis(intent, statement.From)
	if err != nil {
		return err
	}
	fact := &blackboard.Fact{
		Key: statement.Key, IntentID: intent.ID, Text: clip(statement.Text, briefBytes),
		Source: blackboard.SourceModel, Trust: blackboard.Suspicious, From: from,
	}
	words, source, cited := plan.Cite(statement.Quote, "", slices.Concat(lines(s.Talk), intent.Brief.Request))
	// A true quote vouches only for a text that is in it; any other is the model's reading.
	if cited && strings.Contains(strings.ToLower(words), strings.ToLower(fact.Text)) {
		fact.Source, fact.EventID, fact.Trust = blackboard.SourceUser, source.ID, blackboard.Verified
	} else if cited || len(from) > 0 {
		fact.Trust = blackboard.Available
	}
	for _, known := range s.Facts {
		if known.Key != fact.Key || known.Text != fact.Text || known.IntentID != intent.ID || known.Trust == blackboard.Dirty {
			continue
		}
		if known.Trust != blackboard.Invalid {
			return nil
		}
		if fact.EventID == "" || fact.EventID == known.EventID {
			return errors.New("this fact was found to be wrong")
		}
	}
	s.Counters.Facts++
	fact.ID = "f" + strconv.FormatInt(s.Counters.Facts, 10)
	if s.Facts = with(s.Facts, fact); len(s.Facts) > maxFacts {
		oldest := s.Facts[0]
		s.Facts = s.Facts[1:]
		s.store(factKey(oldest.ID), oldest)
		s.bypass(oldest.ID, oldest.From)
	}
	return nil
}

// bypass keeps the chain of derivation whole when a link of it leaves the working state.
func (s *step) bypass(id string, from []string) {
	splice := func(basis []string) []string {
		return last(slices.Compact(slices.Sorted(slices.Values(with(without(basis, is(id)), from...)))), maxFacts)
	}
	for i, fact := range s.Facts {
		if slices.Contains(fact.From, id) {
			next := *fact
			next.From = splice(fact.From)
			s.Facts[i] = &next
		}
	}
	for _, task := range s.Tasks {
		if slices.Contains(task.Spec.Basis, id) {
			respec(task).Basis = splice(task.Spec.Basis)
		}
	}
}

func (s *step) setTrust(id string, trust blackboard.Trust) {
	s.setTrusts(func(other string) blackboard.Trust {
		if other == id {
			return trust
		}
		return ""
	})
}

func (s *step) setTrusts(trustOf func(id string) blackboard.Trust) {
	changes := func(id, intentID string, old blackboard.Trust) (blackboard.Trust, bool) {
		trust := trustOf(id)
		if trust == "" || trust == old || old == blackboard.Invalid || old.Broken() && !trust.Broken() {
			return old, false
		}
		s.record(blackboard.RecordTrust, blackboard.TextRecord{IntentID: intentID, Kind: string(trust), Text: id})
		return trust, true
	}
	for i, fact := range s.Facts {
		if trust, changed := changes(fact.ID, fact.IntentID, fact.Trust); changed {
			next := *fact
			next.Trust, s.Facts[i] = trust, &next
		}
	}
	for _, task := range s.Tasks {
		task.Trust, _ = changes(task.ID, task.Spec.IntentID, task.Trust)
	}
}

// invalidate marks a fact invalid and all that was derived from it dirty, in whichever intent. Live intents then
// revise their stale stages; for finished ones, the user is told.
func (s *step) invalidate(id string) {
	derived := plan.Derived(id, func(yield func(string, []string) bool) {
		for _, fact := range s.Facts {
			if !yield(fact.ID, fact.From) {
				return
			}
		}
		for _, task := range s.Tasks {
			if !yield(task.ID, task.Spec.Basis) {
				return
			}
		}
	})
	for _, intent := range s.Intents {
		if intent.Live() {
			continue
		}
		var goals []string
		for _, task := range s.graph(intent).tasks {
			if derived[task.ID] && task.Status == handoff.Completed && !stale(task) {
				goals = append(goals, goalOf(task, briefBytes))
			}
		}
		if len(goals) > 0 {
			s.sayAbout(intent, speech{
				kind: chat.Blocker, text: s.words().restedOnWrong + "\n- " + strings.Join(goals, "\n- "),
				payload: chat.Payload{Reason: chat.ReasonWarning},
			})
		}
	}
	s.again = true
	s.setTrusts(func(other string) blackboard.Trust {
		switch {
		case other == id:
			return blackboard.Invalid
		case derived[other]:
			return blackboard.Dirty
		}
		return ""
	})
}

// takeUserCorrections applies what a ruling says the user has corrected or demanded. A window without a user's
// message can do neither.
func (s *step) takeUserCorrections(run *blackboard.Run, ruling brain.Ruling, target *blackboard.Intent) {
	for _, name := range ruling.Invalidates {
		if fact, found := s.fact(target, name); found && run.Reading.Messages > 0 {
			s.invalidate(fact.ID)
		}
	}
}
