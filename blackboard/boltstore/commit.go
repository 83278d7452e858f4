package boltstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
)

type write struct {
	commit  *blackboard.Commit
	applied bool
	err     error
}

var errNothingToSync = errors.New("nothing to sync")

// Commit implements blackboard.Store. Commits that arrive during a sync share the next one.
func (s *Store) Commit(ctx context.Context, c *blackboard.Commit) error {
	c, err := contract.Normalize(c)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &write{commit: c, err: errDamaged} // The error stands only if bbolt panics on another caller's goroutine.
	s.writes.Do(w)
	if w.applied && c.Notice != nil {
		s.Deliver(c.Session, c.Notice)
	}
	return w.err
}

// writeGroup gives out no result before the sync, since even a conflict may rest on an earlier commit of the group.
func (s *Store) writeGroup(writes []*write) {
	results := make([]write, len(writes))
	err := s.db.Update(func(tx *bbolt.Tx) error {
		edit := editor{bucket: tx.Bucket(bucketName)}
		changed := false
		for i, w := range writes {
			results[i].applied, results[i].err = edit.commit(w.commit)
			changed = changed || results[i].applied
		}
		if !changed {
			return errNothingToSync
		}
		return edit.err
	})
	failed := err != nil && !errors.Is(err, errNothingToSync)
	if failed {
		s.failing.Store(true)
	}
	for i, w := range writes {
		if failed {
			w.err = fmt.Errorf("write to the store: %w", err)
		} else {
			w.applied, w.err = results[i].applied, results[i].err
		}
	}
}

// editor keeps the first error of a transaction, which is then rolled back.
type editor struct {
	bucket *bbolt.Bucket
	err    error
}

func (e *editor) put(key, value []byte) {
	if e.err == nil {
		e.err = e.bucket.Put(key, value)
	}
}

func (e *editor) remove(key []byte) {
	if e.err == nil {
		e.err = e.bucket.Delete(key)
	}
}

// commit changes nothing unless it returns true.
func (e *editor) commit(c *blackboard.Commit) (bool, error) {
	h, err := readHead(e.bucket, c.Session)
	if err != nil {
		return false, err
	}
	if applies, err := contract.Admit(h.position, c); !applies {
		return false, err
	}
	e.reschedule(c)
	if c.To == (blackboard.Position{}) {
		e.erase(c.Session)
		return true, nil
	}
	h.position = c.To
	for log := range blackboard.LogCount {
		for _, entry := range c.Append[log] {
			h.last[log]++
			e.put(entryKey(c.Session, log, h.last[log]), entry)
		}
	}
	if c.Snapshot != nil {
		h.covered = h.last[blackboard.Journal]
		e.put(snapshotKey(c.Session), c.Snapshot)
	}
	// bbolt splits a leaf only at the end of a transaction, so many inserts are cheap only in key order.
	for _, key := range slices.Sorted(maps.Keys(c.Index)) {
		if value := c.Index[key]; value == nil {
			e.remove(indexKey(c.Session, key))
		} else {
			e.put(indexKey(c.Session, key), value)
		}
	}
	e.put(partKey(c.Session, partHead), h.encode())
	return true, nil
}

func (e *editor) reschedule(c *blackboard.Commit) {
	for _, due := range c.Unschedule {
		if e.dequeue(due) {
			e.remove(scoreKey(due))
			e.resize(due.Queue, -1)
		}
	}
	for _, due := range c.Schedule {
		score := appendNumber(nil, due.Score)
		if bytes.Equal(e.bucket.Get(scoreKey(due)), score) {
			continue
		}
		if !e.dequeue(due) {
			e.resize(due.Queue, 1)
		}
		e.put(scoreKey(due), score)
		e.put(dueKey(due), []byte{})
	}
}

// dequeue takes an entry out of its queue's order, and says whether it was there.
func (e *editor) dequeue(due blackboard.Due) bool {
	score := e.bucket.Get(scoreKey(due))
	if score == nil {
		return false
	}
	due.Score = number(score)
	e.remove(dueKey(due))
	return true
}

func (e *editor) resize(queue string, change int64) {
	key := queueKey(queue)
	if length := number(e.bucket.Get(key)) + change; length > 0 {
		e.put(key, appendNumber(nil, length))
	} else {
		e.remove(key)
	}
}

// erase lists the keys first, because a bbolt cursor skips entries when it deletes.
func (e *editor) erase(session string) {
	prefix := namedKey('s', session)
	keys := [][]byte{snapshotKey(session)}
	cursor := e.bucket.Cursor()
	for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
		if key[len(prefix)] != partScores {
			keys = append(keys, key)
		}
	}
	for _, key := range slices.Backward(keys) {
		e.remove(key)
	}
}
