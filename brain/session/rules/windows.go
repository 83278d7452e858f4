package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

const (
	// inboxEvents is the size at which stored events are cut into a window at once.
	inboxEvents = 64
	// The most that may wait for a ruling. Users and system events are counted apart, so that a flood of telemetry
	// cannot shut out a "stop".
	maxUnreadLines = 1024
	maxUnreadBytes = 2 * blackboard.MaxWindowBytes
)

func (s *step) takeWindow(window *blackboard.Window) error {
	if err := blackboard.CheckName("window_id", window.ID, false); err != nil {
		return err
	}
	receipt := blackboard.Receipt{SessionID: s.sessionID, WindowID: window.ID}
	if seen := s.stored(windowKey(window.ID)); seen != nil {
		if err := json.Unmarshal(seen, &receipt.Generation); err != nil {
			return fmt.Errorf("read the index entry of a window: %w", err)
		}
		s.out.Reply = receipt
		return errRepeat
	}
	payloads, err := s.admit(window.Events)
	if err != nil {
		return err
	}
	if s.Turn.Inbox.Events > 0 {
		s.cutInbox()
	}
	origin := s.openWindow(window.ID, s.in.Traceparent)
	if _, err := s.applyEvents(window.Events, payloads, origin); err != nil {
		return err
	}
	s.closeWindow(origin)
	receipt.WindowID, receipt.Generation = origin.WindowID, origin.Generation
	s.out.Reply = receipt
	return nil
}

// takeEvents applies feedback at once, since it needs no model; only what a think must read waits for the cut.
func (s *step) takeEvents(events []blackboard.Event) error {
	payloads, err := s.admit(events)
	if err != nil {
		return err
	}
	before := len(s.out.Index)
	if s.out.Reply, err = s.applyEvents(events, payloads, blackboard.Origin{}); err != nil {
		return err
	}
	fresh := len(s.out.Index) - before
	if fresh == 0 {
		return errRepeat
	}
	inbox, settings := &s.Turn.Inbox, s.Setup.Settings
	inbox.Events += fresh
	inbox.FirstAt = cmp.Or(inbox.FirstAt, s.now)
	inbox.Traceparent = cmp.Or(inbox.Traceparent, s.in.Traceparent)
	inbox.CutAt = min(s.now.Add(settings.QuietGap), inbox.FirstAt.Add(settings.LongestWait))
	if inbox.Events >= inboxEvents || inbox.CutAt <= s.now {
		s.cutInbox()
	}
	return nil
}

func (s *step) admit(events []blackboard.Event) ([]any, error) {
	payloads, err := blackboard.DecodeEvents(events)
	if err != nil {
		return nil, err
	}
	s.Turn.UpdatedAt = s.now
	return payloads, s.spendAllowance()
}

// spendAllowance keeps the rate in the state, so that it holds across nodes. A second's worth may come at once.
func (s *step) spendAllowance() error {
	rate := s.Setup.Settings.WindowsPerSecond
	if rate <= 0 {
		return nil
	}
	now, cost := int64(s.now)*1000, int64(1e6/rate)
	full := max(s.Turn.RateAt, now) + cost
	if over := full - now - max(1e6, cost); over > 0 {
		refusal := blackboard.Refuse(blackboard.CodeRateLimited, "windows: this session takes %g a second", rate)
		refusal.RetryAfter = time.Duration(over) * time.Microsecond
		return refusal
	}
	s.Turn.RateAt = full
	return nil
}

func (s *step) cutInbox() {
	traceparent := s.Turn.Inbox.Traceparent
	s.Turn.Inbox = blackboard.Inbox{}
	s.closeWindow(s.openWindow("", traceparent))
}

func (s *step) openWindow(id, traceparent string) blackboard.Origin {
	s.Counters.Generation++
	if id == "" {
		id = s.newID("window", s.Counters.Generation)
	}
	s.store(windowKey(id), s.Counters.Generation)
	s.Turn.Latest = blackboard.Origin{Generation: s.Counters.Generation, WindowID: id, Traceparent: traceparent, At: s.now}
	if s.Setup.Settings.Traced {
		s.Turn.Latest = s.Turn.Latest.Traced(s.sessionID)
	}
	s.record(blackboard.RecordWindow, s.Turn.Latest)
	return s.Turn.Latest
}

// closeWindow lets a think read what has come in.
func (s *step) closeWindow(origin blackboard.Origin) {
	spoken := countMessages(s.unread(s.Turn.Cut, s.Counters.Entries)) > 0
	s.Turn.Cut = s.Counters.Entries
	if !spoken {
		return
	}
	s.Turn.Spoken = origin
	if len(s.Runs) > 0 {
		s.record(blackboard.RecordInterrupting, origin)
	}
	s.acknowledge(origin)
}

func (s *step) applyEvents(events []blackboard.Event, payloads []any, origin blackboard.Origin) ([]string, error) {
	ids, before := make([]string, len(events)), len(s.Unread)
	for i, event := range events {
		if event.ID != "" && s.stored(eventKey(event.ID)) != nil {
			ids[i] = event.ID
			continue
		}
		s.stamp(&event)
		ids[i] = event.ID
		s.store(eventKey(event.ID), s.Counters.Events)
		if !s.applyEvent(event, payloads[i], origin) {
			return nil, blackboard.Refuse(blackboard.CodeUnknownTask,
				"events[%d].payload.task_id: this session has handed off no such task", i)
		}
	}
	return ids, s.checkBacklog(s.Unread[before:])
}

func (s *step) stamp(event *blackboard.Event) {
	s.Counters.Events++
	if event.ID == "" {
		event.ID = s.newID("event", s.Counters.Events)
	}
	event.Timestamp = cmp.Or(event.Timestamp, s.now.Seconds())
}

// applyEvent reports whether the event's task, if it names one, is known.
func (s *step) applyEvent(event blackboard.Event, payload any, origin blackboard.Origin) bool {
	switch payload := payload.(type) {
	case blackboard.Utterance:
		s.Turn.Language = languageOf(payload.Text, s.Turn.Language)
		s.Unread = append(s.Unread, s.entry(brain.Line{
			ID: event.ID, Role: brain.RoleUser, Speaker: cmp.Or(payload.Speaker, "user"), Text: payload.Text,
		}))
		s.emit(&chat.Frame{Type: chat.FrameUser, Event: &event, WindowID: origin.WindowID, Generation: origin.Generation})
	case blackboard.Information:
		text := payload.Content
		if len(payload.Metadata) > 0 {
			text += " " + clip(string(encode(payload.Metadata)), lineBytes) // As the journal has it, so that replay is exact.
		}
		s.Unread = append(s.Unread, s.entry(brain.Line{ID: event.ID, Role: brain.RoleSystem, Speaker: string(event.Type), Text: text}))
	case blackboard.Feedback:
		task := s.findTask(payload.TaskID)
		if task == nil || !task.Announced {
			return false
		}
		s.takeReport(task, payload.Report)
	case handoff.ActionInfo:
		task := s.findTask(payload.TaskID)
		if task == nil || !task.Announced {
			return false
		}
		s.noteAction(task, payload)
	}
	return true
}

func (s *step) checkBacklog(added []*blackboard.Entry) error {
	for _, fromUser := range []bool{true, false} {
		lines, bytes, grew := 0, 0, false
		for i, entry := range s.Unread {
			if entry.FromUser() == fromUser {
				lines, bytes = lines+1, bytes+len(entry.Text)
				grew = i >= len(s.Unread)-len(added)
			}
		}
		if grew && (lines > maxUnreadLines || bytes > maxUnreadBytes) {
			refusal := blackboard.Refuse(blackboard.CodeRateLimited,
				"events: more than %d events or 2 MiB would be waiting to be read; wait, or cancel the session", maxUnreadLines)
			refusal.RetryAfter = time.Second
			return refusal
		}
	}
	return nil
}

// unread returns the lines numbered above after, up to and including through.
func (s *step) unread(after, through int64) []*blackboard.Entry {
	return between(s.Unread, after, through)
}

func between(entries []*blackboard.Entry, after, through int64) []*blackboard.Entry {
	return without(entries, func(e *blackboard.Entry) bool { return e.Number <= after || e.Number > through })
}

func countMessages(entries []*blackboard.Entry) int {
	count := 0
	for _, entry := range entries {
		if entry.FromUser() {
			count++
		}
	}
	return count
}
