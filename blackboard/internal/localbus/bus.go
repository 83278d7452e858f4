// Package localbus is the blackboard.Bus of a store that serves one process.
package localbus

import (
	"context"
	"sync"

	"github.com/taskagent/task-agent/blackboard/internal/contract"
)

// Bus calls handlers on the publisher's goroutine. Its zero value is ready for use.
type Bus struct {
	mu       sync.RWMutex
	channels map[string]*subscription
}

type subscription struct {
	delivering sync.Mutex
	handle     func(payload []byte)
}

// Publish implements blackboard.Bus.
func (b *Bus) Publish(_ context.Context, channel string, payload []byte) (int, error) {
	if err := contract.CheckNames(channel); err != nil {
		return 0, err
	}
	return b.Deliver(channel, payload), nil
}

// Deliver hands a copy of payload to the channel's handler, and returns how many handlers there were.
func (b *Bus) Deliver(channel string, payload []byte) int {
	b.mu.RLock()
	sub := b.channels[channel]
	b.mu.RUnlock()
	if sub == nil {
		return 0
	}
	sub.delivering.Lock()
	defer sub.delivering.Unlock()
	sub.handle(append([]byte{}, payload...))
	return 1
}

// Subscribe implements blackboard.Bus.
func (b *Bus) Subscribe(_ context.Context, channel string, handle func(payload []byte)) (func(), error) {
	if err := contract.CheckNames(channel); err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channels[channel] != nil {
		return nil, contract.ErrSubscribed
	}
	if b.channels == nil {
		b.channels = map[string]*subscription{}
	}
	sub := &subscription{handle: handle}
	b.channels[channel] = sub
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.channels[channel] == sub {
			delete(b.channels, channel)
		}
	}, nil
}
