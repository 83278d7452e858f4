// Package memstore is a blackboard.Store in memory, for tests, replay and programs that need to keep nothing.
package memstore

import (
	"bytes"
	"context"
	"sync"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
	"github.com/taskagent/task-agent/blackboard/internal/localbus"
)

// Store implements blackboard.Store.
type Store struct {
	localbus.Bus

	mu       sync.RWMutex
	closed   bool
	sessions map[string]session
	queues   map[string]*queue
}

type session struct {
	position blackboard.Position
	logs     [blackboard.LogCount][][]byte
	snapshot []byte
	covered  int
	index    map[string][]byte
}

// New returns an empty store.
func New() *Store {
	return &Store{sessions: map[string]session{}, queues: map[string]*queue{}}
}

// Commit implements blackboard.Store.
func (s *Store) Commit(ctx context.Context, c *blackboard.Commit) error {
	c, err := contract.Normalize(c)
	if err != nil {
		return err
	}
	applied, err := s.apply(ctx, c)
	if applied && c.Notice != nil {
		s.Deliver(c.Session, c.Notice)
	}
	return err
}

func (s *Store) apply(ctx context.Context, c *blackboard.Commit) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.usable(ctx); err != nil {
		return false, err
	}
	held := s.sessions[c.Session]
	if applies, err := contract.Admit(held.position, c); !applies {
		return false, err
	}
	s.reschedule(c)
	if c.To == (blackboard.Position{}) {
		delete(s.sessions, c.Session)
		return true, nil
	}
	held.position = c.To
	for log, entries := range c.Append {
		held.logs[log] = appendCopies(held.logs[log], entries)
	}
	if c.Snapshot != nil {
		held.snapshot, held.covered = bytes.Clone(c.Snapshot), len(held.logs[blackboard.Journal])
	}
	if held.index == nil {
		held.index = map[string][]byte{}
	}
	for key, value := range c.Index {
		if value == nil {
			delete(held.index, key)
		} else {
			held.index[key] = bytes.Clone(value)
		}
	}
	s.sessions[c.Session] = held
	return true, nil
}

func appendCopies(to, entries [][]byte) [][]byte {
	for _, entry := range entries {
		to = append(to, bytes.Clone(entry))
	}
	return to
}

func (s *Store) usable(ctx context.Context) error {
	if s.closed {
		return contract.ErrClosed
	}
	return ctx.Err()
}

// view runs read under the lock, unless the call's arguments were refused.
func (s *Store) view(ctx context.Context, refusal error, read func()) error {
	if refusal != nil {
		return refusal
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.usable(ctx); err != nil {
		return err
	}
	read()
	return nil
}

// Load implements blackboard.Store.
func (s *Store) Load(ctx context.Context, name string) (stored blackboard.Stored, err error) {
	err = s.view(ctx, contract.CheckNames(name), func() {
		held := s.sessions[name]
		stored.Position, stored.Snapshot = held.position, bytes.Clone(held.snapshot)
		stored.Tail = appendCopies(nil, held.logs[blackboard.Journal][held.covered:])
	})
	return stored, err
}

// Read implements blackboard.Store.
func (s *Store) Read(ctx context.Context, name string, log blackboard.Log, after int64, limit int) (page blackboard.Page, err error) {
	err = s.view(ctx, contract.CheckRead(name, log, after, limit), func() {
		held := s.sessions[name]
		page.Position, page.Last = held.position, int64(len(held.logs[log]))
		for size := 0; after < page.Last && len(page.Entries) < limit && size < blackboard.PageBytes; after++ {
			entry := held.logs[log][after]
			page.Entries = append(page.Entries, bytes.Clone(entry))
			size += len(entry)
		}
	})
	return page, err
}

// Lookup implements blackboard.Store.
func (s *Store) Lookup(ctx context.Context, name string, keys []string) (values [][]byte, err error) {
	err = s.view(ctx, contract.CheckLookup(name, keys), func() {
		for _, key := range keys {
			values = append(values, bytes.Clone(s.sessions[name].index[key]))
		}
	})
	return values, err
}

// Check implements blackboard.Store.
func (s *Store) Check(ctx context.Context) error { return s.view(ctx, nil, func() {}) }

// Risks implements blackboard.Store.
func (s *Store) Risks(context.Context) ([]string, error) {
	return []string{"the memory store loses everything when the process ends: use the embedded store or Redis"}, nil
}

// Close implements blackboard.Store.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}
