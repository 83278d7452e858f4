package hub

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// The reasons for which the hub ends a subscription. The listener can resume from its last seq after either.
var (
	ErrSlow   = errors.New("the listener fell too far behind")
	ErrClosed = errors.New("the service is closing")
)

const (
	maxQueueFrames = 1024
	maxQueueBytes  = 8 << 20
	pageEntries    = 256
	// retryEvery is how often a listener tries a store that is away.
	retryEvery = 500 * time.Millisecond
)

// Cursor is a place in a log. With an Epoch, it is valid only in that life of the session.
type Cursor struct {
	After int64
	Epoch string
}

// Check refuses a cursor that the page's session cannot serve.
func (c Cursor) Check(page blackboard.Page) error {
	switch {
	case c.After < 0:
		return blackboard.Refuse(blackboard.CodeInvalid, "after: must not be negative")
	case c.Epoch != "" && c.Epoch != page.Position.Epoch:
		return blackboard.Refuse(blackboard.CodeCursorLost, "epoch: the session was erased; read it again from the start")
	case c.After > page.Last:
		return blackboard.Refuse(blackboard.CodeCursorLost, "after: %d is past the session's last entry, %d; read it again from the start", c.After, page.Last)
	}
	return nil
}

// listener is one subscription. Its goroutine runs only while it has something to send.
type listener struct {
	topic   *topic
	log     blackboard.Log
	joined  int64
	adapter chat.Adapter
	ended   func(error)
	ctx     context.Context
	cancel  context.CancelFunc

	// These are guarded by topic.mu.
	cursor  Cursor // the last entry queued or sent
	queue   []*chat.Frame
	aborts  []string
	bytes   int
	behind  bool // the store has entries that the queue will not bring
	reading bool // it is sending a page of the store
	pumping bool
	over    bool
	reason  error
}

// Subscribe sends the adapter the log's entries after the cursor, then new ones. It calls ended once, after the last
// Send, unless it returns an error.
func (h *Hub) Subscribe(ctx context.Context, session string, log blackboard.Log, cursor Cursor, adapter chat.Adapter, ended func(error)) (func(), error) {
	t := h.acquire(session)
	if err := t.listen(ctx); err != nil {
		h.release(t)
		return nil, err
	}
	l := &listener{topic: t, log: log, joined: cursor.After, adapter: adapter, ended: ended, cursor: cursor, pumping: true, reading: true}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	t.mu.Lock()
	if t.listeners == nil {
		t.listeners = map[*listener]struct{}{}
	}
	t.listeners[l] = struct{}{}
	t.mu.Unlock()

	head, err := h.store.Read(ctx, session, log, 0, 0)
	if err == nil {
		err = cursor.Check(head)
	}
	if h.isClosed() {
		err = ErrClosed
	}
	if err != nil {
		l.leave()
		return nil, err
	}
	t.mu.Lock()
	l.pumping = false
	l.caughtUp(head, cursor.After)
	if l.behind || l.over {
		l.wake()
	}
	t.mu.Unlock()
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		l.end(nil)
	}, nil
}

func (l *listener) update(update *Update, frames []*chat.Frame) {
	last := update.Last[l.log]
	if l.behind || l.reading || l.cursor.Epoch != "" && l.cursor.Epoch != update.Epoch {
		l.fallBehind()
		return
	}
	l.cursor.Epoch = update.Epoch
	if l.log != blackboard.Frames {
		frames = nil
	}
	// A feed that is still sending may be waiting for a ruling, so the store keeps its backlog instead of the queue.
	if n := len(update.Handoffs); l.log == blackboard.Handoffs && !l.pumping && n <= pageEntries {
		page := blackboard.Page{Position: blackboard.Position{Epoch: update.Epoch}, Entries: update.Handoffs}
		frames, _ = Decode(l.topic.session, l.log, last-int64(n), page) // Only the Frames log is parsed.
	}
	for _, frame := range frames {
		if frame.Seq == l.cursor.After+1 {
			l.cursor.After++
			l.push(frame)
		}
	}
	if last > l.cursor.After {
		l.fallBehind()
	}
}

func (l *listener) push(frame *chat.Frame) {
	if l.over {
		return
	}
	l.queue, l.bytes = append(l.queue, frame), l.bytes+len(frame.Encoded)
	if len(l.queue) > maxQueueFrames || l.bytes > maxQueueBytes {
		l.end(ErrSlow)
	}
	l.wake()
}

func (l *listener) fallBehind() {
	l.behind = true
	l.wake()
}

func (l *listener) end(reason error) {
	if !l.over {
		l.over, l.reason, l.queue = true, reason, nil
		l.cancel()
		l.wake()
	}
}

func (l *listener) wake() {
	if !l.pumping {
		l.pumping = true
		go l.pump()
	}
}

func (l *listener) pump() {
	t := l.topic
	for {
		var err error
		t.mu.Lock()
		switch {
		case l.over:
			t.mu.Unlock()
			l.leave()
			if l.ended != nil {
				l.ended(l.reason)
			}
			return
		case len(l.queue) > 0:
			batch := l.queue
			l.queue, l.bytes = nil, 0
			t.mu.Unlock()
			err = l.send(batch)
		case l.behind:
			l.behind, l.reading = false, true
			cursor := l.cursor
			t.mu.Unlock()
			err = l.sendPage(cursor)
		default:
			l.pumping = false
			t.mu.Unlock()
			return
		}
		if err != nil {
			t.mu.Lock()
			l.end(err)
			t.mu.Unlock()
		}
	}
}

func (l *listener) send(frames []*chat.Frame) error {
	for _, frame := range frames {
		if err := l.ctx.Err(); err != nil {
			return err
		}
		if err := l.adapter.Send(l.ctx, frame); err != nil {
			return err
		}
	}
	return nil
}

// sendPage waits out a store that is away: the connection to the user is still good.
func (l *listener) sendPage(cursor Cursor) error {
	t := l.topic
	page, err := t.hub.store.Read(l.ctx, t.session, l.log, cursor.After, pageEntries)
	for err != nil {
		select {
		case <-l.ctx.Done():
			return err
		case <-time.After(retryEvery):
		}
		page, err = t.hub.store.Read(l.ctx, t.session, l.log, cursor.After, pageEntries)
	}
	if err := cursor.Check(page); err != nil {
		return err
	}
	frames, err := Decode(t.session, l.log, cursor.After, page)
	if err != nil {
		return err
	}
	if err := l.send(frames); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, frame := range frames {
		if frame.Message != nil {
			t.closeStream(frame.Message.MessageID, false)
			l.aborts = slices.DeleteFunc(l.aborts, func(id string) bool { return id == frame.Message.MessageID })
		}
	}
	l.caughtUp(page, cursor.After+int64(len(frames)))
	return nil
}

// caughtUp follows a read of the store, and sends the messages under way if the listener is now live.
func (l *listener) caughtUp(page blackboard.Page, after int64) {
	l.cursor, l.reading = Cursor{After: after, Epoch: page.Position.Epoch}, false
	l.behind = l.behind || after < page.Last
	l.sendAborts()
	for _, open := range l.topic.streams {
		if l.takesDeltas(open) {
			open.catchUp(l)
		}
	}
}

func (l *listener) leave() {
	t := l.topic
	l.cancel()
	t.mu.Lock()
	l.over = true
	delete(t.listeners, l)
	for _, open := range t.streams {
		delete(open.sent, l)
	}
	t.mu.Unlock()
	t.unlisten()
	t.hub.release(t)
}
