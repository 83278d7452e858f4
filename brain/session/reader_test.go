package session_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
)

// reader is a user's connection. It fails the test on any frame that breaks the stream's contract.
type reader struct {
	t     *testing.T
	ended chan error

	mu       sync.Mutex
	seq      int64
	messages []*chat.Message
	// drafts holds the joined deltas of the messages under way, and closed says how the others ended.
	drafts map[string]string
	closed map[string]chat.FrameType
}

func newReader(t *testing.T) *reader {
	return &reader{t: t, ended: make(chan error, 4), drafts: map[string]string{}, closed: map[string]chat.FrameType{}}
}

func (n node) listen(id string) *reader {
	r := newReader(n.t)
	r.attach(n, id, r)
	return r
}

func (r *reader) attach(n node, id string, adapter chat.Adapter) {
	r.t.Helper()
	stop, err := n.session(id).Subscribe(r.t.Context(), blackboard.Frames, session.Cursor{After: r.seq}, adapter, func(err error) { r.ended <- err })
	must(r.t, err)
	r.t.Cleanup(stop)
}

func (r *reader) Send(_ context.Context, frame *chat.Frame) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if frame.Seq != 0 {
		if r.seq++; frame.Seq != r.seq {
			r.t.Errorf("got seq %d where %d belongs", frame.Seq, r.seq)
		}
	}
	id := frame.MessageID
	if frame.Message != nil {
		id = frame.Message.MessageID
		r.messages = append(r.messages, frame.Message)
		if !strings.HasPrefix(frame.Message.Text, r.drafts[id]) {
			r.t.Errorf("the deltas %q do not begin the message %q", r.drafts[id], frame.Message.Text)
		}
	}
	if end := r.closed[id]; end != "" {
		r.t.Errorf("%s follows the message's %s frame", frame.JSON(), end)
	}
	if frame.Type == chat.FrameDelta {
		r.drafts[id] += frame.Text
	} else if id != "" {
		delete(r.drafts, id)
		r.closed[id] = frame.Type
	}
	return nil
}

func (r *reader) holds(test func() bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return test()
}

func (r *reader) until(what string, test func() bool) {
	r.t.Helper()
	eventually(r.t, what, func() bool { return r.holds(test) })
}

func (r *reader) hasDraft(prefix string) bool {
	for _, draft := range r.drafts {
		if strings.HasPrefix(draft, prefix) {
			return true
		}
	}
	return false
}

func (r *reader) wantDraft(prefix string) {
	r.t.Helper()
	r.until("deltas join to "+prefix, func() bool { return r.hasDraft(prefix) })
}

// follow has a brain ramble on until the reader has its deltas, since a node finds new listeners as it writes.
func (r *reader) follow(c *call, prefix string) {
	r.t.Helper()
	r.until("deltas join to "+prefix, func() bool { c.write("."); return r.hasDraft(prefix) })
}

func (r *reader) wantMessage(prefix string) {
	r.t.Helper()
	r.until("a message says "+prefix, func() bool {
		return slices.ContainsFunc(r.messages, func(m *chat.Message) bool { return strings.HasPrefix(m.Text, prefix) })
	})
}

func (r *reader) wantOutcome(outcome chat.Outcome) {
	r.t.Helper()
	r.until("a message has the outcome "+string(outcome), func() bool {
		return slices.ContainsFunc(r.messages, func(m *chat.Message) bool { return m.Payload.Outcome == outcome })
	})
}

func (r *reader) wantNoDraft() {
	r.t.Helper()
	r.until("every streamed message is finished or aborted", func() bool { return len(r.drafts) == 0 })
}
