package session

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/catalog"
	"github.com/taskagent/task-agent/internal/fastjson"
)

// What nodes tell each other here only saves time: leases, sweeps and conflicts cover any message that is lost.
const offersChannel = "~offers"

func nodeChannel(node string) string { return "~node/" + node }

// joinPeers tries once before New returns, so that a healthy node is whole from its first request.
func (s *Service) joinPeers() {
	refreshCatalog := func([]byte) { s.spawn(func() { _ = s.refusal(s.catalog.Refresh(s.ctx)) }) }
	ctx, cancel := context.WithTimeout(s.ctx, time.Second)
	defer cancel()
	s.follow(ctx, nodeChannel(s.node), func(sessionID []byte) {
		if sessionID != nil {
			id := string(sessionID)
			s.spawn(func() { _, _ = s.current(s.ctx, id) })
		}
	})
	s.follow(ctx, offersChannel, s.hearOffers)
	s.follow(ctx, catalog.Channel, refreshCatalog)
	_ = s.refusal(s.catalog.Refresh(ctx))
	s.every(5*time.Second, func() { _ = s.refusal(s.catalog.Refresh(s.ctx)) })
	s.spawn(s.spreadOffers)
}

func (s *Service) follow(first context.Context, channel string, handle func([]byte)) {
	stop, err := s.store.Subscribe(first, channel, handle)
	s.spawn(func() {
		for err != nil {
			if !pause(s.ctx, storeRetry) {
				return
			}
			stop, err = s.store.Subscribe(s.ctx, channel, handle)
		}
		<-s.ctx.Done()
		stop()
	})
}

// tellOtherRunners has other nodes look at a session when a step has ended their job, or held or released its text.
func (s *Service) tellOtherRunners(sessionID string, before, after *blackboard.State) {
	var nodes []string
	leases(before, func(id string, lease blackboard.Lease, run *blackboard.Run, log blackboard.Log) {
		node, changed := lease.Node, before.Outboxes[log].Turn != after.Outboxes[log].Turn
		if run != nil {
			changed = after.Run(id) == nil || before.OnHold() != after.OnHold()
		}
		if changed && node != s.node && node != "" && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
			s.spawn(func() { _, _ = s.store.Publish(s.ctx, nodeChannel(node), []byte(sessionID)) })
		}
	})
}

func (s *Service) tellOfOffers(commit *blackboard.Commit) {
	offersOf := func(entries []blackboard.Due) []blackboard.Due {
		return slices.DeleteFunc(slices.Clone(entries), func(entry blackboard.Due) bool { return !blackboard.IsOfferQueue(entry.Queue) })
	}
	made, withdrawn := offersOf(commit.Schedule), offersOf(commit.Unschedule)
	if len(made)+len(withdrawn) > 0 {
		s.market.Update(made, withdrawn)
	}
	if len(made) > 0 {
		select {
		case s.news <- made:
		default:
		}
	}
}

// spreadOffers publishes new offers, as many at once as have piled up.
func (s *Service) spreadOffers() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case made := <-s.news:
			for range len(s.news) {
				made = append(made, <-s.news...)
			}
			encoded, _ := fastjson.Marshal(made) // It holds only text and numbers.
			_, _ = s.store.Publish(s.ctx, offersChannel, append([]byte(s.node), encoded...))
		}
	}
}

func (s *Service) hearOffers(payload []byte) {
	var made []blackboard.Due
	if len(payload) > len(s.node) && !bytes.HasPrefix(payload, []byte(s.node)) && json.Unmarshal(payload[len(s.node):], &made) == nil {
		s.market.Update(made, nil)
	}
}
