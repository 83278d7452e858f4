package session

import (
	"context"
	"regexp"
	"sync"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
)

// Session is a handle on one conversation, which exists from its first write. Its methods are safe for concurrent
// use, return once their effect is stored, and refuse with a *blackboard.Error.
type Session struct {
	service *Service
	id      string

	// next is where NextChatMessage reads on. It is nil until the handle first reads or submits.
	mu   sync.Mutex
	next *Cursor
}

// Session returns a handle on the session with this id.
func (s *Service) Session(id string) (*Session, error) {
	if err := blackboard.CheckSessionID(id); err != nil {
		return nil, err
	}
	return &Session{service: s, id: id}, nil
}

// ID returns the session's id.
func (s *Session) ID() string { return s.id }

type traceparentKey struct{}

var (
	traceparentForm = regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
	zeroID          = regexp.MustCompile(`-0+-`)
)

// WithTraceparent ties the windows submitted under the context to a W3C trace. A malformed header is ignored, as that
// standard asks.
func WithTraceparent(ctx context.Context, header string) context.Context {
	if !traceparentForm.MatchString(header) || zeroID.MatchString(header) {
		return ctx
	}
	return context.WithValue(ctx, traceparentKey{}, header)
}

// SubmitWindow stores a window and starts work on it. A window id that was seen before gets its first receipt again.
func (s *Session) SubmitWindow(ctx context.Context, window blackboard.Window) (blackboard.Receipt, error) {
	reply, err := s.submit(ctx, rules.Input{Window: &window})
	receipt, _ := reply.(blackboard.Receipt)
	return receipt, err
}

// AddEvents stores events for the service to cut into windows, and returns their ids.
func (s *Session) AddEvents(ctx context.Context, events []blackboard.Event) ([]string, error) {
	reply, err := s.submit(ctx, rules.Input{Events: append([]blackboard.Event{}, events...)})
	ids, _ := reply.([]string)
	return ids, err
}

func (s *Session) submit(ctx context.Context, in rules.Input) (any, error) {
	in.Traceparent, _ = ctx.Value(traceparentKey{}).(string)
	var before int64
	reply, err := s.service.apply(ctx, s.id, func(state *blackboard.State) *rules.Input {
		before = state.Counters.Frames
		return just(in)(state)
	})
	if err != nil {
		return nil, err
	}
	s.cursor(before)
	return reply, nil
}

func (s *Session) do(ctx context.Context, in rules.Input) error {
	_, err := s.service.apply(ctx, s.id, just(in))
	return err
}

// Cancel stops all the session's work and settles its unread messages, with no model call.
func (s *Session) Cancel(ctx context.Context) error { return s.do(ctx, rules.Input{Cancel: true}) }

// Answer replies to a task's question, and offers the task again. messageID is that of the blocker that asked, and
// keeps a late reply from landing on a later question. If it is empty, the reply goes to whichever is open.
func (s *Session) Answer(ctx context.Context, taskID, messageID, text string) error {
	return s.do(ctx, rules.Input{Answer: &rules.Answer{TaskID: taskID, MessageID: messageID, Text: text}})
}

// Approve decides a task's request for approval, with messageID as for Answer. Declining cancels the task and all that
// follow it.
func (s *Session) Approve(ctx context.Context, taskID, messageID string, approved bool) error {
	return s.do(ctx, rules.Input{Approve: &rules.Approve{TaskID: taskID, MessageID: messageID, Approved: approved}})
}

// TakeOver ends a task's lease and takes it off offer. The operator then reports on it with a task_feedback event.
func (s *Session) TakeOver(ctx context.Context, taskID string) error {
	if err := blackboard.CheckName("task_id", taskID, true); err != nil {
		return err
	}
	return s.do(ctx, rules.Input{TakeOver: taskID})
}

// SetProfile says whom the session serves.
func (s *Session) SetProfile(ctx context.Context, profile blackboard.Profile) error {
	profile.Scopes = append([]string(nil), profile.Scopes...)
	return s.do(ctx, rules.Input{Profile: &profile})
}

// Redeliver sends the session's dead deliveries again.
func (s *Session) Redeliver(ctx context.Context) error {
	return s.do(ctx, rules.Input{Upkeep: &rules.Upkeep{Redeliver: true}})
}

// Delete stops the session and erases all that is stored of it.
func (s *Session) Delete(ctx context.Context) error {
	return s.service.erase(ctx, s.id, func(*blackboard.State) bool { return true })
}
