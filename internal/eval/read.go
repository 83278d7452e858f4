package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

func read(c *Conversation) (*story, error) {
	s := &story{name: c.Name}
	for i, entry := range c.Journal {
		var record blackboard.Record[json.RawMessage]
		err := json.Unmarshal(entry, &record)
		if err == nil && record.Seq != int64(i+1) {
			err = fmt.Errorf("its seq is %d, so the journal is not whole", record.Seq)
		}
		if err == nil {
			err = s.take(&record)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: record %d: %w", c.Name, i+1, err)
		}
	}
	s.checkEnding()
	return s, nil
}

func decode[P any](payload json.RawMessage, use func(P)) error {
	var value P
	if err := json.Unmarshal(payload, &value); err != nil {
		return err
	}
	use(value)
	return nil
}

func (s *story) take(record *blackboard.Record[json.RawMessage]) error {
	switch payload := record.Payload; record.Type {
	case blackboard.RecordInput:
		return decode(payload, s.takeInput)
	case blackboard.RecordChange:
		var change blackboard.Change
		if err := json.Unmarshal(payload, &change); err != nil {
			return err
		}
		return s.takeChange(&change)
	case blackboard.RecordWindow:
		return decode(payload, func(origin blackboard.Origin) { s.takeWindow(origin.WindowID, record.CreatedAt) })
	case blackboard.RecordRuling:
		return decode(payload, s.takeRuling)
	case blackboard.RecordChat:
		return decode(payload, s.takeMessage)
	case blackboard.RecordCallStarted, blackboard.RecordCallEnded:
		return decode(payload, func(c blackboard.CallRecord) {
			if s.calls.get(c.RunID).CallRecord = c; c.Mode == brain.Revise && record.Type == blackboard.RecordCallStarted {
				s.noteRevision(c.IntentID)
			}
		})
	case blackboard.RecordCorrected:
		return decode(payload, s.takeCorrection)
	case blackboard.RecordReviewed:
		return decode(payload, func(r blackboard.ReviewRecord) { s.intents.get(r.IntentID).review = &r.Review })
	case blackboard.RecordAttemptBegan:
		return decode(payload, func(a blackboard.AttemptRecord) { s.commit.released = append(s.commit.released, a.TaskID) })
	case handoff.TaskCreated:
		return decode(payload, func(p struct{ Handoff handoff.Handoff }) {
			s.commit.released = append(s.commit.released, p.Handoff.Task.TaskID)
			if w := s.windows.byID[p.Handoff.Dispatch.WindowID]; w != nil {
				w.firstStage = cmp.Or(w.firstStage, new(record.CreatedAt-w.at))
			}
		})
	}
	return nil
}

func (s *story) takeInput(in rules.Input) {
	s.commit = commit{heldBefore: s.state.OnHold(), events: s.commit.events}
	events := in.Events
	if in.Window != nil {
		events = in.Window.Events
	}
	for _, event := range events {
		s.takeEvent(event)
	}
	switch {
	case in.Output != nil:
		c := s.calls.get(in.Output.RunID)
		c.chunks = append(c.chunks, in.Output.Chunks...)
		s.noteThoughts(in.Output.Chunks)
	case in.Beat != nil:
		t := s.tasks.get(in.Beat.Lease.TaskID)
		t.actions = append(t.actions, in.Beat.Actions...)
		for _, action := range in.Beat.Actions {
			s.hear("tool", action.ActionName+" "+string(action.Details))
		}
	case in.Report != nil:
		s.hear("agent", string(in.Report.Outcome)+": "+in.Report.FeedbackText)
		s.heard.Write(in.Report.Output)
	case in.Answer != nil:
		s.hear("user", in.Answer.Text)
	case in.Approve != nil && !in.Approve.Approved:
		if t := s.tasks.byID[in.Approve.TaskID]; t != nil && t.Spec != nil {
			s.intents.get(t.Spec.IntentID).corrected = true
		}
	}
}

func (s *story) takeEvent(event blackboard.Event) {
	var payload struct {
		handoff.ActionInfo
		Text, Content, Outcome string
		FeedbackText           string `json:"feedback_text"`
		Output                 json.RawMessage
	}
	_ = json.Unmarshal(event.Payload, &payload) // The service has checked the fields that its type has.
	switch event.Type {
	case blackboard.NLPMessage:
		s.hear("user", payload.Text)
		s.commit.events = append(s.commit.events, event)
	case blackboard.TaskFeedback:
		s.hear("agent", payload.Outcome+": "+payload.FeedbackText)
		s.heard.Write(payload.Output)
	case blackboard.ActionInfo:
		t := s.tasks.get(payload.TaskID)
		t.actions = append(t.actions, payload.ActionInfo)
		s.hear("tool", payload.ActionName+" "+string(payload.Details))
	default:
		s.hear("system", payload.Content)
	}
}

func (s *story) hear(who, text string) {
	s.heard.WriteString(text + "\n")
	s.transcript = append(s.transcript, Line{who, text})
}

// takeWindow gives a window the users' messages that came since the last one.
func (s *story) takeWindow(id string, at float64) {
	w := s.windows.get(id)
	w.id, w.at, w.fromUser = id, at, len(s.commit.events) > 0
	for _, event := range s.commit.events {
		_ = decode(event.Payload, func(u blackboard.Utterance) { w.text = strings.TrimSpace(w.text + "\n" + u.Text) })
	}
	s.commit.events, s.awaited = nil, s.awaited || w.fromUser
}

func (s *story) takeRuling(ruling blackboard.RulingRecord) {
	w := s.windows.get(ruling.WindowID)
	w.rulings = append(w.rulings, ruling)
	s.transcript = append(s.transcript, Line{"ruling", strings.TrimSpace(string(ruling.Relation) + " " + ruling.Summary)})
	if amended := s.intents.byID[ruling.IntentID]; amended != nil && ruling.Relation == brain.Amend && w.fromUser {
		amended.corrected = true
	}
}

func (s *story) takeMessage(m chat.Message) {
	s.messages = append(s.messages, message{m, s.state.Turn.Language})
	if m.Kind != chat.StageResult {
		s.commit.firstSaid = cmp.Or(s.commit.firstSaid, len(s.transcript))
		s.transcript = append(s.transcript, Line{string(m.Kind), m.Text})
	}
	if w := s.windows.byID[m.WindowID]; w != nil {
		w.firstWords = cmp.Or(w.firstWords, new(m.CreatedAt-w.at))
	}
	s.awaited = s.awaited && m.Kind != chat.Final && m.Kind != chat.Blocker
}

func (s *story) takeCorrection(decision blackboard.Decision) {
	s.corrections = append(s.corrections, decision)
	s.transcript = append(s.transcript, Line{"correction", strings.TrimSpace(decision.Strategy + " " + decision.Level)})
	owner := s.intents.get(decision.IntentID)
	owner.stumbled, s.tasks.get(decision.TaskID).failed = true, true
	s.noteRevision(decision.IntentID)
}

func (s *story) noteRevision(intentID string) {
	owner := s.intents.get(intentID)
	if owner.doneBeforeRevision == nil {
		owner.doneBeforeRevision = map[*task]bool{}
	}
	for _, t := range owner.tasks {
		if t.Status == handoff.Completed {
			owner.doneBeforeRevision[t] = true
		}
	}
}

func (s *story) takeChange(change *blackboard.Change) error {
	if slices.Contains(change.Intents.Put, nil) || slices.Contains(change.Tasks.Put, nil) || slices.Contains(change.Runs.Put, nil) ||
		slices.Contains(slices.Concat(change.Unread.Put, change.Talk.Put, change.Notes.Put), nil) ||
		slices.Contains(change.Held.Put, nil) || slices.Contains(change.Facts.Put, nil) {
		return errors.New("the change holds a null")
	}
	s.state.Apply(change)
	for _, put := range change.Intents.Put {
		s.intents.get(put.ID).Intent = *put
	}
	var stages []Line
	for _, put := range change.Tasks.Put {
		if put.Spec == nil {
			return fmt.Errorf("task %.60q has no stage", put.ID)
		}
		t := s.tasks.get(put.ID)
		if t.Spec == nil {
			owner := s.intents.get(put.Spec.IntentID)
			owner.tasks = append(owner.tasks, t)
			stages = append(stages, Line{"stage", put.Spec.Key + ": " + put.Spec.Goal})
		}
		t.Task, t.failed = *put, t.failed || put.Status == handoff.Failed
	}
	// New stages show only in the change, which comes after the words about them.
	s.transcript = slices.Insert(s.transcript, cmp.Or(s.commit.firstSaid, len(s.transcript)), stages...)
	s.checkCommit()
	return nil
}
