package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/taskagent/task-agent/handoff"
)

const (
	cpuPerTurn = "CPU per turn, ms"
	typing     = 100 * time.Millisecond
)

// load keeps a number of standard turns under way. It starts them evenly, whether or not earlier ones have ended.
// After one turn's length the load is full, and the next length is measured.
type load struct {
	atOnce  int
	through player
	// toTheEnd also waits for the turns that began while measuring, and counts the failures instead of returning one.
	toTheEnd bool
}

// usage is CPU time in milliseconds, and Redis's memory in KiB.
type usage struct{ all, redis, stored float64 }

func (t *target) usage() usage { return usage{t.cpu(), t.redisCPU(), t.redisMemory()} }

func (u usage) since(earlier usage, turns int) usage {
	n := float64(turns)
	return usage{(u.all - earlier.all) / n, (u.redis - earlier.redis) / n, (u.stored - earlier.stored) / n}
}

func (r *rig) runLoad(ctx context.Context, on *target, l load) error {
	script, atOnce := r.paced(plan(1)), r.count(l.atOnce)
	running, stop := context.WithCancel(ctx)
	defer stop()
	turns, failures := make([]*turn, 2*atOnce), make([]error, 2*atOnce)
	var halves [2]sync.WaitGroup
	began, atStart := time.Now(), on.usage()
	waitFor := func(i int) {
		if ctx.Err() == nil {
			time.Sleep(time.Until(began.Add(script.length() * time.Duration(i) / time.Duration(atOnce))))
		}
	}
	var from time.Time
	var atFull usage
	for i := range turns {
		if waitFor(i); i == atOnce {
			from, atFull = time.Now(), on.usage()
		}
		turns[i] = r.model.begin(script)
		turns[i].typing = typing
		halves[i/atOnce].Go(func() { failures[i] = turns[i].play(running, on, l.through) })
	}
	waitFor(len(turns))
	until, perTurn := time.Now(), on.usage().since(atFull, atOnce)
	halves[0].Wait()
	// A target that falls behind has put off work that the measured time should have held.
	behind := time.Since(until) > typing+script.length()/20
	if !behind && !l.toTheEnd {
		stop()
	}
	if halves[1].Wait(); behind {
		fmt.Fprintf(r.Progress, "%s fell behind, so its CPU time is that of the whole run\n", on.name)
		perTurn = on.usage().since(atStart, len(turns))
	}
	r.table.add(on.name, cpuPerTurn, perTurn.all)
	if on.redis != nil {
		r.table.add(on.name, "  of which Redis", perTurn.redis)
		r.table.add(on.name, "KiB kept in Redis per turn", perTurn.stored)
	}

	// Each mark counts if it was due while the load was full, however late it came.
	r.addDelays(on, turns, func(t *turn, m mark) bool {
		due := t.at(m).Add(-time.Duration(t.added(m) * float64(time.Millisecond)))
		return due.After(from) && due.Before(until)
	})
	if !l.toTheEnd {
		return cmp.Or(failures[:atOnce]...)
	}
	lost := 0
	for _, err := range failures {
		if err != nil {
			lost++
		}
	}
	r.table.add(on.name, fmt.Sprintf("turns lost, of %d", len(turns)), float64(lost))
	return ctx.Err()
}

func (r *rig) addDelays(on *target, turns []*turn, counts func(*turn, mark) bool) {
	for m := firstText; m < marks; m++ {
		var delays []float64
		for _, t := range turns {
			if delay := t.added(m); !math.IsNaN(delay) && counts(t, m) {
				delays = append(delays, delay)
			}
		}
		r.table.add(on.name, markNames[m]+", added ms, p50", percentile(delays, 50))
		r.table.add(on.name, markNames[m]+", added ms, p99", percentile(delays, 99))
	}
}

func (r *rig) cpu(ctx context.Context) error {
	subjects := r.withPeers(centrifuge, langGraph, bareSDK, rawStream)
	err := r.each(ctx, subjects, func(on *target) error {
		if on.isPeer() && on.name != centrifuge {
			return r.runLoad(ctx, on, load{atOnce: 100, through: undelivered})
		}
		return r.runLoad(ctx, on, load{atOnce: 100, through: overWebSocket})
	})
	for _, peer := range subjects[len(r.Stores):] {
		for _, store := range r.Stores {
			r.table.add(store, "CPU over that of "+peer, r.table.Value(store, cpuPerTurn)/r.table.Value(peer, cpuPerTurn))
		}
	}
	return err
}

func (r *rig) crowd(ctx context.Context) error {
	return r.each(ctx, r.Stores, func(on *target) error {
		return r.runLoad(ctx, on, load{atOnce: 400, through: overWebSocket, toTheEnd: true})
	})
}

func (r *rig) delay(ctx context.Context) error {
	return r.each(ctx, r.Stores, func(on *target) error {
		defer r.waitingClaims(ctx, on)()
		return r.runLoad(ctx, on, load{atOnce: 100, through: withFeed})
	})
}

// alone runs the stores side by side, since one turn leaves the machine nearly idle. They are kept out of step.
func (r *rig) alone(ctx context.Context) error {
	script := r.paced(plan(1))
	return repeat(ctx, len(r.Stores), len(r.Stores), func(i int) error {
		time.Sleep(time.Duration(i) * script.pace.FirstToken * 3 / 2)
		return r.each(ctx, r.Stores[i:i+1], func(on *target) error {
			defer r.waitingClaims(ctx, on)()
			// This turn opens the connections to the model and the store.
			err := r.model.begin(plan(1)).play(ctx, on, overWebSocket)
			turns := make([]*turn, r.count(3))
			for i := 0; i < len(turns) && err == nil; i++ {
				turns[i] = r.model.begin(script)
				turns[i].typing = typing
				err = turns[i].play(ctx, on, withFeed)
			}
			if err == nil {
				r.addDelays(on, turns, func(*turn, mark) bool { return true })
			}
			return err
		})
	})
}

// withFeed also follows the session's handoffs.
func withFeed(ctx context.Context, on *target, t *turn) error {
	feed, err := on.open(ctx, sessionPath(t.session)+"/handoffs", nil)
	if err != nil {
		return err
	}
	defer feed.Close()
	fed := make(chan error, 1)
	go func() {
		fed <- followEvents(feed, func([]byte) (bool, error) { t.reach(firstHandoff); return true, nil })
	}()
	if err := overWebSocket(ctx, on, t); err != nil {
		return err
	}
	return <-fed
}

// waitingClaims keeps claims waiting until stop is called. They never report, so each gets a turn's first stage.
func (r *rig) waitingClaims(ctx context.Context, on *target) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for {
				claim, err := on.client().Claim(ctx, handoff.ClaimRequest{Worker: "bench", WaitMS: patience.Milliseconds(), LeaseMS: patience.Milliseconds()})
				if err != nil {
					return
				}
				if claim != nil {
					if t := r.model.find(claim.Handoff.Dispatch.SessionID); t != nil {
						t.reach(firstClaim)
					}
				}
			}
		})
	}
	return func() { cancel(); workers.Wait() }
}
