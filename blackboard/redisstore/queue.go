package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
)

// Peek implements blackboard.Store.
func (s *Store) Peek(ctx context.Context, r blackboard.Range) ([]blackboard.Due, error) {
	if err := contract.CheckNames(r.Queue); err != nil || !contract.Clamp(&r) {
		return nil, err
	}
	calls, err := s.doOnEach(ctx, s.partitions, func(p *partition) []any {
		if r.Descending {
			return []any{"zrange", p.queueKey(r.Queue), r.Max, r.Min, "byscore", "rev", "limit", 0, r.Limit, "withscores"}
		}
		return []any{"zrange", p.queueKey(r.Queue), r.Min, r.Max, "byscore", "limit", 0, r.Limit, "withscores"}
	})
	if err != nil {
		return nil, err
	}
	var found []blackboard.Due
	for _, c := range calls {
		pairs, err := c.StringSlice()
		if err != nil {
			return nil, describe(err)
		}
		for i := 0; i+1 < len(pairs); i += 2 {
			score, err := strconv.ParseFloat(pairs[i+1], 64)
			if err != nil {
				return nil, fmt.Errorf("a score of queue %q: %w", r.Queue, err)
			}
			session, item, _ := strings.Cut(pairs[i], "\x00")
			found = append(found, blackboard.Due{Queue: r.Queue, Session: session, Item: item, Score: int64(score)})
		}
	}
	slices.SortFunc(found, contract.CompareDue)
	if r.Descending {
		slices.Reverse(found)
	}
	return found[:min(len(found), r.Limit)], nil
}

// Count implements blackboard.Store.
func (s *Store) Count(ctx context.Context, queue string) (int64, error) {
	if err := contract.CheckNames(queue); err != nil {
		return 0, err
	}
	calls, err := s.doOnEach(ctx, s.partitions, func(p *partition) []any { return []any{"zcard", p.queueKey(queue)} })
	if err != nil {
		return 0, err
	}
	var total int64
	for _, c := range calls {
		count, _ := c.Val().(int64)
		total += count
	}
	return total, nil
}
