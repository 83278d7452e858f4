package session

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/hub"
)

// The reasons for which the service ends a subscription. After either, resume from the last seq received.
var (
	ErrSlow   = hub.ErrSlow
	ErrClosed = hub.ErrClosed
)

const (
	defaultPage = 100
	maxPage     = 1000
)

func pageLimit(limit int) int {
	if limit <= 0 {
		return defaultPage
	}
	return min(limit, maxPage)
}

// Cursor is a place in a log: After is the last seq received. With an Epoch, a session that was erased and begun
// again refuses it.
type Cursor = hub.Cursor

// Page is a run of a log's entries.
type Page struct {
	Entries []json.RawMessage
	// Next is the After of the next page, and Last the seq of the log's last entry.
	Next, Last int64
	Epoch      string
}

// Board returns the session's intents and tasks.
func (s *Session) Board(ctx context.Context) (blackboard.Board, error) {
	known, err := s.service.current(ctx, s.id)
	if err != nil {
		return blackboard.Board{}, err
	}
	board, err := rules.Board(known.state, func(keys []string) ([][]byte, error) { return s.service.store.Lookup(ctx, s.id, keys) })
	board.SessionID, board.Epoch = s.id, known.position.Epoch
	return board, s.service.refusal(err)
}

// Read returns up to limit entries after the cursor: 100 by default, and at most 1,000 or about 1 MiB.
func (s *Session) Read(ctx context.Context, log blackboard.Log, cursor Cursor, limit int) (Page, error) {
	stored, err := s.service.store.Read(ctx, s.id, log, max(cursor.After, 0), pageLimit(limit))
	if err != nil {
		return Page{}, s.service.refusal(err)
	}
	if err := cursor.Check(stored); err != nil {
		return Page{}, err
	}
	page := Page{
		Entries: make([]json.RawMessage, len(stored.Entries)), Next: cursor.After + int64(len(stored.Entries)),
		Last: stored.Last, Epoch: stored.Position.Epoch,
	}
	for i, entry := range stored.Entries {
		page.Entries[i] = entry
	}
	return page, nil
}

// Subscribe sends the adapter a log's entries after the cursor, then new ones as they are stored; on the Frames log,
// deltas and aborts too. ctx covers only this call. An idle subscription holds no goroutine.
//
// Unless Subscribe returns an error, it calls ended once, after the last Send has returned: with nil after stop, or
// with ErrSlow, ErrClosed, a refusal of the cursor, or the adapter's own error. ended may be nil.
func (s *Session) Subscribe(ctx context.Context, log blackboard.Log, cursor Cursor, adapter chat.Adapter, ended func(error)) (stop func(), err error) {
	if log == blackboard.Handoffs {
		adapter = s.service.permitted(adapter)
	}
	stop, err = s.service.hub.Subscribe(ctx, s.id, log, cursor, adapter, ended)
	return stop, s.service.refusal(err)
}

// cursor returns where NextChatMessage reads on, which is after start if this is the handle's first use.
func (s *Session) cursor(start int64) Cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &Cursor{After: start}
	}
	return *s.next
}

// NextChatMessage waits for the next whole message that this handle has not returned. A handle begins at the first
// window that it submits or, if it reads before it submits, at the session's start.
func (s *Session) NextChatMessage(ctx context.Context) (chat.Message, error) {
	errFound := errors.New("found")
	var found *chat.Frame
	ended := make(chan error, 1)
	stop, err := s.Subscribe(ctx, blackboard.Frames, s.cursor(0), chat.AdapterFunc(func(_ context.Context, frame *chat.Frame) error {
		if frame.Message == nil {
			return nil
		}
		found = frame
		return errFound
	}), func(err error) { ended <- err })
	if err != nil {
		return chat.Message{}, err
	}
	defer context.AfterFunc(ctx, stop)()
	if err := <-ended; found == nil {
		return chat.Message{}, errors.Join(ctx.Err(), err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = &Cursor{After: found.Seq, Epoch: found.Epoch}
	return *found.Message, nil
}
