package hub

import (
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// topic is one session on one node. It exists while it has a listener or a message that this node streams.
type topic struct {
	hub     *Hub
	session string
	users   int // guarded by hub.mu

	busMu    sync.Mutex
	busUsers int
	stopBus  func()
	onBus    atomic.Bool

	mu        sync.Mutex
	listeners map[*listener]struct{}
	streams   map[string]*Stream
	// ended lists the latest messages to end. This node's own commits and reads can overtake their deltas on the bus.
	ended []string
	// frames is the last stored frame that the streams are known to account for.
	frames int64
}

// Committed tells this node's listeners of its own commit. frames are update.Frames, decoded.
func (h *Hub) Committed(session string, update *Update, frames []*chat.Frame) {
	if t := h.find(session); t != nil {
		t.update(update, frames)
	}
}

func decodeEntry(session string, log blackboard.Log, epoch string, seq int64, entry []byte) (*chat.Frame, error) {
	frame := &chat.Frame{SessionID: session, Seq: seq, Epoch: epoch, Encoded: entry}
	if log != blackboard.Frames {
		return frame, nil
	}
	return frame, json.Unmarshal(entry, frame)
}

// Decode turns a page's entries, which follow after, into frames.
func Decode(session string, log blackboard.Log, after int64, page blackboard.Page) ([]*chat.Frame, error) {
	frames := make([]*chat.Frame, len(page.Entries))
	for i, entry := range page.Entries {
		var err error
		if frames[i], err = decodeEntry(session, log, page.Position.Epoch, after+int64(i)+1, entry); err != nil {
			return nil, err
		}
	}
	return frames, nil
}

func (t *topic) update(update *Update, frames []*chat.Frame) {
	for _, entry := range update.Frames[len(frames):] {
		frame, err := decodeEntry(t.session, blackboard.Frames, update.Epoch, 0, entry)
		if err != nil {
			break // The listeners find the gap, and read the store.
		}
		frames = append(frames, frame)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, frame := range frames {
		if frame.Message != nil {
			t.closeStream(frame.Message.MessageID, false)
		}
	}
	for listener := range t.listeners {
		// Frames that the listener has missed may finish a stream that the update seems to abort.
		if listener.log == blackboard.Frames && listener.cursor.After < update.Last[blackboard.Frames]-int64(len(frames)) {
			listener.fallBehind()
		}
	}
	for id, open := range t.streams {
		if update.Epoch == "" || update.Last[blackboard.Journal] >= open.Since && !slices.Contains(update.Speakers, open.RunID) {
			t.closeStream(id, true)
		}
	}
	t.frames = update.Last[blackboard.Frames]
	for listener := range t.listeners {
		listener.update(update, frames)
	}
}

// resync follows a gap in what the node has heard. Streams stay open, as they know what each listener has had.
func (t *topic) resync() {
	t.mu.Lock()
	for listener := range t.listeners {
		listener.fallBehind()
	}
	streaming := len(t.streams) > 0
	t.mu.Unlock()
	if streaming {
		t.hub.recap(t.session)
	}
}
