package rules

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/plan"
)

const maxConstraints = 64

// constrain adds a constraint in the user's own words. Only the words that last amended the intent can overrule one.
func (s *step) constrain(intent *blackboard.Intent, citation brain.Citation) error {
	owner := topOf(s.State, intent)
	words, source, found := plan.Cite(citation.Quote, citation.EventID, slices.Concat(lines(s.Talk), owner.Brief.Request))
	if !found {
		return errors.New("the user did not say these words")
	}
	known, overruled := document(owner).Context.Constraints, document(owner).Context.Overruled
	if slices.ContainsFunc(overruled, func(c blackboard.Constraint) bool {
		return c.EventID == source.ID && (strings.Contains(c.Text, words) || strings.Contains(words, c.Text))
	}) {
		return errors.New("the user has overruled these words")
	}
	next := known
	if at := slices.IndexFunc(known, func(c blackboard.Constraint) bool { return c.Ref == citation.Replaces }); at >= 0 {
		latest := func(id string) bool {
			return slices.ContainsFunc(last(owner.Brief.Request, owner.Brief.Latest), func(line brain.Line) bool { return line.ID == id })
		}
		if !latest(source.ID) || latest(known[at].EventID) || len(intent.Draft.Problems) > 0 || intent != owner {
			return errors.New("only the user's newer words can replace a constraint")
		}
		next = slices.Concat(known[:at], known[at+1:])
		overruled = last(with(overruled, known[at]), maxConstraints)
		// Code cannot tell whether the new words mean that, so the user must be able to object.
		s.sayAbout(owner, speech{kind: chat.Progress, text: fmt.Sprintf(s.words().overruled, known[at].Text, words)})
	}
	if !slices.ContainsFunc(next, func(c blackboard.Constraint) bool { return c.Text == words && (c.Hard || citation.Soft) }) {
		if len(next) >= maxConstraints {
			return errors.New("the intent has too many constraints")
		}
		s.Counters.Constraints++
		next = with(without(next, func(c blackboard.Constraint) bool { return c.Text == words }), blackboard.Constraint{
			Ref: "c" + strconv.FormatInt(s.Counters.Constraints, 10), Text: words, Hard: !citation.Soft, EventID: source.ID,
		})
	}
	context := &edit(owner).Context
	context.Constraints, context.Overruled = next, overruled
	return nil
}

// constraintsOf returns those of an intent's whole family.
func constraintsOf(state *blackboard.State, intent *blackboard.Intent) []blackboard.Constraint {
	return document(topOf(state, intent)).Context.Constraints
}
