// Package blackboard holds what a session knows: its events, its journal, the state folded from that journal, and the
// contract of the stores that keep them.
package blackboard

import (
	"context"
	"errors"
)

// FormatVersion is the version of all that a store holds. A store records it and refuses data of a later one.
const FormatVersion = 1

// ErrConflict means that a session is no longer at the position that a commit expected.
var ErrConflict = errors.New("the session has moved on")

// Log names one of a session's append-only lists. Each counts from 1 without gaps.
type Log uint8

// The logs of a session. Frames and Handoffs repeat parts of the journal in wire form, so that a page of them costs
// only its own size.
const (
	Journal Log = iota
	Frames
	Handoffs
	LogCount
)

// Position says where a session's history ends. The zero Position is a session that does not exist.
type Position struct {
	// Epoch is drawn at the first write, so that an erased and recreated session cannot pass for the old one.
	Epoch string
	// Commit names the last commit, so that a history that forked in a failover cannot pass for the old one.
	Commit string
}

// Commit is one atomic change to one session.
type Commit struct {
	Session string
	// From is the position that the session must be at, and To the one that it moves to. They may be equal
	// only if nothing is appended.
	From, To Position
	// Append holds the new entries of each log.
	Append [LogCount][][]byte
	// Snapshot, if not nil, replaces the stored one. It covers the whole journal, this commit's entries included.
	Snapshot []byte
	// Index sets keys of the session's keyed index. Values are never empty; a nil value removes its key.
	Index map[string][]byte
	// Schedule adds queue entries or moves them, and Unschedule removes them. No entry is in both, and each
	// belongs to Session.
	Schedule, Unschedule []Due
	// Notice, if not nil, is published on the channel named Session once the commit is stored. Notices of
	// commits that race may arrive in either order, and a repeat sends none.
	Notice []byte
	// Erase removes all of the session's logs, snapshot and index. Only From, Unschedule and Notice apply: the
	// session moves to the zero Position.
	Erase bool
}

// Due is an entry of a queue that all sessions share. Queue, Session and Item identify it.
type Due struct {
	Queue   string
	Session string
	Item    string
	// Score orders the queue, lowest first. It lies between 0 and MaxScore.
	Score int64
}

// MaxScore is the highest score, the last integer that a float64 holds exactly.
const MaxScore = 1<<53 - 1

// Range selects the entries of a queue whose score lies between Min and Max, both included.
type Range struct {
	Queue    string
	Min, Max int64
	// Limit is the most entries to return; 0 returns none.
	Limit int
	// Descending asks for the highest scores first.
	Descending bool
}

// Stored is what rebuilds a session's state.
type Stored struct {
	Position Position
	Snapshot []byte
	// Tail holds the journal entries that the snapshot does not cover.
	Tail [][]byte
}

// PageBytes is the size at which a store ends a page early.
const PageBytes = 1 << 20

// Page is a run of one log's entries, read at one position.
type Page struct {
	Position Position
	// Last is the number of entries in the whole log.
	Last    int64
	Entries [][]byte
}

// Store keeps sessions and knows none of their rules. Its methods are safe for concurrent use, and the bytes that
// they return belong to the caller. A session that does not exist reads as empty. Names of sessions, queues, items,
// keys and channels are any text without NUL, of at most 512 bytes.
type Store interface {
	Bus

	// Commit applies c whole, and durably, or not at all. It returns ErrConflict if the session is not at c.From,
	// unless it is at c.To already: then the commit is a repeat, which succeeds and changes nothing. After any other
	// error the commit may or may not have been applied.
	Commit(ctx context.Context, c *Commit) error
	// Load reads a session's position, snapshot and tail at one instant.
	Load(ctx context.Context, session string) (Stored, error)
	// Read returns up to limit entries that follow entry number after. It stops early once it holds PageBytes.
	// A limit of 0 reads only Position and Last.
	Read(ctx context.Context, session string, log Log, after int64, limit int) (Page, error)
	// Lookup returns the index value of each key, or nil.
	Lookup(ctx context.Context, session string, keys []string) ([][]byte, error)
	// Peek returns queue entries in order of score, then session, then item, and leaves them in the queue.
	Peek(ctx context.Context, r Range) ([]Due, error)
	// Count returns the length of a queue.
	Count(ctx context.Context, queue string) (int64, error)
	// Check returns an error unless the store can take writes now.
	Check(ctx context.Context) error
	// Risks names each setting under which the store can lose an accepted write, and what to change.
	Risks(ctx context.Context) ([]string, error)
	Close() error
}

// Bus carries hints between the nodes that share a store. Nothing on it is kept.
type Bus interface {
	// Publish returns how many nodes listen on the channel, this one included.
	Publish(ctx context.Context, channel string, payload []byte) (int, error)
	// Subscribe returns once all that is published later will reach handle. A node has at most one subscription per
	// channel, and it costs no goroutine or connection of its own. Calls of handle come in the order of publishing
	// and must not block or publish. One that is under way may outlast stop.
	// A nil payload says that messages may have been missed, as after a reconnect.
	Subscribe(ctx context.Context, channel string, handle func(payload []byte)) (stop func(), err error)
}
