package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/chat"
)

// agent claims one task and reports that it went well.
type agent func(context.Context, *target) error

var claimBody = object{"worker": "bench", "wait_ms": patience.Milliseconds()}

func overHTTP(ctx context.Context, on *target) error {
	claim, err := on.fetch(ctx, "/v1/handoffs/claim", claimBody)
	if err == nil {
		_, err = on.fetch(ctx, "/v1/leases/"+gjson.GetBytes(claim, "lease_id").Str+"/feedback", object{"outcome": "success", "feedback_text": prose(10)})
	}
	return err
}

// carryOut takes a turn, does its stages, and waits for the closing message.
func (s *socket) carryOut(ctx context.Context, on *target, t *turn, work agent) error {
	if err := s.take(ctx, t); err != nil || t.stages == 0 {
		return err
	}
	if err := repeat(ctx, t.stages, 1, func(int) error { return work(ctx, on) }); err != nil {
		return err
	}
	return s.follow(ctx, func(frame []byte) (bool, error) {
		return gjson.GetBytes(frame, "message.payload.outcome").Str == string(chat.Completed), nil
	})
}

// claims works off as many tasks at each depth of the queue. The last stage of each plan brings its closing message.
func (r *rig) claims(ctx context.Context) error {
	const perPlan, agents = 10, 64
	script, pairs := backlog(perPlan), max(r.count(1000), perPlan)
	return r.each(ctx, r.Stores, func(on *target) error {
		fill := func(tasks int) error {
			return repeat(ctx, tasks/perPlan, 32, func(int) error { return r.model.begin(script).play(ctx, on, overWebSocket) })
		}
		waiting := 0
		for _, depth := range []int{pairs, r.count(100_000)} {
			var took time.Duration
			var cpu float64
			rounds := r.count(3)
			for range rounds {
				if err := fill(depth - waiting); err != nil {
					return err
				}
				began, before := time.Now(), on.cpu()
				if err := repeat(ctx, pairs, agents, func(int) error { return overHTTP(ctx, on) }); err != nil {
					return err
				}
				took, cpu, waiting = took+time.Since(began), cpu+on.cpu()-before, depth-pairs
			}
			r.table.add(on.name, fmt.Sprintf("pairs a second, %d waiting", depth), float64(rounds*pairs)/took.Seconds())
			r.table.add(on.name, fmt.Sprintf("CPU ms per pair, %d waiting", depth), cpu/float64(rounds*pairs))
		}
		return nil
	})
}
