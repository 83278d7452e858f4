package redisstore

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// link is one pub/sub connection. It is given up at its first fault, because go-redis would reconnect without saying
// what was missed, and on a cluster would ask the wrong master.
type link struct {
	bus    *bus
	master redis.UniversalClient
	pubsub *redis.PubSub
	// wake tells the writer of unsent requests, and ends it when closed.
	wake chan struct{}

	// unconfirmed holds requests in the order in which Redis will answer, and unsent those still to be written.
	unconfirmed, unsent []request
	closed              bool
}

type request struct {
	sub *subscription
	// join is false to unsubscribe.
	join bool
}

func openLink(b *bus, master redis.UniversalClient) *link {
	l := &link{bus: b, master: master, pubsub: master.SSubscribe(context.Background()), wake: make(chan struct{}, 1)}
	go l.write()
	go l.read()
	return l
}

// ask queues a request. The caller holds the bus's lock.
func (l *link) ask(r request) {
	l.unconfirmed, l.unsent = append(l.unconfirmed, r), append(l.unsent, r)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// close fails the Subscribe calls that wait on the link. The caller holds the bus's lock.
func (l *link) close(cause error) {
	l.closed = true
	close(l.wake)
	for _, r := range l.unconfirmed {
		r.sub.settle(cause)
	}
	l.unconfirmed, l.unsent = nil, nil
}

func (l *link) fail(cause error) {
	l.bus.mu.Lock()
	defer l.bus.mu.Unlock()
	l.bus.drop(l, cause)
}

func (l *link) write() {
	for range l.wake {
		l.bus.mu.Lock()
		requests := l.unsent
		l.unsent = nil
		l.bus.mu.Unlock()
		if err := l.send(requests); err != nil {
			l.fail(err)
		}
	}
	_ = l.pubsub.Close() // This ends the reader. The connection is of no further use, whatever the outcome.
}

// send writes each run of like requests as one command, whose channels must share a slot.
func (l *link) send(requests []request) error {
	const channelsPerCommand = 1000
	for len(requests) > 0 {
		first := requests[0]
		var keys []string
		for _, r := range requests[:min(len(requests), channelsPerCommand)] {
			if r.join != first.join || r.sub.lane != first.sub.lane {
				break
			}
			keys = append(keys, r.sub.key)
		}
		command := l.pubsub.SUnsubscribe
		if first.join {
			command = l.pubsub.SSubscribe
		}
		if err := command(context.Background(), keys...); err != nil {
			return err
		}
		requests = requests[len(keys):]
	}
	return nil
}

func (l *link) read() {
	for {
		received, err := l.pubsub.Receive(context.Background())
		if err != nil {
			l.fail(err)
			return
		}
		switch received := received.(type) {
		case *redis.Message:
			if sub := l.listener(received.Channel); sub != nil {
				sub.deliver([]byte(received.Payload))
			}
		case *redis.Subscription:
			if renewed := l.confirm(received); renewed != nil {
				renewed.deliver(nil)
			}
		}
	}
}

func (l *link) listener(key string) *subscription {
	l.bus.mu.Lock()
	defer l.bus.mu.Unlock()
	if sub := l.bus.subscriptions[key]; sub != nil && sub.link == l {
		return sub
	}
	return nil
}

// confirm matches an answer to its request, and returns the subscription if it was renewed after a gap.
func (l *link) confirm(answer *redis.Subscription) *subscription {
	l.bus.mu.Lock()
	defer l.bus.mu.Unlock()
	if l.closed {
		return nil
	}
	joined := answer.Kind == "ssubscribe"
	if len(l.unconfirmed) == 0 || l.unconfirmed[0].sub.key != answer.Channel || l.unconfirmed[0].join != joined {
		// A master unsubscribes its clients, unasked, from a slot that it gives away.
		l.bus.drop(l, errLinkLost)
		return nil
	}
	sub := l.unconfirmed[0].sub
	l.unconfirmed[0] = request{}
	l.unconfirmed = l.unconfirmed[1:]
	if !joined || l.bus.subscriptions[sub.key] != sub {
		return nil
	}
	renewed := sub.link != nil
	sub.link = l
	sub.settle(nil)
	if renewed {
		return sub
	}
	return nil
}
