package blackboard

import (
	"strconv"

	"github.com/taskagent/task-agent/brain"
)

// Intent is one thing that the user wants, with the state of its plan.
type Intent struct {
	ID           string       `json:"id"`
	Number       int64        `json:"number"`
	RootID       string       `json:"root_id"`
	Status       IntentStatus `json:"status"`
	SupersededBy string       `json:"superseded_by,omitempty"`
	Brief        *Brief       `json:"brief,omitempty"`
	Plan         *Plan        `json:"plan,omitempty"`
	CreatedAt    Time         `json:"created_at"`
	EndedAt      Time         `json:"ended_at,omitempty"`

	// Playbook is set if the ruling named one.
	Playbook *PlaybookUse `json:"playbook,omitempty"`

	// ParentID and ParentTaskID are set on a child intent, which plans one stage of its parent.
	ParentID     string `json:"parent_id,omitempty"`
	ParentTaskID string `json:"parent_task_id,omitempty"`
	Depth        int    `json:"depth,omitempty"`
	// Cleanup is true for an intent that holds the cancels of another's tries.
	Cleanup bool `json:"cleanup,omitempty"`

	// Stages counts the stage indexes given out.
	Stages int `json:"stages,omitempty"`
	// Open is true until a run that writes the plan ends well.
	Open bool `json:"open,omitempty"`
	// Writer is the run whose output the intent takes: the one that plans it, or that writes its closing message.
	// It outlasts the run while that output is held.
	Writer    string `json:"writer,omitempty"`
	Reviewing bool   `json:"reviewing,omitempty"`
	// Broken is true when planning was given up, until the user amends the intent.
	// BrokenBy is the reason that the user was given.
	Broken   bool   `json:"broken,omitempty"`
	BrokenBy string `json:"broken_by,omitempty"`
	Draft    Draft  `json:"draft,omitzero"`
	Spent    Budget `json:"spent,omitzero"`
	// Version counts the plans begun: the first, and each revision.
	Version int `json:"version,omitempty"`
	// TaskIDs is set once the intent has left the working state.
	TaskIDs []string `json:"task_ids,omitempty"`
}

// Brief is what the user asked for. It changes only with a ruling.
type Brief struct {
	Summary string       `json:"summary"`
	Origin  Origin       `json:"origin"`
	Request []brain.Line `json:"request"`
	// Latest counts the lines at the end of Request that the last ruling read.
	Latest int `json:"latest"`
}

// Draft is the plan being written, by one run and its continuations.
type Draft struct {
	Revising bool `json:"revising,omitempty"`
	// Optional is true for a revision that a review asked for: the plan is good enough to run without it.
	Optional bool `json:"optional,omitempty"`
	// Problems say why a revision was begun, if not because the user asked.
	Problems      []string `json:"problems,omitempty"`
	Continuations int      `json:"continuations,omitempty"`
	Repairs       int      `json:"repairs,omitempty"`
	Handovers     int      `json:"handovers,omitempty"`
	// Repairing is true when the last run ended well, so that the present one has only gaps to fill.
	Repairing bool `json:"repairing,omitempty"`
	// Previous is the key that a stage with no `after` follows.
	Previous string `json:"previous,omitempty"`
	// Seen lists the keys that the present run has written, and Wrote is true once it has written anything of use.
	Seen  []string `json:"seen,omitempty"`
	Wrote bool     `json:"wrote,omitempty"`
	// Work counts the unfinished stages that the draft has issued or kept.
	Work       int   `json:"work,omitempty"`
	Gaps       []Gap `json:"gaps,omitempty"`
	Summarized bool  `json:"summarized,omitempty"`
	// Reply is the fast brain's text or a revision's summary, kept until its stream ends or a stage shows that more will follow.
	ReplyID string `json:"reply_id,omitempty"`
	Reply   string `json:"reply,omitempty"`
}

// Gap holds the place of a refused stage, so that what follows it waits.
type Gap struct {
	Key string `json:"key"`
	// Unnamed means that code made up the key.
	Unnamed  bool   `json:"unnamed,omitempty"`
	Previous string `json:"previous,omitempty"`
	// Twin is the key of the completed stage that the refused one would have repeated.
	Twin   string `json:"twin,omitempty"`
	Index  int    `json:"index"`
	Reason string `json:"reason"`
}

// Budget counts what an intent has used since the user last spoke to it.
type Budget struct {
	Revisions int `json:"revisions,omitempty"`
	Calls     int `json:"calls,omitempty"`
	Tokens    int `json:"tokens,omitempty"`
	// Retries counts the corrections that needed no revision.
	Retries int `json:"retries,omitempty"`
	// ThinkingMS is the time that its model calls took.
	ThinkingMS int64 `json:"thinking_ms,omitempty"`
}

// Live reports whether the intent has not ended.
func (i *Intent) Live() bool { return i.Status == IntentActive }

// Ref returns the short name that brains use.
func (i *Intent) Ref() string { return "i" + strconv.FormatInt(i.Number, 10) }

// View returns the intent as operators see it.
func (i *Intent) View() IntentView {
	var playbook *PlaybookChoice
	if i.Playbook != nil {
		playbook = &i.Playbook.PlaybookChoice
	}
	return IntentView{
		IntentID: i.ID, RootIntentID: i.RootID, Summary: i.Brief.Summary, Status: i.Status,
		SupersededBy: i.SupersededBy, PlanOpen: i.Open && i.Live(), Revisions: max(i.Version-1, 0),
		Generation: i.Brief.Origin.Generation, CreatedAt: i.CreatedAt.Seconds(), EndedAt: i.EndedAt.Seconds(),
		ParentIntentID: i.ParentID, ParentTaskID: i.ParentTaskID, Cleanup: i.Cleanup, Plan: i.Plan, Playbook: playbook,
	}
}
