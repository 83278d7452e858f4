package blackboard

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// Task is a stage with an id, and what has become of it. It is comparable, which keeps Diff cheap.
type Task struct {
	ID           string         `json:"id"`
	Spec         *Spec          `json:"spec,omitempty"`
	Status       handoff.Status `json:"status"`
	SupersededBy string         `json:"superseded_by,omitempty"`
	// Announced is true once task.created was recorded.
	Announced bool `json:"announced,omitempty"`
	// Retired is true once the task is no longer its plan's stage of that key.
	Retired bool `json:"retired,omitempty"`
	// Unconfirmed is true until the running revision keeps the task. No work on it may start meanwhile.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// KeptAfter is the key that came before this one in the revision that kept it.
	KeptAfter string `json:"kept_after,omitempty"`

	// ReadyAt is when all that the task follows was first done.
	ReadyAt Time `json:"ready_at,omitempty"`
	Offered bool `json:"offered,omitempty"`
	// RemindAt is when to tell the user that nobody has taken the task, and Reminded whether that was done.
	RemindAt Time `json:"remind_at,omitempty"`
	Reminded bool `json:"reminded,omitempty"`
	// Manual is true once an operator has taken the task over.
	Manual bool `json:"manual,omitempty"`

	Attempt int `json:"attempt,omitempty"`
	// Resume is true when the next lease goes on with the same attempt, as after a question.
	Resume bool  `json:"resume,omitempty"`
	Grant  Grant `json:"grant,omitzero"`
	// Reported names the last lease that reported, and what it said, so that a repeat is known.
	Reported string           `json:"reported,omitempty"`
	Progress *json.RawMessage `json:"progress,omitempty"`
	Result   *handoff.Report  `json:"result,omitempty"`
	// Late holds the reports of earlier attempts.
	Late *[]handoff.LateReport `json:"late,omitempty"`

	// Ask is what the task waits for from the user, and Reply what the user last said to it.
	Ask      *Ask   `json:"ask,omitempty"`
	Reply    *Reply `json:"reply,omitempty"`
	Approved bool   `json:"approved,omitempty"`

	// Checking is true while a model verifies the reported success.
	Checking bool `json:"checking,omitempty"`
	// Refused is true if the task's agent said that it failed, as opposed to going silent or failing a check.
	Refused bool `json:"refused,omitempty"`
	// Trust is that of the task's result. Empty means available.
	Trust Trust `json:"trust,omitempty"`
	// Settled says how a try ended: "confirm", "cancel", or "void" if it reserved nothing.
	Settled string `json:"settled,omitempty"`
	ChildID string `json:"child_id,omitempty"`

	StartedAt Time `json:"started_at,omitempty"`
	EndedAt   Time `json:"ended_at,omitempty"`
}

// Spec is the part of a task that seldom changes. Its stage has a Key, and After names every stage it follows.
type Spec struct {
	brain.Stage
	IntentID  string         `json:"intent_id"`
	RootID    string         `json:"root_id"`
	Index     int            `json:"index"`
	HandoffID string         `json:"handoff_id"`
	ParentID  string         `json:"parent_id,omitempty"`
	Source    handoff.Source `json:"source"`
	Origin    Origin         `json:"origin"`
	CreatedAt Time           `json:"created_at"`
	// Version is that of the plan that issued the task.
	Version int `json:"version"`
	// Chained is true if the stage named nothing to follow, and so follows the one before it.
	Chained bool `json:"chained,omitempty"`
	// Digest identifies the work that the model asked for, whatever code has added since.
	Digest string `json:"digest"`

	// UserConstraints are the intent's. They come first on the card.
	UserConstraints []string `json:"user_constraints,omitempty"`
	// Unbound is true while Args have bindings. Template keeps those Args once they are filled.
	Unbound  bool            `json:"unbound,omitempty"`
	Template json.RawMessage `json:"template,omitempty"`
	// When is a playbook's condition on earlier results. It and the bindings of Args also see Params.
	When   string          `json:"when,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	// Validators are the catalogue's for the action.
	Validators []string `json:"validators,omitempty"`
	// Basis holds the ids of the facts that it uses and, once it is ready, of the tasks that it follows.
	Basis []string `json:"basis,omitempty"`
	// Phase and Settles are set on a confirm or a cancel. Given holds a cancel's try, which is in another intent.
	Phase   string          `json:"phase,omitempty"`
	Settles string          `json:"settles,omitempty"`
	Given   []handoff.Input `json:"given,omitempty"`
}

// Grant is a task's latest lease.
type Grant struct {
	// Number counts the task's leases.
	Number int `json:"number,omitempty"`
	// Salt keeps the ids of the task's leases from being guessed.
	Salt   string `json:"salt,omitempty"`
	Worker string `json:"worker,omitempty"`
	// Until is zero once the lease has ended.
	Until    Time  `json:"until,omitempty"`
	LengthMS int64 `json:"length_ms,omitempty"`
}

// Ask is a question for the user, or a request for approval.
type Ask struct {
	// MessageID is that of the blocker that asked.
	MessageID string `json:"message_id,omitempty"`
	Text      string `json:"text"`
	Approval  bool   `json:"approval,omitempty"`
	// Call is set when an agent asks to make this call, rather than code asking about the whole stage.
	Call *handoff.Call `json:"call,omitempty"`
}

// Reply is the user's response to an Ask.
type Reply struct {
	Question string        `json:"question,omitempty"`
	Answer   string        `json:"answer,omitempty"`
	Approved *handoff.Call `json:"approved,omitempty"`
}

// Leased reports whether a worker holds the task.
func (t *Task) Leased() bool { return t.Grant.Until != 0 }

// Card returns the task's card.
func (t *Task) Card() handoff.TaskGoalCard {
	spec := t.Spec
	own := slices.DeleteFunc(slices.Clone(spec.Constraints), func(text string) bool { return slices.Contains(spec.UserConstraints, text) })
	return handoff.TaskGoalCard{
		TaskID: t.ID, IntentID: spec.IntentID, Goal: spec.Goal, ContextSummary: spec.ContextSummary,
		Constraints: orEmpty(slices.Concat(spec.UserConstraints, own)), Priority: cmp.Or(spec.Priority, handoff.PriorityNormal),
		CompletionCriteria: orEmpty(spec.CompletionCriteria), Status: t.Status,
		SupersededBy: OrNull(t.SupersededBy), ParentTaskID: OrNull(spec.ParentID), RootIntentID: spec.RootID,
		StageIndex: spec.Index, StageLabel: OrNull(spec.StageLabel), IsFinal: spec.IsFinal,
	}
}

// Handoff returns the task's v1 envelope.
func (t *Task) Handoff(sessionID string) handoff.Handoff {
	spec := t.Spec
	return handoff.Handoff{
		HandoffID: spec.HandoffID, SchemaVersion: handoff.SchemaVersion, Task: t.Card(),
		Dispatch: handoff.Dispatch{
			Source: spec.Source, Generation: spec.Origin.Generation, SessionID: sessionID,
			WindowID: spec.Origin.WindowID, CreatedAt: spec.CreatedAt.Seconds(),
		},
	}
}

// Stage returns what travels beside the envelope.
func (t *Task) Stage() handoff.Stage {
	spec := t.Spec
	phase := spec.Phase
	if spec.Confirm != nil {
		phase = handoff.PhaseTry
	}
	return handoff.Stage{
		Key: spec.Key, After: orEmpty(spec.After), Action: spec.Action, Args: spec.Args,
		Risk: cmp.Or(spec.Risk, handoff.RiskLow), Approved: t.Approved, Checkpoint: spec.Checkpoint, Redo: spec.Redo,
		Phase: phase, Settles: spec.Settles, Traceparent: spec.Origin.SpanOf(spec.HandoffID),
	}
}

// View returns the task as operators see it.
func (t *Task) View() TaskView {
	view := TaskView{
		TaskGoalCard: t.Card(), Stage: t.Stage(), Attempt: t.Attempt, Checking: t.Checking, ChildIntentID: t.ChildID,
		CreatedAt: t.Spec.CreatedAt.Seconds(), StartedAt: t.StartedAt.Seconds(), EndedAt: t.EndedAt.Seconds(),
	}
	if t.Leased() {
		view.Worker = t.Grant.Worker
	}
	if t.Result != nil {
		view.FeedbackText, view.Output = t.Result.FeedbackText, t.Result.Output
	}
	if t.Ask != nil {
		view.Waiting, view.Question = "answer", t.Ask.Text
		if t.Ask.Approval {
			view.Waiting = "approval"
		}
	}
	return view
}

// OrNull returns the wire form of an optional text.
func OrNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func orEmpty(list []string) []string {
	if list == nil {
		return []string{}
	}
	return list
}
