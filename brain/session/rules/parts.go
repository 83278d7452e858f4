package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/internal/plan"
)

const (
	// maxPartBytes and maxPartItems bound what the optional parts of a plan add to a state and a prompt.
	maxPartBytes = 8 << 10
	maxPartItems = 64
)

// document returns the parts of an intent's plan, to read.
func document(intent *blackboard.Intent) *blackboard.Plan {
	return cmp.Or(intent.Plan, &blackboard.Plan{})
}

// edit returns a copy of them to change, which the intent then has.
func edit(intent *blackboard.Intent) *blackboard.Plan {
	next := *document(intent)
	next.Version, intent.Plan = intent.Version, &next
	return &next
}

// takePart takes one of the optional tags. One that cannot be used is journaled and costs the plan nothing.
func (s *step) takePart(intent *blackboard.Intent, chunk blackboard.Chunk) {
	err := errors.New("it is too long")
	if len(chunk.Body) <= maxPartBytes {
		err = s.applyPart(intent, chunk)
	}
	if err != nil {
		s.record(blackboard.RecordRefused, blackboard.TextRecord{IntentID: intent.ID, Kind: "<" + chunk.Tag + ">", Text: err.Error()})
		return
	}
	s.record(blackboard.RecordPlan, blackboard.TextRecord{IntentID: intent.ID, Kind: chunk.Tag, Text: chunk.Body})
}

func (s *step) applyPart(intent *blackboard.Intent, chunk blackboard.Chunk) error {
	switch body := chunk.Body; chunk.Tag {
	case tags.Goal:
		return decoded(body, func(goal brain.Goal) error { edit(intent).Goal = goal; return nil })
	case tags.Context:
		return decoded(body, func(context brain.Context) error { edit(intent).Context.Context = context; return nil })
	case tags.Constraint:
		return decoded(body, func(citation brain.Citation) error { return s.constrain(intent, citation) })
	case tags.Fact:
		return decoded(body, func(statement brain.Statement) error { return s.declare(intent, statement) })
	case tags.Choice:
		return decoded(body, func(choice brain.Choice) error { return s.takeChoice(intent, choice) })
	case tags.Checkpoint:
		if !strings.Contains(body, "{") { // Bare text, as a stage's field may be.
			checkpoint, err := plan.ReadCheckpoint(encode(body))
			return cmp.Or(err, s.takeCheckpoint(intent, checkpoint))
		}
		return decoded(body, func(checkpoint brain.Checkpoint) error { return s.takeCheckpoint(intent, checkpoint) })
	case tags.Correction:
		return decoded(body, func(correction brain.Correction) error { return takeCorrection(intent, correction) })
	}
	return errors.New("it is no part of a plan")
}

func decoded[T any](body string, take func(T) error) error {
	var part T
	if err := brain.DecodeObject(body, &part); err != nil {
		return err
	}
	return take(part)
}

// put replaces the item with the same key, or adds it.
func put[T any](list []T, item T, key func(T) string) []T {
	return last(with(without(list, func(other T) bool { return key(other) == key(item) }), item), maxPartItems)
}

func (s *step) takeChoice(intent *blackboard.Intent, choice brain.Choice) error {
	choice.Key = cmp.Or(choice.Key, intent.Draft.Previous)
	var refused error
	var passed []brain.Step
	for _, alternative := range choice.Alternatives {
		if step, err := s.gates().PassStep(alternative); err != nil {
			refused = fmt.Errorf("an alternative was left out: %w", err)
		} else {
			passed = append(passed, step)
		}
	}
	choice.Alternatives = passed
	parts := edit(intent)
	parts.Choices = put(parts.Choices, choice, func(c brain.Choice) string { return c.Key })
	return refused
}

func takeCorrection(intent *blackboard.Intent, correction brain.Correction) error {
	correction.Key, correction.Strategy = cmp.Or(correction.Key, intent.Draft.Previous), strings.ToLower(correction.Strategy)
	if !slices.Contains([]string{plan.Retry, plan.Replan, plan.Clarify, plan.Rollback, plan.Abort}, correction.Strategy) {
		return errors.New(`"strategy" must be retry, replan, clarify, rollback or abort`)
	}
	parts := edit(intent)
	parts.Corrections = put(parts.Corrections, correction, func(c brain.Correction) string { return c.Key })
	return nil
}
