package redisstore

import (
	"context"
	"errors"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/taskagent/task-agent/blackboard/internal/contract"
)

// bus holds a node's subscriptions, on one connection per master. It uses sharded channels everywhere, since on a
// cluster only those give a publisher the true number of listeners.
type bus struct {
	store *Store
	lanes map[*partition]*lane
	// closed ends the supervisor.
	closed   chan struct{}
	watching sync.Once

	// mu guards the bus, its lanes and its links. It is never held during I/O or a handler.
	mu            sync.Mutex
	subscriptions map[string]*subscription
	links         map[redis.UniversalClient]*link
}

// lane is a partition's way to its master.
type lane struct {
	*partition

	// link is nil until the lane is first used, and while its master is away.
	link *link
	// probe is a private channel on which the supervisor tests the link. It is nil until the lane is first used.
	probe *subscription
	// unheard counts the probes sent since one last arrived.
	unheard int
}

type subscription struct {
	key  string
	lane *lane
	// link is the one on which Redis last confirmed the subscription.
	link *link
	// settled gets the outcome of the first attempt.
	settled chan error

	delivering sync.Mutex
	handle     func(payload []byte)
}

func (s *subscription) deliver(payload []byte) {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	s.handle(payload)
}

func (s *subscription) settle(err error) {
	if s.settled != nil {
		s.settled <- err
		s.settled = nil
	}
}

func newBus(store *Store) *bus {
	b := &bus{
		store: store, lanes: map[*partition]*lane{}, closed: make(chan struct{}),
		subscriptions: map[string]*subscription{}, links: map[redis.UniversalClient]*link{},
	}
	for _, p := range store.partitions {
		b.lanes[p] = &lane{partition: p}
	}
	return b
}

// Publish implements blackboard.Bus.
func (s *Store) Publish(ctx context.Context, channel string, payload []byte) (int, error) {
	if err := contract.CheckNames(channel); err != nil {
		return 0, err
	}
	p := s.partitionOf(channel)
	reply, err := p.do(ctx, s.deadline(), "spublish", s.channelKey(p, channel), payload)
	listeners, _ := reply.(int64)
	return int(listeners), err
}

// Subscribe implements blackboard.Bus.
func (s *Store) Subscribe(ctx context.Context, channel string, handle func(payload []byte)) (func(), error) {
	if err := contract.CheckNames(channel); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	b, p, settled := s.bus, s.partitionOf(channel), make(chan error, 1)
	sub := &subscription{key: s.channelKey(p, channel), lane: b.lanes[p], settled: settled, handle: handle}
	b.watching.Do(func() { go b.supervise() })
	if err := b.add(ctx, sub); err != nil {
		return nil, err
	}
	var err error
	select {
	case err = <-settled:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		b.remove(sub)
		return nil, describe(err)
	}
	return func() { b.remove(sub) }, nil
}

func (b *bus) add(ctx context.Context, sub *subscription) error {
	master, err := b.masterOf(ctx, sub.lane)
	if err != nil {
		return describe(err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isClosed() {
		return contract.ErrClosed
	}
	if b.subscriptions[sub.key] != nil {
		return contract.ErrSubscribed
	}
	b.attach(sub.lane, master)
	b.subscriptions[sub.key] = sub
	sub.lane.link.ask(request{sub: sub, join: true})
	return nil
}

func (b *bus) remove(sub *subscription) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscriptions[sub.key] != sub {
		return
	}
	delete(b.subscriptions, sub.key)
	if link := sub.lane.link; link != nil {
		link.ask(request{sub: sub})
	}
}

func (b *bus) masterOf(ctx context.Context, l *lane) (redis.UniversalClient, error) {
	if cluster, ok := b.store.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, l.prefix)
	}
	return b.store.client, nil
}

// attach gives a lane a link if it has none, and renews its subscriptions there. The caller holds mu.
func (b *bus) attach(l *lane, master redis.UniversalClient) {
	if l.link != nil || b.isClosed() {
		return
	}
	if b.links[master] == nil {
		b.links[master] = openLink(b, master)
	}
	l.link, l.unheard = b.links[master], 0
	if l.probe == nil {
		b.addProbe(l)
	}
	for _, sub := range b.subscriptions {
		if sub.lane == l {
			l.link.ask(request{sub: sub, join: true})
		}
	}
}

// drop gives a link up, and leaves its lanes to the supervisor. The caller holds mu.
func (b *bus) drop(l *link, cause error) {
	if b.links[l.master] != l {
		return
	}
	delete(b.links, l.master)
	for _, lane := range b.lanes {
		if lane.link == l {
			lane.link = nil
		}
	}
	l.close(cause)
	if !b.isClosed() {
		b.store.refreshTopology()
	}
}

func (b *bus) isClosed() bool {
	select {
	case <-b.closed:
		return true
	default:
		return false
	}
}

// close says whether the bus was open.
func (b *bus) close() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isClosed() {
		return false
	}
	close(b.closed)
	for _, l := range b.links {
		b.drop(l, contract.ErrClosed)
	}
	return true
}

var errLinkLost = errors.New("the connection for subscriptions no longer reaches the master")
