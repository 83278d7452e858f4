package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// speech is a message before it has a place in the session.
type speech struct {
	// id is set if deltas may have gone out under it.
	id               string
	kind             chat.Kind
	text             string
	origin           blackboard.Origin
	intentID, taskID string
	payload          chat.Payload
}

// say is the one way that words reach the user. It returns the message's id.
func (s *step) say(what speech) string {
	if what.id == "" {
		what.id = s.newID("chat", s.Counters.Frames+1)
	}
	if intent := s.Intent(what.intentID); intent != nil && intent.ParentID != "" {
		what.kind, what.payload.Outcome = childKind(what.kind), ""
	}
	if what.payload.Outcome != "" {
		s.dropAcknowledgement(what.origin)
	}
	if what.kind != chat.Acknowledgement {
		what.payload.Revoked, s.Turn.Revoked = s.Turn.Revoked, nil
	}
	message := &chat.Message{
		MessageID: what.id, Kind: what.kind, Text: what.text, Generation: what.origin.Generation,
		WindowID: what.origin.WindowID, IntentID: blackboard.OrNull(what.intentID), TaskID: blackboard.OrNull(what.taskID),
		Payload: what.payload, CreatedAt: s.now.Seconds(),
	}
	s.record(blackboard.RecordChat, message)
	s.emit(&chat.Frame{Type: chat.FrameMessage, Message: message})
	s.enqueue(blackboard.Frames, s.Counters.Frames)
	if what.kind != chat.Acknowledgement && what.kind != chat.StageResult {
		s.remember(brain.Line{Role: brain.RoleAssistant, Text: what.text})
	}
	return what.id
}

// childKind keeps a child intent from seeming to end the user's request.
func childKind(kind chat.Kind) chat.Kind {
	if kind == chat.Final {
		return chat.Progress
	}
	return kind
}

func (s *step) emit(frame *chat.Frame) {
	s.Counters.Frames++
	frame.SessionID, frame.Seq = s.sessionID, s.Counters.Frames
	s.out.Frames = append(s.out.Frames, frame)
}

func (s *step) sayAbout(intent *blackboard.Intent, what speech) {
	what.origin, what.intentID = intent.Brief.Origin, intent.ID
	s.say(what)
}

func (s *step) sayOfTask(task *blackboard.Task, kind chat.Kind, payload chat.Payload, text string) string {
	spec := task.Spec
	payload.Status = task.Status
	payload.Stage = &chat.StageCard{Key: spec.Key, Goal: spec.Goal, StageIndex: spec.Index, After: task.Stage().After}
	return s.say(speech{kind: kind, text: text, origin: spec.Origin, intentID: spec.IntentID, taskID: task.ID, payload: payload})
}

// conclude says a final in code's own words.
func (s *step) conclude(origin blackboard.Origin, intentID string, outcome chat.Outcome, text string) {
	s.say(speech{kind: chat.Final, text: text, origin: origin, intentID: intentID, payload: chat.Payload{Outcome: outcome}})
}

// sayFailure says the blocker that ends a request.
func (s *step) sayFailure(origin blackboard.Origin, intentID string, payload chat.Payload, text string) {
	payload.Outcome = chat.Failed
	s.say(speech{kind: chat.Blocker, text: text, origin: origin, intentID: intentID, payload: payload})
}

func (s *step) sayFault(origin blackboard.Origin, fault *brain.Fault, advice string) {
	s.sayFailure(origin, "", faultPayload(fault), s.words().fault(fault.Cause)+advice)
}

func faultPayload(fault *brain.Fault) chat.Payload {
	return chat.Payload{Reason: chat.ReasonModelFault, Cause: string(fault.Cause)}
}

// statusLine answers for a fast brain that wrote no reply.
func (s *step) statusLine() string {
	lines := []string{s.words().noted}
	for _, intent := range s.liveIntents() {
		g := s.graph(intent)
		lines = append(lines, fmt.Sprintf(s.words().status, intent.Brief.Summary, g.count(handoff.Completed), len(g.tasks)))
	}
	return strings.Join(lines, "\n")
}

// Voice returns the kind under which the text of a run's open tag may stream now, or "" if it may not.
func Voice(state *blackboard.State, run *blackboard.Run, tag string) chat.Kind {
	intent := state.Intent(run.IntentID)
	switch {
	case run.Purpose == brain.Acknowledge && tag == tags.Text:
		return chat.Acknowledgement
	case run.Purpose == brain.Think && tag == tags.Reply:
		kind, _ := replyVoice(state, run)
		return kind
	case state.OnHold() || intent == nil:
		return ""
	case run.Purpose == brain.Report && tag == tags.Text:
		return chat.Final
	case run.Purpose == brain.Deep && tag == tags.FinalSummary:
		kind, _ := graphOf(state, intent).summaryVoice()
		if intent.ParentID != "" {
			return childKind(kind)
		}
		return kind
	}
	return ""
}

// Speakers lists the runs whose streamed messages may yet be stored. The messages of any other run are aborted.
func Speakers(state *blackboard.State) []string {
	var ids []string
	for _, run := range state.Runs {
		ids = append(ids, run.ID)
	}
	for _, held := range state.Held {
		if held.End != nil {
			ids = append(ids, held.RunID)
		}
	}
	return ids
}

// goalOf returns a task's goal for chat, without any tag or reasoning that the model left inside its JSON. A request for
// approval does not use it, since the user must see exactly what the agent will.
func goalOf(task *blackboard.Task, limit int) string {
	goal := task.Spec.Goal
	if strings.Contains(goal, "<") {
		parser := tags.NewParser(true)
		events := slices.Clone(parser.Write(goal))
		goal = task.Spec.Key
		for _, event := range append(events, parser.Close()...) {
			if event.Closed && event.Tag == tags.Text && event.Text != "" {
				goal = event.Text
			}
		}
	}
	return clip(goal, limit)
}
