package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// Calls that find every trip of their partition under way share the next one, which saves both sides most of their
// system calls under load and delays nothing otherwise.
const (
	tripsInFlight = 2
	callsPerTrip  = 128
)

// call is a command that go-redis follows through a cluster's redirects, but never sends again after a lost reply.
type call struct {
	*redis.Cmd

	deadline time.Time
}

func (*call) NoRetry() bool { return true }

func newCall(ctx context.Context, deadline time.Time, args ...any) *call {
	return &call{Cmd: redis.NewCmd(ctx, args...), deadline: deadline}
}

// send makes one round trip, under the deadline of its oldest call. No caller's context can cut it short for the others.
func (s *Store) send(calls []*call) {
	ctx, cancel := context.WithDeadline(context.Background(), calls[0].deadline)
	defer cancel()
	var err error
	if len(calls) == 1 {
		err = s.client.Process(ctx, calls[0])
	} else {
		pipeline := s.client.Pipeline()
		for _, c := range calls {
			_ = pipeline.Process(ctx, c) // It only queues the call.
		}
		_, err = pipeline.Exec(ctx)
	}
	if err == nil {
		return
	}
	for _, c := range calls {
		if c.Val() == nil && c.Err() == nil {
			c.SetErr(err)
		}
	}
	if !refused(err) {
		s.refreshTopology()
	}
}

// refreshTopology asks a cluster, in the background, who its masters are: one that has died sends no redirect.
func (s *Store) refreshTopology() {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		cluster.ReloadState(context.Background())
	}
}

// refused says whether an error is Redis's own answer. After any other, the command may or may not have run.
func refused(err error) bool {
	var answer redis.Error
	return errors.As(err, &answer)
}

func (s *Store) deadline() time.Time { return time.Now().Add(s.timeout) }

func (p *partition) do(ctx context.Context, deadline time.Time, args ...any) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !time.Now().Before(deadline) {
		return nil, describe(context.DeadlineExceeded) // It must not lead a trip, and fail those who join it.
	}
	c := newCall(ctx, deadline, args...)
	p.calls.Do(c)
	return c.Val(), describe(c.Err())
}

func describe(err error) error {
	switch {
	case err == nil:
		return nil
	case redis.HasErrorPrefix(err, "MOVED"):
		return fmt.Errorf("this Redis is a cluster, which needs the scheme redis+cluster: %w", err)
	case redis.HasErrorPrefix(err, "Error compiling script"):
		return fmt.Errorf("the store needs Redis 7.0 or later: %w", err)
	}
	return fmt.Errorf("redis: %w", err)
}

// doOnEach runs one command for each of the partitions, in one round trip per master.
func (s *Store) doOnEach(ctx context.Context, partitions []*partition, command func(*partition) []any) ([]*call, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	calls, deadline := make([]*call, len(partitions)), s.deadline()
	for i, p := range partitions {
		calls[i] = newCall(ctx, deadline, command(p)...)
	}
	if len(calls) == 1 {
		partitions[0].calls.Do(calls[0])
	} else {
		s.send(calls)
	}
	for _, c := range calls {
		if c.Err() != nil {
			return calls, describe(c.Err())
		}
	}
	return calls, nil
}

type script struct{ source, hash string }

func newScript(source string) script { return script{source, redis.NewScript(source).Hash()} }

// args starts a command that runs the script on the given number of keys.
func (sc script) args(keys, room int) []any {
	return append(make([]any, 0, room), "evalsha", sc.hash, keys)
}

// run sends a command that began with args, and sends the script's source if the server lacks it.
func (sc script) run(ctx context.Context, p *partition, deadline time.Time, args []any) (any, error) {
	reply, err := p.do(ctx, deadline, args...)
	if err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") {
		return p.do(ctx, deadline, slices.Concat([]any{"eval", sc.source}, args[2:])...)
	}
	return reply, err
}
