package rules

import (
	"encoding/json"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// Input is one thing that happens to a session, with all the time and chance that its step may use. At most one of
// the fields from Window on is set; with none, only timers fire.
type Input struct {
	At blackboard.Time `json:"at"`
	// Seed makes the step's ids. With none they are counted: task-1, task-2.
	Seed string `json:"seed,omitempty"`
	// Node takes the runs and deliveries that the step starts. With none they are left for any node.
	Node string `json:"node,omitempty"`
	// Settings and Catalogue are set when they differ from the state's.
	Catalogue   *blackboard.Catalogue `json:"catalogue,omitempty"`
	Settings    *blackboard.Settings  `json:"settings,omitempty"`
	Traceparent string                `json:"traceparent,omitempty"`

	// Playbooks are the versions on offer that the rulings in Output name.
	Playbooks []blackboard.Playbook `json:"playbooks,omitempty"`

	Window   *blackboard.Window  `json:"window,omitempty"`
	Events   []blackboard.Event  `json:"events,omitzero"`
	Output   *Output             `json:"output,omitempty"`
	Cancel   bool                `json:"cancel,omitempty"`
	Answer   *Answer             `json:"answer,omitempty"`
	Approve  *Approve            `json:"approve,omitempty"`
	TakeOver string              `json:"take_over,omitempty"`
	Profile  *blackboard.Profile `json:"profile,omitempty"`
	Claim    *Claim              `json:"claim,omitempty"`
	Beat     *Beat               `json:"heartbeat,omitempty"`
	Report   *Report             `json:"report,omitempty"`
	Upkeep   *Upkeep             `json:"upkeep,omitempty"`
}

// Output is what a run has written since its last Output.
type Output struct {
	RunID string `json:"run_id"`
	// First, if not 0, is the number of Chunks[0] in its run. It makes a repeated or lost Output harmless.
	First  int                `json:"first,omitempty"`
	Chunks []blackboard.Chunk `json:"chunks,omitempty"`
	End    *blackboard.End    `json:"end,omitempty"`
}

// Answer is the user's reply to a task's question.
type Answer struct {
	TaskID string `json:"task_id"`
	Text   string `json:"text"`
	// MessageID, if set, names the blocker that this replies to.
	MessageID string `json:"message_id,omitempty"`
}

// Approve is the user's decision on a task's request for approval.
type Approve struct {
	TaskID   string `json:"task_id"`
	Approved bool   `json:"approved"`
	// MessageID, if set, names the blocker that this replies to.
	MessageID string `json:"message_id,omitempty"`
}

// Claim asks for a lease on a task that is on offer. Its step replies with a *handoff.Claim.
type Claim struct {
	TaskID  string `json:"task_id"`
	Worker  string `json:"worker"`
	LeaseMS int64  `json:"lease_ms"`
}

// Beat is a heartbeat. Its step replies with a handoff.Pulse.
type Beat struct {
	Lease LeaseRef `json:"lease"`
	handoff.Heartbeat
}

// Report is feedback under a lease.
type Report struct {
	Lease LeaseRef `json:"lease"`
	handoff.Report
}

// Upkeep moves work between nodes and tracks webhooks. It fires no timer and changes no chat or task, so replay
// leaves it out.
type Upkeep struct {
	// Renew extends the leases of these jobs, if the input's node holds them.
	Renew []string `json:"renew,omitempty"`
	// Release gives up every lease of this node.
	Release   string     `json:"release,omitempty"`
	Delivered *Delivered `json:"delivered,omitempty"`
	Redeliver bool       `json:"redeliver,omitempty"`
}

// Index holds the values of the keys that Needs named; a key that is not stored is absent or nil.
type Index map[string][]byte

func windowKey(id string) string { return "w/" + id }
func factKey(id string) string   { return "f/" + id }
func eventKey(id string) string  { return "e/" + id }

// TaskKey is the index key of a task that has left the working state.
func TaskKey(id string) string { return "t/" + id }

// IntentKey is the index key of an intent that has left the working state.
func IntentKey(id string) string { return "i/" + id }

// Needs lists the index keys that the step of this input may read.
func Needs(state *blackboard.State, in *Input) []string {
	var keys []string
	add := func(key func(string) string, id string) {
		if id != "" && blackboard.CheckName("", id, true) == nil {
			keys = append(keys, key(id))
		}
	}
	task := func(id string) {
		if state.Task(id) == nil {
			add(TaskKey, id)
		}
	}
	events := in.Events
	switch {
	case in.Window != nil:
		add(windowKey, in.Window.ID)
		events = in.Window.Events
	case in.Answer != nil:
		task(in.Answer.TaskID)
	case in.Approve != nil:
		task(in.Approve.TaskID)
	case in.Beat != nil:
		task(in.Beat.Lease.TaskID)
	case in.Report != nil:
		task(in.Report.Lease.TaskID)
	case in.TakeOver != "":
		task(in.TakeOver)
	}
	for _, event := range events[:min(len(events), blackboard.MaxWindowEvents)] {
		add(eventKey, event.ID)
		if event.Type == blackboard.TaskFeedback || event.Type == blackboard.ActionInfo {
			var subject struct {
				TaskID string `json:"task_id"`
			}
			_ = json.Unmarshal(event.Payload, &subject) // The step refuses a bad payload.
			task(subject.TaskID)
		}
	}
	return keys
}
