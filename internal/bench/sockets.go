package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
)

// withSockets opens n sockets, each to the session that its number names.
func withSockets(ctx context.Context, on *target, n int, session func(int) string, work func([]*socket) error) error {
	sockets := make([]*socket, n)
	defer func() {
		for _, s := range sockets {
			if s != nil {
				s.drop()
			}
		}
	}()
	err := repeat(ctx, n, 32, func(i int) (err error) {
		sockets[i], err = on.dial(ctx, session(i))
		return err
	})
	if err != nil {
		return err
	}
	// The service subscribes a socket just after it accepts it.
	time.Sleep(typing)
	return work(sockets)
}

func (r *rig) idle(ctx context.Context) error {
	n := r.count(10_000)
	return r.each(ctx, r.withPeers(centrifuge), func(on *target) error {
		before, redisBefore := memoryOf(on.pid), on.redisMemory()
		return withSockets(ctx, on, n, func(i int) string { return fmt.Sprint("idle-", i) }, func([]*socket) error {
			r.table.add(on.name, fmt.Sprintf("resident KiB per socket, at %d", n), (memoryOf(on.pid)-before)/float64(n))
			r.table.add(on.name, "KiB per socket in Redis", (on.redisMemory()-redisBefore)/float64(n))
			return nil
		})
	})
}

// listeners streams an answer of 150 tokens to every socket of a session.
func (r *rig) listeners(ctx context.Context) error {
	script := r.paced(answer(150))
	return r.each(ctx, r.Stores, func(on *target) error {
		for _, n := range []int{r.count(1000) / 10, r.count(1000)} {
			n = max(n, 1)
			t := r.model.begin(script)
			err := t.play(ctx, on, func(ctx context.Context, on *target, t *turn) error {
				return withSockets(ctx, on, n, func(int) string { return t.session }, func(sockets []*socket) error {
					cpu, memory := on.cpu(), memoryOf(on.pid)
					if err := sockets[0].say(ctx, t.text); err != nil {
						return err
					}
					err := repeat(ctx, n, n, func(i int) error { return sockets[i].follow(ctx, (&turn{script: script}).observe) })
					r.table.add(on.name, fmt.Sprintf("CPU per listener at %d, ms", n), (on.cpu()-cpu)/float64(n))
					r.table.add(on.name, fmt.Sprintf("memory growth at %d, MiB", n), (memoryOf(on.pid)-memory)/1024)
					return err
				})
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// resume reads the last tenth of a session, and then all of it, each from a service that has just started.
func (r *rig) resume(ctx context.Context) error {
	frames := r.count(100_000)
	return r.each(ctx, r.Stores, func(on *target) error {
		const session = "long"
		if err := r.fillWithFrames(ctx, on, session, frames); err != nil {
			return err
		}
		for _, n := range []int{frames / 10, frames} {
			if err := on.restart(); err != nil {
				return err
			}
			began, cpu, memory, next := time.Now(), on.cpu(), memoryOf(on.pid), int64(frames-n)
			s, err := on.dialAfter(ctx, session, next)
			if err != nil {
				return err
			}
			err = s.follow(ctx, func(frame []byte) (bool, error) {
				if next++; gjson.GetBytes(frame, "seq").Int() != next {
					return true, fmt.Errorf("frame %d was due, and this came: %s", next, frame)
				}
				return next == int64(frames), nil
			})
			r.table.add(on.name, fmt.Sprintf("%d frames, ms", n), ms(time.Since(began)))
			r.table.add(on.name, fmt.Sprintf("%d frames, CPU ms", n), on.cpu()-cpu)
			r.table.add(on.name, fmt.Sprintf("%d frames, memory growth, MiB", n), (memoryOf(on.pid)-memory)/1024)
			if s.drop(); err != nil {
				return err
			}
		}
		return nil
	})
}

// fillWithFrames sends full windows of messages, each of which becomes a frame.
func (r *rig) fillWithFrames(ctx context.Context, on *target, session string, frames int) error {
	s, err := on.dial(ctx, session)
	if err != nil {
		return err
	}
	defer s.drop()
	script := answer(20).atOnce()
	for stored := 0; stored < frames && err == nil; stored += blackboard.MaxWindowEvents {
		err = r.model.begin(script).play(ctx, on, func(ctx context.Context, on *target, t *turn) error {
			events := make([]blackboard.Event, blackboard.MaxWindowEvents)
			for i := range events {
				events[i] = blackboard.Say(t.text)
			}
			if _, err := on.client().Session(session).SubmitWindow(ctx, blackboard.Window{Events: events}); err != nil {
				return err
			}
			return s.follow(ctx, t.observe)
		})
	}
	return err
}
