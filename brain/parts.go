package brain

import (
	"encoding/json"

	"github.com/taskagent/task-agent/handoff"
)

// Step is work that code may turn into a stage later: an alternative, or what confirms or cancels a try.
type Step struct {
	Goal   string          `json:"goal"`
	Action string          `json:"action,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	Risk   handoff.Risk    `json:"risk,omitempty"`
}

// Stage returns the step as a stage.
func (s Step) Stage(key string) Stage {
	return Stage{Key: key, Goal: s.Goal, Action: s.Action, Args: s.Args, Risk: s.Risk}
}

// Goal is the body of a <goal> tag.
type Goal struct {
	SuccessCriteria []string `json:"success_criteria"`
}

// Context is the body of a <context> tag.
type Context struct {
	Known   []string `json:"known,omitempty"`
	Missing []string `json:"missing,omitempty"`
}

// Citation is the body of a <constraint> tag. The constraint is the user's own words, never the model's.
type Citation struct {
	Quote string `json:"quote"`
	// EventID, if set, must be the event that holds the quote.
	EventID string `json:"event_id,omitempty"`
	Soft    bool   `json:"soft,omitempty"`
	// Replaces names the constraint that the user's newer words overrule.
	Replaces string `json:"replaces,omitempty"`
}

// Statement is the body of a <fact> tag.
type Statement struct {
	Key  string `json:"key"`
	Text string `json:"text"`
	// Quote is the user's words for it. From names the facts and stages that it is derived from.
	Quote string   `json:"quote,omitempty"`
	From  []string `json:"from,omitempty"`
}

// Choice is the body of a <choice> tag: why a stage takes its path, and what to try instead if it fails.
type Choice struct {
	Key          string   `json:"key"`
	Path         string   `json:"path,omitempty"`
	Evidence     []string `json:"evidence,omitempty"`
	Alternatives []Step   `json:"alternatives,omitempty"`
}

// Checkpoint is the body of a <checkpoint> tag, and a stage's checkpoint field.
type Checkpoint struct {
	Key string `json:"key,omitempty"`
	// Holds are expressions over output, feedback_text, args and stages. Schema is a JSON Schema of output.
	Holds  []string        `json:"holds,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
	// Verify is a criterion for a model to judge.
	Verify string `json:"verify,omitempty"`
}

// Correction is the body of a <correction> tag: what to do when a stage fails.
type Correction struct {
	Key string `json:"key"`
	// Strategy is retry, replan, clarify, rollback or abort.
	Strategy string `json:"strategy"`
	Question string `json:"question,omitempty"`
}

// Diagnosis is the body of a <diagnosis> tag. Its four points are keys of stages; RootCause may also name a fact.
type Diagnosis struct {
	Failure    string `json:"failure"`
	RootCause  string `json:"root_cause"`
	Rollback   string `json:"rollback,omitempty"`
	ReplanFrom string `json:"replan_from,omitempty"`
	// Cause is transient, wrong_result, bad_plan, missing_info or impossible.
	Cause    string `json:"cause"`
	Reason   string `json:"reason,omitempty"`
	Question string `json:"question,omitempty"`
}

// Verdict is the body of a <verdict> tag.
type Verdict struct {
	Pass   *bool  `json:"pass"`
	Reason string `json:"reason,omitempty"`
}

// Scores is the body of a <review> tag. Each of the plan's five parts scores from 0 to 1.
type Scores struct {
	Goal       *float64 `json:"goal"`
	Context    *float64 `json:"context"`
	Choice     *float64 `json:"choice"`
	Checkpoint *float64 `json:"checkpoint"`
	Correction *float64 `json:"correction"`
	Issues     []string `json:"issues,omitempty"`
}
