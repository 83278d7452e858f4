package redisstore

import (
	"context"
	"crypto/rand"
	"time"
)

const (
	repairEvery = 200 * time.Millisecond
	probeEvery  = time.Second
	// unheardLimit is how many probes in a row may go missing on a sound link.
	unheardLimit = 3
)

// supervise reconnects lanes that have lost their link, and tests the others.
func (b *bus) supervise() {
	repairs, probes := time.NewTicker(repairEvery), time.NewTicker(probeEvery)
	defer repairs.Stop()
	defer probes.Stop()
	for {
		select {
		case <-b.closed:
			return
		case <-repairs.C:
			b.repair()
		case <-probes.C:
			b.probe()
		}
	}
}

func (b *bus) repair() {
	var broken []*lane
	b.mu.Lock()
	for _, l := range b.lanes {
		if l.probe != nil && l.link == nil {
			broken = append(broken, l)
		}
	}
	b.mu.Unlock()
	if len(broken) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), b.store.timeout)
	defer cancel()
	for _, l := range broken {
		if master, err := b.masterOf(ctx, l); err == nil {
			b.mu.Lock()
			b.attach(l, master)
			b.mu.Unlock()
		}
	}
}

// addProbe registers a lane's private channel. The caller holds mu.
func (b *bus) addProbe(l *lane) {
	l.probe = &subscription{key: l.prefix + "probe:" + rand.Text(), lane: l, handle: func([]byte) {
		b.mu.Lock()
		defer b.mu.Unlock()
		l.unheard = 0
	}}
	b.subscriptions[l.probe.key] = l.probe
}

// probe publishes to each lane as any other node would. A PING would find a silent connection, but not a sound one to
// a server that is no longer the master.
func (b *bus) probe() {
	var (
		partitions []*partition
		links      []*link
	)
	keys := map[*partition]string{}
	b.mu.Lock()
	for p, l := range b.lanes {
		if l.link == nil {
			continue
		}
		if l.unheard++; l.unheard > unheardLimit {
			b.drop(l.link, errLinkLost)
		} else if l.probe.link == l.link {
			partitions, links, keys[p] = append(partitions, p), append(links, l.link), l.probe.key
		}
	}
	b.mu.Unlock()
	if len(partitions) == 0 {
		return
	}
	// A probe that cannot be sent stays unheard.
	calls, _ := b.store.doOnEach(context.Background(), partitions, func(p *partition) []any { return []any{"spublish", keys[p], ""} })
	for i, c := range calls {
		if c.Val() == int64(0) {
			links[i].fail(errLinkLost)
		}
	}
}
