package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/internal/fastjson"
	"github.com/taskagent/task-agent/internal/hub"
)

// snapshotAfter is the least journal, in bytes, that is worth a new snapshot. A larger state waits for its own size,
// so that snapshots never write more than the journal does.
const snapshotAfter = 32 << 10

// decide chooses an input from a session's state, or nil for none. It may be asked again with a newer state.
type decide func(state *blackboard.State) *rules.Input

func just(in rules.Input) decide {
	return func(*blackboard.State) *rules.Input { copied := in; return &copied }
}

// withTurn runs work with the session's slot to itself.
func (s *Service) withTurn(ctx context.Context, id string, work func(*slot) error) error {
	slot := s.slots.acquire(id)
	defer s.slots.release(slot)
	select {
	case slot.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-slot.turn }()
	return work(slot)
}

// apply stores the step of one input and starts its effects. It returns the step's reply.
func (s *Service) apply(ctx context.Context, id string, choose decide) (reply any, err error) {
	err = s.withTurn(ctx, id, func(slot *slot) error {
		for fresh := false; ; fresh = true {
			if fresh || slot.view.Load() == nil {
				if err := s.refresh(ctx, slot); err != nil {
					return err
				}
				fresh = true
			}
			known := slot.view.Load()
			in, result, err := s.step(ctx, id, known.state, choose)
			if err != nil || len(result.Records) == 0 {
				// Only a commit proves that the view was current.
				if fresh || hasCode(err, blackboard.CodeUnavailable) {
					if err == nil {
						reply, err = result.Reply, result.Refusal
					}
					return err
				}
				continue
			}
			if err := s.commit(ctx, slot, known, in, result); !errors.Is(err, blackboard.ErrConflict) {
				reply = result.Reply
				return cmp.Or(s.refusal(err), result.Refusal)
			}
		}
	})
	return reply, err
}

func (s *Service) step(ctx context.Context, id string, state *blackboard.State, choose decide) (*rules.Input, *rules.Result, error) {
	in := choose(state)
	if in == nil {
		return nil, &rules.Result{}, nil
	}
	var index rules.Index
	if keys := rules.Needs(state, in); len(keys) > 0 {
		values, err := s.store.Lookup(ctx, id, keys)
		if err != nil {
			return nil, nil, s.refusal(err)
		}
		index = make(rules.Index, len(keys))
		for i, key := range keys {
			index[key] = values[i]
		}
	}
	in.At, in.Seed = blackboard.TimeOf(time.Now()), randomID()
	if s.ctx.Err() == nil {
		in.Node = s.node
	}
	if in.Upkeep == nil && state.Setup.Settings != s.settings {
		in.Settings = &s.settings
	}
	if in.Output != nil {
		in.Catalogue = s.catalog.Needed(state.Setup.Catalogue, actionTexts(in))
	}
	result, err := rules.Step(id, state, in, index)
	return in, result, err
}

func (s *Service) commit(ctx context.Context, slot *slot, known *view, in *rules.Input, result *rules.Result) error {
	next := &view{
		state: result.State, position: blackboard.Position{Epoch: known.position.Epoch, Commit: in.Seed},
		commitSeq: known.state.Seq + 1, snapshotBytes: known.snapshotBytes, tailBytes: known.tailBytes,
	}
	if next.position.Epoch == "" {
		next.position.Epoch = randomID()
	}
	commit := &blackboard.Commit{Session: slot.id, From: known.position, To: next.position, Index: result.Index}
	var err error
	if commit.Append, err = result.Entries(next.position.Epoch); err != nil {
		return blackboard.Refuse(blackboard.CodeInternal, "the step cannot be stored: %v", err)
	}
	if next.tailBytes += size(commit.Append[blackboard.Journal]); next.tailBytes > max(snapshotAfter, next.snapshotBytes) {
		if commit.Snapshot, err = fastjson.Marshal(result.State); err != nil {
			return blackboard.Refuse(blackboard.CodeInternal, "the state cannot be stored: %v", err)
		}
		next.snapshotBytes, next.tailBytes = len(commit.Snapshot), 0
	}
	commit.Schedule, commit.Unschedule = blackboard.DiffDue(slot.id, known.state, result.State)
	update := next.update()
	update.Frames, update.Handoffs = commit.Append[blackboard.Frames], commit.Append[blackboard.Handoffs]
	commit.Notice = s.hub.Notice(update)
	if err := s.write(ctx, commit, known); err != nil {
		return err
	}
	s.hub.Committed(slot.id, update, result.Frames)
	s.observers.committed(slot.id, known.state, in, result)
	s.committed(slot, commit, known, next)
	s.studyRecords(result)
	return nil
}

// write finds out whether a commit was stored, also when its reply was lost. A caller that hangs up does not stop it.
func (s *Service) write(ctx context.Context, commit *blackboard.Commit, known *view) error {
	ctx = context.WithoutCancel(ctx)
	err := s.store.Commit(ctx, commit)
	if err != nil && !errors.Is(err, blackboard.ErrConflict) && !s.away.Load() {
		err = s.store.Commit(ctx, commit)
	}
	if errors.Is(err, blackboard.ErrConflict) && !commit.Erase {
		// The store's client may have sent the commit twice, with another node's in between.
		page, readErr := s.store.Read(ctx, commit.Session, blackboard.Journal, known.state.Seq, 1)
		if readErr == nil && len(page.Entries) == 1 && commitOf(page.Entries[0]) == commit.To.Commit {
			return nil
		}
		err = cmp.Or(readErr, err)
	}
	if err != nil && !errors.Is(err, blackboard.ErrConflict) {
		s.hub.Resync(commit.Session)
	}
	return err
}

// committed starts what follows from a commit of this node.
func (s *Service) committed(slot *slot, commit *blackboard.Commit, before, after *view) {
	s.adopt(slot, after)
	s.tellOfOffers(commit)
	s.tellOtherRunners(slot.id, before.state, after.state)
	if at := after.state.Turn.Inbox.CutAt; at != 0 && at != before.state.Turn.Inbox.CutAt {
		// The wake queue would do this too, but not to the millisecond.
		time.AfterFunc(time.Until(time.UnixMilli(int64(at))), func() { s.spawn(func() { s.tend(slot.id) }) })
	}
}

// erase removes a session, if it passes the test.
func (s *Service) erase(ctx context.Context, id string, test func(*blackboard.State) bool) error {
	return s.withTurn(ctx, id, func(slot *slot) error {
		for {
			if err := s.refresh(ctx, slot); err != nil {
				return err
			}
			known, update := slot.view.Load(), &hub.Update{}
			if known.state.Seq == 0 || !test(known.state) {
				return nil
			}
			commit := &blackboard.Commit{
				Session: id, From: known.position, Erase: true, Unschedule: known.state.Due(id), Notice: s.hub.Notice(update),
			}
			err := s.write(ctx, commit, known)
			if err == nil {
				slot.replying.Store(0)
				s.hub.Committed(id, update, nil)
				s.committed(slot, commit, known, &view{state: &blackboard.State{}})
			}
			if !errors.Is(err, blackboard.ErrConflict) {
				return s.refusal(err)
			}
		}
	})
}

func size(entries [][]byte) int {
	total := 0
	for _, entry := range entries {
		total += len(entry)
	}
	return total
}
