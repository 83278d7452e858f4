package brain

import (
	"encoding/json"

	"github.com/taskagent/task-agent/handoff"
)

// Relation says what a window means for an intent.
type Relation string

// The relations.
const (
	New     Relation = "new"
	Amend   Relation = "amend"
	Replace Relation = "replace"
	Cancel  Relation = "cancel"
	Noop    Relation = "noop"
)

// Ruling is the body of an <intent> tag.
type Ruling struct {
	Relation Relation `json:"relation"`
	Summary  string   `json:"summary,omitempty"`
	Deep     bool     `json:"deep"`
	Target   string   `json:"target,omitempty"`
	// Answers is the key of the stage whose open question the window answers.
	Answers string `json:"answers,omitempty"`
	// Constraints are quotes of the user's words. Invalidates names the facts that the user has corrected.
	Constraints []string        `json:"constraints,omitempty"`
	Invalidates []string        `json:"invalidates,omitempty"`
	Playbook    string          `json:"playbook,omitempty"`
	Args        json.RawMessage `json:"args,omitempty"`
}

// Stage is the body of a <stage_task> tag.
type Stage struct {
	Key  string `json:"key,omitempty"`
	Goal string `json:"goal"`
	// After is nil for "the previous stage" and empty for "none".
	After              []string         `json:"after,omitzero"`
	ContextSummary     string           `json:"context_summary,omitempty"`
	Constraints        []string         `json:"constraints,omitempty"`
	Priority           handoff.Priority `json:"priority,omitempty"`
	CompletionCriteria []string         `json:"completion_criteria,omitempty"`
	StageLabel         string           `json:"stage_label,omitempty"`
	IsFinal            bool             `json:"is_final,omitempty"`
	Action             string           `json:"action,omitempty"`
	Args               json.RawMessage  `json:"args,omitempty"`
	Risk               handoff.Risk     `json:"risk,omitempty"`
	Checkpoint         json.RawMessage  `json:"checkpoint,omitempty"`
	Redo               bool             `json:"redo,omitempty"`
	// Uses names the facts that the stage relies on, beside the results of the stages it follows.
	Uses []string `json:"uses,omitempty"`
	// Expand has the stage planned as a child intent when its turn comes, instead of handed off.
	Expand bool `json:"expand,omitempty"`
	// Confirm and Cancel make the stage a try: it only reserves, and one of the two settles it.
	Confirm *Step `json:"confirm,omitempty"`
	Cancel  *Step `json:"cancel,omitempty"`
}
