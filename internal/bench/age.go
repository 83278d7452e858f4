package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/taskagent/task-agent/brain"
)

// life is a session in which every tenth window asks for a plan that is then carried out.
type life struct {
	session string
	windows int
	lastSeq int64
	// These add up over the measured windows.
	cpu, promptBytes float64
	coldLoads        []float64
}

// age takes two sessions through the same windows by turns, so that neither meets a warmer or a busier machine.
// Restarts between the rounds find their snapshots at different distances.
func (r *rig) age(ctx context.Context) error {
	rounds, windows := r.count(20), 10
	return r.each(ctx, r.Stores, func(on *target) error {
		young, old, warmUp := &life{session: "young"}, &life{session: "old"}, &life{session: "warm-up"}
		for l, n := range map[*life]int{young: r.count(100), old: r.count(10_000)} {
			if err := r.live(ctx, on, l, n); err != nil {
				return err
			}
			l.cpu, l.promptBytes = 0, 0
		}
		for round := range rounds {
			if err := on.restart(); err != nil {
				return err
			}
			for _, l := range [][]*life{{warmUp, young, old}, {warmUp, old, young}}[round%2] {
				began := time.Now()
				if _, err := on.fetch(ctx, sessionPath(l.session), nil); err != nil {
					return err
				}
				l.coldLoads = append(l.coldLoads, ms(time.Since(began)))
				if err := r.live(ctx, on, l, windows); err != nil {
					return err
				}
			}
		}
		measured := float64(rounds * windows)
		compare := func(name string, young, old float64) {
			r.table.add(on.name, fmt.Sprintf("%s, from window %d", name, r.count(100)), young)
			r.table.add(on.name, fmt.Sprintf("%s, from window %d", name, r.count(10_000)), old)
			r.table.add(on.name, name+", ratio", old/young)
		}
		compare("CPU ms per window", young.cpu/measured, old.cpu/measured)
		compare("think prompt bytes", young.promptBytes/measured, old.promptBytes/measured)
		compare("cold load ms", percentile(young.coldLoads, 50), percentile(old.coldLoads, 50))
		return nil
	})
}

// live adds n windows to a session.
func (r *rig) live(ctx context.Context, on *target, l *life, n int) error {
	s, err := on.dialAfter(ctx, l.session, l.lastSeq)
	if err != nil {
		return err
	}
	defer s.drop()
	answered, planned, cpu := answer(40).atOnce(), plan(1).atOnce(), on.cpu()
	for range n {
		script := answered
		if l.windows++; l.windows%10 == 0 {
			script = planned
		}
		t := r.model.begin(script)
		if err := t.play(ctx, on, func(ctx context.Context, on *target, t *turn) error { return s.carryOut(ctx, on, t, overHTTP) }); err != nil {
			return err
		}
		l.promptBytes += float64(len(t.callsOf(brain.Think)[0].Body))
		l.lastSeq = s.lastSeq
	}
	l.cpu += on.cpu() - cpu
	return nil
}
