package rules_test

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/chat"
)

// oracle holds a session to its promises. It keeps its own books, from what went in and what came out.
type oracle struct {
	w       *world
	reached map[string]int

	// unruled holds the text of each accepted user message that no ruling has covered, by event id.
	unruled map[string]string
	// unanswered holds the generation of each user frame that no final or blocker has followed.
	unanswered []int64
	running    map[string]bool
	// shown holds what each think was given to read.
	shown map[string][]brain.Line

	// stoppedAt is the latest window in which the user stopped everything.
	stoppedAt        int64
	frames, handoffs int64
	messageIDs       map[string]bool
	undelivered      []int64
	intents          map[string]*watchedIntent
	tasks            map[string]*watchedTask
	order            []*watchedTask
}

type watchedIntent struct {
	blackboard.IntentView
	// closed is true if the user has been told of an end since the intent was last revised.
	closed bool
}

func newOracle(w *world, reached map[string]int) *oracle {
	return &oracle{
		w: w, reached: reached, unruled: map[string]string{}, running: map[string]bool{}, shown: map[string][]brain.Line{},
		messageIDs: map[string]bool{}, intents: map[string]*watchedIntent{}, tasks: map[string]*watchedTask{},
	}
}

func (o *oracle) observe(in *rules.Input, before *blackboard.State, result *rules.Result) {
	// What overdue timers do comes before the step's own messages are accepted.
	if wake := before.NextWake(); wake != 0 && wake <= in.At {
		defer o.acceptMessages(in, result)
	} else {
		o.acceptMessages(in, result)
	}
	if in.Cancel {
		clear(o.unruled)
	}
	o.observeCall(in, result)
	o.observeFrames(result)
	for _, record := range result.Records {
		o.observeRecord(in, before, record)
	}
	for _, event := range result.Handoffs {
		if o.handoffs++; event.Seq != o.handoffs {
			violated("task event %d stands where %d belongs", event.Seq, o.handoffs)
		}
	}
	o.observeClaim(in, result)
	o.checkDrafts(before, result.State)
	for _, run := range result.State.Runs {
		if run.Purpose == brain.Think && o.shown[run.ID] == nil {
			o.shown[run.ID] = rules.Request("s", result.State, run).Window
		}
	}
	o.checkBounds(result.State)
}

func (o *oracle) acceptMessages(in *rules.Input, result *rules.Result) {
	events := in.Events
	if in.Window != nil {
		events = in.Window.Events
	}
	for _, event := range events {
		var said blackboard.Utterance
		if event.Type == blackboard.NLPMessage && !o.messageIDs[event.ID] && json.Unmarshal(event.Payload, &said) == nil {
			o.unruled[event.ID], o.messageIDs[event.ID] = said.Text, true
			if !slices.ContainsFunc(result.Frames, func(f *chat.Frame) bool { return f.Event != nil && f.Event.ID == event.ID }) {
				violated("the accepted message %s has no frame", event.ID)
			}
		}
	}
}

func (o *oracle) observeRecord(in *rules.Input, before *blackboard.State, record blackboard.Record[any]) {
	switch payload := record.Payload.(type) {
	case blackboard.CallRecord:
		if o.running[payload.RunID] = record.Type == blackboard.RecordCallStarted; o.running[payload.RunID] {
			o.reached["call "+string(payload.Purpose)]++
		}
	case blackboard.RulingRecord:
		generation := before.Run(in.Output.RunID).Origin.Generation
		if generation < o.stoppedAt && payload.Relation != brain.Noop && payload.Relation != brain.Cancel {
			violated("window %d started work after the stop in window %d", generation, o.stoppedAt)
		}
		for _, line := range o.shown[in.Output.RunID] {
			if line.Role == brain.RoleUser && payload.Relation == brain.Cancel && payload.Target == "" {
				o.stoppedAt = max(o.stoppedAt, generation)
			}
			if o.unruled[line.ID] == line.Text {
				delete(o.unruled, line.ID)
			}
		}
	case blackboard.IntentView:
		known := o.intents[payload.IntentID]
		if known == nil && payload.ParentIntentID != "" {
			o.reached["intent child"]++
		}
		o.intents[payload.IntentID] = &watchedIntent{payload, known != nil && known.closed && known.Revisions == payload.Revisions}
	case *chat.Message:
		if outcome := payload.Payload.Outcome; payload.IntentID != nil && outcome != "" && outcome != chat.Planned {
			o.intents[*payload.IntentID].closed = true
		}
		if payload.Payload.Reason == chat.ReasonApproval {
			o.task(*payload.TaskID).asked = &payload.Payload
		}
	case blackboard.TextRecord:
		if record.Type == blackboard.RecordTrust && blackboard.Trust(payload.Kind).Broken() {
			o.reached[record.Type]++
			o.task(payload.Text).outdated = true
		}
	case blackboard.Decision:
		o.reached["strategy "+payload.Strategy]++
	default:
		o.observeTask(record)
	}
}

func (o *oracle) observeFrames(result *rules.Result) {
	for _, frame := range result.Frames {
		if o.frames++; frame.Seq != o.frames {
			violated("frame %d stands where %d belongs", frame.Seq, o.frames)
		}
		if bytes.Contains(frame.Encoded, []byte(thoughts)) {
			violated("reasoning reached the chat: %s", frame.Encoded)
		}
		message := frame.Message
		if message == nil {
			if _, window := o.unruled[frame.Event.ID]; window {
				o.unanswered = append(o.unanswered, frame.Generation)
			}
			continue
		}
		stored := slices.ContainsFunc(result.Records, func(record blackboard.Record[any]) bool { return record.Payload == any(message) })
		if !stored || message.Text == "" || o.messageIDs[message.MessageID] {
			violated("a message is empty, repeated or not in the journal: %s", frame.Encoded)
		}
		o.messageIDs[message.MessageID] = true
		o.reached[string(message.Kind)+" "+string(message.Payload.Reason)+string(message.Payload.Outcome)]++
		if message.Payload.Outcome != "" {
			o.unanswered = slices.DeleteFunc(o.unanswered, func(generation int64) bool { return generation <= message.Generation })
		}
		if o.w.settings.Deliver[blackboard.Frames] {
			o.undelivered = append(o.undelivered, frame.Seq)
		}
	}
}

func (o *oracle) delivered(from, next int64) {
	if len(o.undelivered) > 0 && o.undelivered[0] < from {
		violated("frame %d was sent before frame %d", from, o.undelivered[0])
	}
	o.undelivered = slices.DeleteFunc(o.undelivered, func(seq int64) bool { return seq < next })
}

// checkBounds allows only what the settings can explain, whatever the session's age.
func (o *oracle) checkBounds(state *blackboard.State) {
	live, settings := 0, o.w.settings
	for _, intent := range state.Intents {
		if intent.Live() && intent.ParentID == "" && !intent.Cleanup {
			live++
		}
	}
	if live > settings.LiveIntents || len(state.Talk) > 40 || len(state.Notes) > 40 || len(state.Facts) > 64 || len(state.Memory.Finished) > 20 {
		violated("the state has grown to %d live intents, %d lines, %d notes and %d facts", live, len(state.Talk), len(state.Notes), len(state.Facts))
	}
}

// nothingLeftUnanswered checks a session at rest. Work may stand still only where the user has been told why.
func (o *oracle) nothingLeftUnanswered() {
	if len(o.unanswered) > 0 {
		violated("the windows %v got neither a final nor a blocker", o.unanswered)
	}
	if len(o.unruled) > 0 || o.w.state.Turn.Faulted {
		return
	}
	excused := map[string]bool{}
	for _, intent := range o.intents {
		excused[intent.RootIntentID] = excused[intent.RootIntentID] || intent.Status == blackboard.IntentActive && intent.closed
	}
	for id, intent := range o.intents {
		if intent.Status == blackboard.IntentActive && !excused[intent.RootIntentID] {
			violated("%s is left open, with nothing to wait for and no blocker", id)
		}
	}
}

// nothingLeftOpen checks a session at rest after its stop button.
func (o *oracle) nothingLeftOpen() {
	for id, intent := range o.intents {
		silent := !intent.closed && intent.Status != blackboard.IntentSuperseded && intent.ParentIntentID == ""
		if intent.Status == blackboard.IntentActive || silent {
			violated("%s is %s, and the user has not been told of its end", id, intent.Status)
		}
	}
	o.checkTasksEnded()
	state := o.w.state
	if len(state.Intents) > 3 || len(state.Held)+len(state.Unread)+len(o.undelivered) > 0 || len(state.Due("s")) > 1 {
		violated("at rest there are %d intents, %d held chunks, %d unread lines, %d undelivered frames and the queue entries %v",
			len(state.Intents), len(state.Held), len(state.Unread), len(o.undelivered), state.Due("s"))
	}
}
