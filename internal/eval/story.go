package eval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// story is what one journal says, gathered in one pass.
type story struct {
	name  string
	state blackboard.State

	windows     ordered[window]
	calls       ordered[call]
	intents     ordered[intent]
	tasks       ordered[task]
	messages    []message
	corrections []blackboard.Decision
	// transcript has a line for all that was said and planned.
	transcript []Line
	// heard is all text from outside, and thoughts all that models reasoned.
	heard    strings.Builder
	thoughts []string
	// awaited is true from a user's message until the next final or blocker.
	awaited  bool
	breaches []Finding

	commit commit
}

// commit holds what can be judged only once the commit's change of state is known.
type commit struct {
	heldBefore bool
	// released are the tasks that were handed off or claimed.
	released []string
	// firstSaid is where in the transcript the commit's messages begin.
	firstSaid int
	// events are the messages that no window holds yet.
	events []blackboard.Event
}

type window struct {
	id, text string
	at       float64
	fromUser bool
	rulings  []blackboard.RulingRecord
	// firstWords and firstStage are the seconds until each, or nil.
	firstWords, firstStage *float64
}

type call struct {
	blackboard.CallRecord
	chunks []blackboard.Chunk
}

type intent struct {
	blackboard.Intent
	tasks  []*task
	review *blackboard.Review
	// doneBeforeRevision holds the tasks that were complete when a revision or a correction began.
	doneBeforeRevision map[*task]bool
	// stumbled is true once a stage has failed.
	stumbled bool
	// corrected is true if the user amended or replaced it, or declined one of its stages.
	corrected bool
}

type task struct {
	blackboard.Task
	// failed stays true when a revision supersedes the task.
	released, failed bool
	actions          []handoff.ActionInfo
}

type message struct {
	chat.Message
	language string
}

// Line is one thing that happened in a conversation.
type Line struct {
	Who  string `json:"who"`
	Text string `json:"text"`
}

// ordered is a map that remembers the order in which its keys came.
type ordered[T any] struct {
	all  []*T
	byID map[string]*T
}

func (o *ordered[T]) get(id string) *T {
	if o.byID[id] == nil {
		if o.byID == nil {
			o.byID = map[string]*T{}
		}
		o.byID[id] = new(T)
		o.all = append(o.all, o.byID[id])
	}
	return o.byID[id]
}

const unfinished = "unfinished"

// outcome says where the conversation stands at its end.
func (s *story) outcome() string {
	var last chat.Outcome
	for _, m := range s.messages {
		last = cmp.Or(m.Payload.Outcome, last)
	}
	switch {
	case s.busy():
		return unfinished
	case last == chat.Failed:
		return string(last)
	case slices.ContainsFunc(s.state.Tasks, func(t *blackboard.Task) bool { return t.Ask != nil && !t.Ask.Approval && !t.Status.Final() }):
		return "asked"
	case slices.ContainsFunc(s.state.Intents, (*blackboard.Intent).Live):
		return string(chat.Planned)
	}
	// Small talk after a job has ended does not change how it ended.
	for _, m := range slices.Backward(s.messages) {
		if outcome := m.Payload.Outcome; outcome != "" && outcome != chat.Answered && outcome != chat.Planned {
			return string(outcome)
		}
	}
	return string(chat.Answered)
}

// busy is true for a journal that was read in mid-turn.
func (s *story) busy() bool {
	return s.state.Turn.Inbox.Events > 0 || slices.ContainsFunc(s.state.Runs, func(run *blackboard.Run) bool {
		return run.Purpose != brain.Acknowledge && run.Purpose != brain.Summarize
	})
}
