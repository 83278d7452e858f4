package blackboard

import (
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// Plan is what an intent's plan says beside its stages, in five parts, with what has been learnt by running it.
type Plan struct {
	// Version is that of the intent when the plan last changed. The journal has every one.
	Version     int                `json:"version"`
	Goal        brain.Goal         `json:"goal"`
	Context     PlanContext        `json:"context"`
	Choices     []brain.Choice     `json:"choices,omitempty"`
	Checkpoints []brain.Checkpoint `json:"checkpoints,omitempty"`
	Corrections []brain.Correction `json:"corrections,omitempty"`

	Reviews     []Review     `json:"reviews,omitempty"`
	Decisions   []Decision   `json:"decisions,omitempty"`
	FailedPaths []FailedPath `json:"failed_paths,omitempty"`
}

// PlanContext is what a plan knows, lacks and must keep to.
type PlanContext struct {
	brain.Context
	Constraints []Constraint `json:"constraints,omitempty"`
	// Overruled are those that the user has since replaced.
	Overruled []Constraint `json:"overruled,omitempty"`
}

// Constraint is a limit in the user's own words.
type Constraint struct {
	Ref     string `json:"ref"`
	Text    string `json:"text"`
	Hard    bool   `json:"hard"`
	EventID string `json:"event_id"`
}

// Review is one scoring of a plan.
type Review struct {
	Version int `json:"version"`
	brain.Scores
	Mean float64 `json:"mean"`
}

// Decision is what code did about a failed stage. It is also the payload of plan.corrected.
type Decision struct {
	IntentID string `json:"intent_id"`
	TaskID   string `json:"task_id"`
	// Strategy is retry, switch, replan, clarify, rollback or abort.
	Strategy string `json:"strategy"`
	// Level is how far back it went: action, step, stage, global or turn.
	Level     string           `json:"level,omitempty"`
	Diagnosis *brain.Diagnosis `json:"diagnosis,omitempty"`
}

// FailedPath is a way of doing a stage that did not work.
type FailedPath struct {
	TaskID string `json:"task_id"`
	Key    string `json:"key"`
	Goal   string `json:"goal"`
	Digest string `json:"digest"`
	// Dead means that the path itself was at fault, so that it is not tried again.
	Dead bool `json:"dead,omitempty"`
}

// Trust says how far a fact can be relied on.
type Trust string

// The states of trust. Dirty is what was derived from something invalid.
const (
	Verified   Trust = "verified"
	Available  Trust = "available"
	Suspicious Trust = "suspicious"
	Invalid    Trust = "invalid"
	Dirty      Trust = "dirty"
)

// Broken reports whether nothing may be built on the fact.
func (t Trust) Broken() bool { return t == Invalid || t == Dirty }

// Fact is something that a plan takes to be true. A completed stage's result is one too, under its task's id.
type Fact struct {
	ID       string `json:"fact_id"`
	Key      string `json:"key"`
	IntentID string `json:"intent_id"`
	Text     string `json:"text"`
	// Source is "user", "model" or "task". EventID is set for the user's.
	Source  string `json:"source"`
	EventID string `json:"event_id,omitempty"`
	Trust   Trust  `json:"trust"`
	// From holds the ids of the facts that it is derived from.
	From []string `json:"from,omitempty"`
}

// The sources of a Fact.
const (
	SourceUser  = "user"
	SourceModel = "model"
	SourceTask  = "task"
)

// Catalogue is the part of the catalogue of actions that a session's plans have named.
type Catalogue struct {
	// Closed means that there is a catalogue, so that no other action is allowed.
	Closed  bool             `json:"closed,omitempty"`
	Actions []handoff.Action `json:"actions,omitempty"`
}

// Action returns the named entry, or nil.
func (c Catalogue) Action(name string) *handoff.Action {
	for i := range c.Actions {
		if c.Actions[i].Name == name {
			return &c.Actions[i]
		}
	}
	return nil
}
