package session

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/internal/hub"
)

// catchUpEntries is the most journal that is folded onto a view; further behind, the snapshot is nearer.
const catchUpEntries = 256

// current returns a session as it is in the store now.
func (s *Service) current(ctx context.Context, id string) (known *view, err error) {
	err = s.withTurn(ctx, id, func(slot *slot) error {
		err := s.refresh(ctx, slot)
		known = slot.view.Load()
		return err
	})
	return known, err
}

// update returns what a view means to listeners, without its frames.
func (v *view) update() *hub.Update {
	return &hub.Update{
		Epoch: v.position.Epoch, Speakers: rules.Speakers(v.state),
		Last: [...]int64{v.state.Seq, v.state.Counters.Frames, v.state.Counters.Handoffs},
	}
}

// recap tells this node's listeners how a session stands, in place of the notices that they missed.
func (s *Service) recap(id string) {
	s.spawn(func() {
		for again := true; again; {
			err := s.withTurn(s.ctx, id, func(slot *slot) error {
				err := s.refresh(s.ctx, slot)
				if err == nil {
					s.hub.Committed(id, slot.view.Load().update(), nil)
				}
				return err
			})
			again = hasCode(err, blackboard.CodeUnavailable) && pause(s.ctx, storeRetry)
		}
	})
}

// refresh brings a slot's view up to date. The caller has the slot's turn.
func (s *Service) refresh(ctx context.Context, slot *slot) error {
	known := slot.view.Load()
	if known != nil && known.commitSeq > 0 {
		// Reading from the view's own last commit shows whether the history still holds it.
		page, err := s.store.Read(ctx, slot.id, blackboard.Journal, known.commitSeq-1, catchUpEntries)
		if err := s.refusal(err); err != nil || page.Position == known.position {
			return err
		}
		whole := known.commitSeq-1+int64(len(page.Entries)) == page.Last && page.Last > known.state.Seq
		if whole && commitOf(page.Entries[0]) == known.position.Commit {
			tail := page.Entries[known.state.Seq-known.commitSeq+1:]
			next := &view{state: known.state.Clone(), position: page.Position, snapshotBytes: known.snapshotBytes, tailBytes: known.tailBytes}
			return s.adoptFolded(slot, next, tail, next.state.Fold(tail))
		}
	}
	stored, err := s.store.Load(ctx, slot.id)
	if err := s.refusal(err); err != nil {
		return err
	}
	state, err := blackboard.Fold(stored)
	return s.adoptFolded(slot, &view{state: state, position: stored.Position, snapshotBytes: len(stored.Snapshot)}, stored.Tail, err)
}

func (s *Service) adoptFolded(slot *slot, next *view, tail [][]byte, err error) error {
	if err != nil {
		s.log.Error("a session's stored data cannot be read", "session", slot.id, "error", err)
		return blackboard.Refuse(blackboard.CodeInternal, "session_id: the session's stored data cannot be read")
	}
	next.tailBytes += size(tail)
	for i, entry := range slices.Backward(tail) {
		if commitOf(entry) != "" {
			next.commitSeq = next.state.Seq - int64(len(tail)-1-i)
			break
		}
	}
	s.adopt(slot, next)
	return nil
}

// commitOf returns the id of the commit that begins with this journal entry, if one does.
func commitOf(entry []byte) string {
	if blackboard.RecordType(entry) != blackboard.RecordInput {
		return ""
	}
	return gjson.GetBytes(entry, "payload.seed").Str
}
