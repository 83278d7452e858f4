// Package hub brings a session's stored entries and live deltas to its listeners, on whichever node they are.
package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/fastjson"
)

// Hub is one node's listeners and streaming messages.
type Hub struct {
	store blackboard.Store
	// sender begins all that this node publishes, so that it can pass over its own echo unread.
	sender []byte
	recap  func(session string)

	mu     sync.Mutex
	topics map[string]*topic
	closed bool
}

// New returns the hub of the named node. It calls recap, which must not block, when it may have missed the end of a
// streamed message: the node then passes the session's present state to Committed.
func New(store blackboard.Store, node string, recap func(session string)) *Hub {
	return &Hub{store: store, sender: []byte(node + " "), recap: recap, topics: map[string]*topic{}}
}

// Update is what one commit means to listeners.
type Update struct {
	// Epoch is empty when the session was erased.
	Epoch string `json:"epoch,omitempty"`
	// Last is the length of each log after the commit.
	Last [blackboard.LogCount]int64 `json:"last"`
	// Speakers are the runs whose streamed messages may yet be stored.
	Speakers []string `json:"speakers,omitempty"`
	// Frames are the new entries of the Frames log.
	Frames [][]byte `json:"-"`
	// Handoffs are those of the Handoffs log, and stay on the node that made them. Other listeners read the store.
	Handoffs [][]byte `json:"-"`
}

// envelope is what travels on a session's channel. An update's frames follow it, a line each, just as they are stored.
type envelope struct {
	Update *Update `json:"update,omitempty"`
	Delta  *delta  `json:"delta,omitempty"`
}

func (h *Hub) seal(message envelope) []byte {
	encoded, _ := fastjson.Marshal(message) // It holds only text and numbers.
	return slices.Concat(h.sender, encoded)
}

// Notice returns what a commit publishes to tell other nodes of an update.
func (h *Hub) Notice(update *Update) []byte {
	return bytes.Join(append([][]byte{h.seal(envelope{Update: update})}, update.Frames...), []byte("\n"))
}

func (h *Hub) receive(t *topic, payload []byte) {
	if bytes.HasPrefix(payload, h.sender) {
		return
	}
	_, body, _ := bytes.Cut(payload, []byte(" "))
	lines := bytes.Split(body, []byte("\n"))
	var message envelope
	switch {
	case json.Unmarshal(lines[0], &message) != nil:
		t.resync()
	case message.Update != nil:
		message.Update.Frames = lines[1:]
		t.update(message.Update, nil)
	case message.Delta != nil:
		t.relayed(message.Delta)
	}
}

func (h *Hub) find(session string) *topic {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.topics[session]
}

// Resync has a session's listeners check the store, when this node cannot tell what it has committed.
func (h *Hub) Resync(session string) {
	if t := h.find(session); t != nil {
		t.resync()
	}
}

func (h *Hub) acquire(session string) *topic {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[session]
	if t == nil {
		t = &topic{hub: h, session: session}
		h.topics[session] = t
	}
	t.users++
	return t
}

func (h *Hub) release(t *topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.users--; t.users == 0 {
		delete(h.topics, t.session)
	}
}

// Close ends every subscription with ErrClosed.
func (h *Hub) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for _, t := range h.topics {
		t.mu.Lock()
		for listener := range t.listeners {
			listener.end(ErrClosed)
		}
		t.mu.Unlock()
	}
}

func (h *Hub) isClosed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.closed
}

// listen keeps the node on the session's channel while the topic has a listener.
func (t *topic) listen(ctx context.Context) error {
	t.busMu.Lock()
	defer t.busMu.Unlock()
	if t.busUsers == 0 {
		stop, err := t.hub.store.Subscribe(ctx, t.session, func(payload []byte) { t.hub.receive(t, payload) })
		if err != nil {
			return err
		}
		t.stopBus = stop
		t.onBus.Store(true)
	}
	t.busUsers++
	return nil
}

func (t *topic) unlisten() {
	t.busMu.Lock()
	defer t.busMu.Unlock()
	if t.busUsers--; t.busUsers > 0 {
		return
	}
	t.onBus.Store(false)
	t.stopBus()
	// Nothing will say how the messages of other nodes and of finished runs end.
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, open := range t.streams {
		if !open.attached {
			delete(t.streams, id)
		}
	}
}
