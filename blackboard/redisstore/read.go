package redisstore

import (
	"context"
	_ "embed"
	"errors"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
)

var (
	//go:embed lua/load.lua
	loadSource string
	loadScript = newScript(loadSource)
	//go:embed lua/read.lua
	readSource string
	readScript = newScript(readSource)
)

var logLetters = [blackboard.LogCount]string{"j", "f", "h"}

var errDamaged = errors.New("redis holds a damaged session: restore it from a backup, or delete it")

// Load implements blackboard.Store.
func (s *Store) Load(ctx context.Context, session string) (stored blackboard.Stored, err error) {
	if err := contract.CheckNames(session); err != nil {
		return stored, err
	}
	var snapshot any
	stored.Position, snapshot, stored.Tail, err = s.readWith(ctx, loadScript, session)
	stored.Snapshot = bytesOf(snapshot)
	return stored, err
}

// Read implements blackboard.Store.
func (s *Store) Read(ctx context.Context, session string, log blackboard.Log, after int64, limit int) (page blackboard.Page, err error) {
	if err := contract.CheckRead(session, log, after, limit); err != nil {
		return page, err
	}
	var last any
	page.Position, last, page.Entries, err = s.readWith(ctx, readScript, session, logLetters[log], after, limit, blackboard.PageBytes)
	page.Last, _ = last.(int64)
	return page, err
}

// readWith runs a script whose reply is a session's position, one further value, and log entries.
func (s *Store) readWith(ctx context.Context, sc script, session string, args ...any) (at blackboard.Position, second any, entries [][]byte, err error) {
	p := s.partitionOf(session)
	reply, err := sc.run(ctx, p, s.deadline(), append(append(sc.args(1, 4+len(args)), p.sessionKey(session)), args...))
	at, values, err := afterPosition(reply, err)
	if err != nil || len(values) == 0 {
		return at, nil, nil, err
	}
	for _, entry := range values[1:] {
		if entry == nil {
			return at, nil, nil, errDamaged
		}
		entries = append(entries, bytesOf(entry))
	}
	return at, values[0], entries, nil
}

// afterPosition splits a reply that starts with a session's position.
func afterPosition(reply any, err error) (blackboard.Position, []any, error) {
	if err != nil {
		return blackboard.Position{}, nil, err
	}
	values, _ := reply.([]any)
	if len(values) == 0 {
		return blackboard.Position{}, nil, errDamaged
	}
	position, err := decodePosition(values[0])
	return position, values[1:], err
}

func bytesOf(reply any) []byte {
	if text, ok := reply.(string); ok {
		return []byte(text)
	}
	return nil
}

// Lookup implements blackboard.Store.
func (s *Store) Lookup(ctx context.Context, session string, keys []string) ([][]byte, error) {
	if err := contract.CheckLookup(session, keys); err != nil {
		return nil, err
	}
	p := s.partitionOf(session)
	args := append(make([]any, 0, 3+len(keys)), "hmget", p.sessionKey(session), "at")
	for _, key := range keys {
		args = append(args, indexField(key))
	}
	_, replies, err := afterPosition(p.do(ctx, s.deadline(), args...))
	if err != nil {
		return nil, err
	}
	values := make([][]byte, len(replies))
	for i, reply := range replies {
		values[i] = bytesOf(reply)
	}
	return values, nil
}
