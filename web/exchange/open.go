package exchange

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
)

// Response is a request that was taken, and is ready to be streamed.
type Response struct {
	// Taken holds the AskIDs of the replies that counted. The others came when their ask was no longer open.
	Taken map[string]bool

	// key is that of the user's latest message, if there is one.
	key      string
	session  *session.Session
	cursor   session.Cursor
	held     map[string]string
	hidden   map[int64]bool
	progress progress
}

func (s stored) respond(after int64) *Response {
	return &Response{
		session: s.session, cursor: session.Cursor{After: after, Epoch: s.board.Epoch},
		Taken: map[string]bool{}, hidden: map[int64]bool{},
	}
}

// ID is the same for all responses to one message of the user.
func (r *Response) ID() string { return "reply-" + r.key }

// shows is false for what the user has gone back on: the answers to dropped messages, and a fault that was retried.
func (r *Response) shows(frame *chat.Frame) bool {
	m := frame.Message
	if m == nil || r.hidden[frame.Seq] {
		return false
	}
	retried := m.Generation < r.progress.generation && strings.HasPrefix(m.WindowID, r.key)
	return !retried || m.Payload.Reason != chat.ReasonModelFault
}

// Open stores what is new in a request. The same request again stores nothing, unless it had met a model fault.
func Open(ctx context.Context, to *session.Session, request Request) (*Response, error) {
	s, err := look(ctx, to)
	if err != nil {
		return nil, err
	}
	p, err := s.locate(ctx, request)
	if err != nil {
		return nil, err
	}
	if len(p.fresh) > 0 && len(p.dropped) > 0 {
		p.after, p.known = s.board.LastSeq, false
	}
	window, err := p.window()
	if err != nil {
		return nil, err
	}
	replies, err := s.match(ctx, request.Replies)
	if err != nil {
		return nil, err
	}

	r := s.respond(p.after)
	r.held = request.Held
	if n := len(request.Said); n > 0 {
		r.key = request.Said[n-1].key()
	}
	if len(window.Events) == 0 && p.heard != nil {
		window = r.takeUp(p, request)
	}
	// The window goes first: it may say "stop", and holds back what a reply would release.
	if len(window.Events) > 0 {
		receipt, err := to.SubmitWindow(ctx, window)
		if err != nil {
			return nil, err
		}
		r.progress = progress{generation: receipt.Generation}
	}
	for _, reply := range replies {
		if r.Taken[reply.AskID], err = reply.apply(ctx, to); err != nil {
			return nil, err
		}
	}
	// A client that has its outcome and says nothing new can only want what comes next.
	r.progress.follows = request.UntilDone || r.progress.isAnswered() || len(replies) > 0 && len(window.Events) == 0
	return r, nil
}

// takeUp continues the response to a message that the session has. It returns a window if that must be said again.
func (r *Response) takeUp(p place, request Request) (again blackboard.Window) {
	r.progress = progress{generation: p.heard.Generation}
	for _, frame := range p.since {
		if frame.Seq <= p.after {
			r.progress.note(frame, false)
		} else if frame.Message != nil && p.dropped[frame.Message.WindowID] {
			r.hidden[frame.Seq] = true
		}
	}
	fault := p.fault()
	if fault == nil || request.Trailing == 0 {
		return again
	}
	said := request.Said[len(request.Said)-1]
	event := blackboard.Say(said.Text)
	event.ID = withSeq(said.key(), fault.Seq)
	return blackboard.Window{ID: withSeq(event.ID, p.after), Events: []blackboard.Event{event}}
}

// Resume replays the latest response from its beginning, and follows the work. It returns nil if there is none.
func Resume(ctx context.Context, to *session.Session) (*Response, error) {
	s, err := look(ctx, to)
	if err != nil {
		return nil, err
	}
	var user *chat.Frame
	err = s.backward(ctx, reach, func(frame *chat.Frame) bool {
		if frame.Event != nil && (user == nil || ours(frame)) {
			user = frame
		}
		return user == nil || !ours(user)
	})
	if err != nil || user == nil {
		return nil, err
	}
	r := s.respond(beginning(user))
	r.key = keyOf(user)
	r.progress = progress{generation: user.Generation, follows: true, told: s.board.LastSeq}
	return r, nil
}

// matched is a reply to an ask that is open.
type matched struct {
	Reply
	ask Ask
}

func (s stored) match(ctx context.Context, replies []Reply) (list []matched, err error) {
	if len(replies) == 0 {
		return nil, nil
	}
	asks, err := s.asks(ctx)
	if err != nil {
		return nil, err
	}
	for _, ask := range asks {
		for _, reply := range slices.Backward(replies) {
			if reply.AskID != ask.ID {
				continue
			}
			if !ask.Approval {
				err = blackboard.CheckText(reply.Field, reply.Text, true)
			} else if reply.Approved == nil {
				err = blackboard.Refuse(blackboard.CodeInvalid, "%s: must have approved, true or false", reply.Field)
			}
			if err != nil {
				return nil, err
			}
			list = append(list, matched{reply, ask})
			break
		}
	}
	return list, nil
}

// apply reports whether the reply came in time.
func (m matched) apply(ctx context.Context, to *session.Session) (taken bool, err error) {
	if m.ask.Approval {
		err = to.Approve(ctx, m.ask.TaskID, m.ask.ID, *m.Approved)
	} else {
		err = to.Answer(ctx, m.ask.TaskID, m.ask.ID, m.Text)
	}
	if refusal, ok := errors.AsType[*blackboard.Error](err); ok && refusal.Code == blackboard.CodeConflict {
		return false, nil
	}
	return err == nil, err
}
