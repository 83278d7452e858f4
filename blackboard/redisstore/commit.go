package redisstore

import (
	"context"
	_ "embed"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
)

var (
	//go:embed lua/commit.lua
	commitSource string
	commitScript = newScript(commitSource)
)

// Commit implements blackboard.Store. It tries once more if the reply is lost.
func (s *Store) Commit(ctx context.Context, c *blackboard.Commit) error {
	c, err := contract.Normalize(c)
	if err != nil {
		return err
	}
	p, deadline := s.partitionOf(c.Session), s.deadline()
	args := s.commitArgs(p, c)
	reply, err := commitScript.run(ctx, p, deadline, args)
	if err != nil && !refused(err) {
		// Only success settles the matter. A conflict now may mean that the first try landed and another commit
		// followed it, and to report one would tell the caller that nothing was stored.
		if again, _ := commitScript.run(ctx, p, deadline, args); again == applied {
			return nil
		}
	}
	if err != nil || reply == applied {
		return err
	}
	if _, err := decodePosition(reply); err != nil {
		return err
	}
	return blackboard.ErrConflict
}

const applied int64 = 1

// commitArgs lays a commit out as commit.lua reads it.
func (s *Store) commitArgs(p *partition, c *blackboard.Commit) []any {
	var queues []string
	for _, dues := range [][]blackboard.Due{c.Schedule, c.Unschedule} {
		for _, due := range dues {
			if !slices.Contains(queues, due.Queue) {
				queues = append(queues, due.Queue)
			}
		}
	}
	const usualArgs = 40
	args := append(commitScript.args(1+len(queues), usualArgs), p.sessionKey(c.Session))
	for _, queue := range queues {
		args = append(args, p.queueKey(queue))
	}
	channel := ""
	if c.Notice != nil {
		channel = s.channelKey(p, c.Session)
	}
	args = append(args, encodePosition(c.From), encodePosition(c.To), channel, c.Notice)
	list := func(fill func()) {
		args = append(args, nil)
		start := len(args)
		fill()
		args[start-1] = len(args) - start
	}
	for _, entries := range c.Append {
		args = append(args, len(entries))
		for _, entry := range entries {
			args = append(args, entry)
		}
	}
	list(func() {
		if c.Snapshot != nil {
			args = append(args, c.Snapshot)
		}
	})
	list(func() {
		for key, value := range c.Index {
			if value != nil {
				args = append(args, indexField(key), value)
			}
		}
	})
	list(func() {
		for key, value := range c.Index {
			if value == nil {
				args = append(args, indexField(key))
			}
		}
	})
	for _, queue := range queues {
		list(func() {
			for _, due := range c.Schedule {
				if due.Queue == queue {
					args = append(args, due.Score, queueMember(due))
				}
			}
		})
		list(func() {
			for _, due := range c.Unschedule {
				if due.Queue == queue {
					args = append(args, queueMember(due))
				}
			}
		})
	}
	return args
}
