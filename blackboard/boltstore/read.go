package boltstore

import (
	"bytes"
	"context"
	"math"

	"go.etcd.io/bbolt"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
)

// view runs read in a transaction, unless the call's arguments were refused.
func (s *Store) view(ctx context.Context, refusal error, read func(*bbolt.Bucket) error) error {
	if refusal != nil {
		return refusal
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.db.View(func(tx *bbolt.Tx) error { return read(tx.Bucket(bucketName)) })
}

// readEntries copies count entries that follow number after, or fewer once it holds maxBytes.
func readEntries(bucket *bbolt.Bucket, session string, log blackboard.Log, after, count int64, maxBytes int) ([][]byte, error) {
	if count <= 0 {
		return nil, nil
	}
	cursor := bucket.Cursor()
	advance := cursor.Next
	if log == blackboard.Frames {
		advance = cursor.Prev
	}
	prefix := partKey(session, logParts[log])
	var entries [][]byte
	key, entry := cursor.Seek(entryKey(session, log, after+1))
	for size := 0; int64(len(entries)) < count && size < maxBytes; key, entry = advance() {
		if !bytes.HasPrefix(key, prefix) {
			return nil, errDamaged
		}
		entries = append(entries, bytes.Clone(entry))
		size += len(entry)
	}
	return entries, nil
}

// Load implements blackboard.Store.
func (s *Store) Load(ctx context.Context, session string) (stored blackboard.Stored, err error) {
	err = s.view(ctx, contract.CheckNames(session), func(bucket *bbolt.Bucket) error {
		h, err := readHead(bucket, session)
		if err != nil {
			return err
		}
		stored.Position, stored.Snapshot = h.position, bytes.Clone(bucket.Get(snapshotKey(session)))
		stored.Tail, err = readEntries(bucket, session, blackboard.Journal, h.covered, h.last[blackboard.Journal]-h.covered, math.MaxInt)
		return err
	})
	return stored, err
}

// Read implements blackboard.Store.
func (s *Store) Read(ctx context.Context, session string, log blackboard.Log, after int64, limit int) (page blackboard.Page, err error) {
	err = s.view(ctx, contract.CheckRead(session, log, after, limit), func(bucket *bbolt.Bucket) error {
		h, err := readHead(bucket, session)
		if err != nil {
			return err
		}
		page.Position, page.Last = h.position, h.last[log]
		page.Entries, err = readEntries(bucket, session, log, after, min(page.Last-after, int64(limit)), blackboard.PageBytes)
		return err
	})
	return page, err
}

// Lookup implements blackboard.Store.
func (s *Store) Lookup(ctx context.Context, session string, keys []string) (values [][]byte, err error) {
	err = s.view(ctx, contract.CheckLookup(session, keys), func(bucket *bbolt.Bucket) error {
		for _, key := range keys {
			values = append(values, bytes.Clone(bucket.Get(indexKey(session, key))))
		}
		return nil
	})
	return values, err
}

// Peek implements blackboard.Store.
func (s *Store) Peek(ctx context.Context, r blackboard.Range) (found []blackboard.Due, err error) {
	err = s.view(ctx, contract.CheckNames(r.Queue), func(bucket *bbolt.Bucket) error {
		if !contract.Clamp(&r) {
			return nil
		}
		low, high := appendNumber(queueKey(r.Queue), r.Min), appendNumber(queueKey(r.Queue), r.Max+1)
		cursor := bucket.Cursor()
		var key []byte
		if !r.Descending {
			key, _ = cursor.Seek(low)
		} else if above, _ := cursor.Seek(high); above == nil {
			key, _ = cursor.Last()
		} else {
			key, _ = cursor.Prev()
		}
		advance := cursor.Next
		if r.Descending {
			advance = cursor.Prev
		}
		for ; len(found) < r.Limit && bytes.Compare(key, low) >= 0 && bytes.Compare(key, high) < 0; key, _ = advance() {
			session, item, _ := bytes.Cut(key[len(low):], []byte{0})
			score := number(key[len(low)-numberBytes:])
			found = append(found, blackboard.Due{Queue: r.Queue, Session: string(session), Item: string(item), Score: score})
		}
		return nil
	})
	return found, err
}

// Count implements blackboard.Store.
func (s *Store) Count(ctx context.Context, queue string) (count int64, err error) {
	err = s.view(ctx, contract.CheckNames(queue), func(bucket *bbolt.Bucket) error {
		count = number(bucket.Get(queueKey(queue)))
		return nil
	})
	return count, err
}
