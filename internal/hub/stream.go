package hub

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// probeEvery is how often a stream that no other node follows asks whether one has begun to.
const probeEvery = 500 * time.Millisecond

// Speech describes a message that is being streamed.
type Speech struct {
	MessageID  string    `json:"message_id"`
	RunID      string    `json:"run_id"`
	Kind       chat.Kind `json:"kind"`
	WindowID   string    `json:"window_id"`
	Generation int64     `json:"generation"`
	// Since is a journal seq at which the run existed, so that an older update cannot abort it.
	Since int64 `json:"since"`
}

// delta is a stream's text on its way to other nodes.
type delta struct {
	Speech
	Offset int    `json:"offset"`
	Text   string `json:"text,omitempty"`
	Frames int64  `json:"frames"`
	Abort  bool   `json:"abort,omitempty"`
}

// Stream is a message that is not stored yet. It keeps its text, so that a listener who joins midway gets all of it.
type Stream struct {
	Speech
	topic *topic

	// These are guarded by topic.mu.
	text     strings.Builder
	sent     map[*listener]int
	frames   int64 // the stored frames that its writer knows of
	attached bool  // a run on this node writes it
	closed   bool

	// These belong to the writer.
	remotes int
	probed  time.Time
}

// Open begins a message. Its writer must call Release.
func (h *Hub) Open(session string, speech Speech) *Stream {
	t := h.acquire(session)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.openStream(speech, true)
}

func (t *topic) openStream(speech Speech, attached bool) *Stream {
	if t.streams == nil {
		t.streams = map[string]*Stream{}
	}
	s := &Stream{Speech: speech, topic: t, attached: attached, sent: map[*listener]int{}}
	t.streams[speech.MessageID] = s
	return s
}

// Write sends more text. frames is the number of stored frames, as the writer knows it.
func (s *Stream) Write(ctx context.Context, text string, frames int64) {
	s.topic.mu.Lock()
	offset, open := s.text.Len(), !s.closed
	if open {
		s.grow(text, frames)
	}
	whole := s.text.String()
	s.topic.mu.Unlock()
	if !open || s.remotes == 0 && time.Since(s.probed) < probeEvery {
		return
	}
	remotes := s.publish(ctx, &delta{Speech: s.Speech, Offset: offset, Text: text, Frames: frames})
	if remotes > s.remotes && offset > 0 {
		s.publish(ctx, &delta{Speech: s.Speech, Text: whole, Frames: frames})
	}
	s.remotes, s.probed = remotes, time.Now()
}

// publish returns how many other nodes heard it. Deltas are a courtesy, so a failure only means that none did.
func (s *Stream) publish(ctx context.Context, d *delta) int {
	t := s.topic
	heard, _ := t.hub.store.Publish(ctx, t.session, t.hub.seal(envelope{Delta: d}))
	if t.onBus.Load() {
		heard--
	}
	return max(heard, 0)
}

// Release ends the writer's part. Unless it aborts, the message stays open until an update stores or drops it.
func (s *Stream) Release(ctx context.Context, abort bool) {
	t := s.topic
	t.mu.Lock()
	s.attached = false
	if abort || len(t.listeners) == 0 {
		t.closeStream(s.MessageID, true)
	}
	t.mu.Unlock()
	if abort && s.remotes > 0 {
		s.publish(ctx, &delta{Speech: s.Speech, Abort: true})
	}
	t.hub.release(t)
}

func (t *topic) relayed(d *delta) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.streams[d.MessageID]
	if d.Abort {
		t.closeStream(d.MessageID, true)
		return
	}
	if s == nil && d.Offset == 0 && !slices.Contains(t.ended, d.MessageID) {
		s = t.openStream(d.Speech, false)
	}
	if s != nil && d.Offset <= s.text.Len() && d.Offset+len(d.Text) > s.text.Len() {
		s.grow(d.Text[s.text.Len()-d.Offset:], d.Frames)
	}
}

func (s *Stream) grow(text string, frames int64) {
	t, offset := s.topic, s.text.Len()
	s.text.WriteString(text)
	t.frames, s.frames = max(t.frames, frames), frames
	var shared *chat.Frame
	for listener := range t.listeners {
		if !listener.takesDeltas(s) {
			continue
		}
		if s.sent[listener] != offset {
			s.catchUp(listener)
			continue
		}
		if shared == nil {
			shared = s.frame(text)
		}
		s.sent[listener] = s.text.Len()
		listener.push(shared)
	}
}

func (s *Stream) catchUp(l *listener) {
	if missed := s.text.String()[s.sent[l]:]; missed != "" {
		s.sent[l] = s.text.Len()
		l.push(s.frame(missed))
	}
}

func (s *Stream) frame(text string) *chat.Frame {
	frame := &chat.Frame{
		SessionID: s.topic.session, Type: chat.FrameDelta, MessageID: s.MessageID, Kind: s.Kind, Text: text,
		WindowID: s.WindowID, Generation: s.Generation,
	}
	frame.Encoded = frame.JSON()
	return frame
}

func (t *topic) closeStream(id string, abort bool) {
	const remembered = 16
	if !slices.Contains(t.ended, id) {
		t.ended = append(t.ended[max(len(t.ended)-remembered+1, 0):], id)
	}
	s := t.streams[id]
	if s == nil {
		return
	}
	s.closed = true
	delete(t.streams, id)
	if abort {
		for listener := range s.sent {
			listener.aborts = append(listener.aborts, id)
			listener.sendAborts()
		}
	}
}

// sendAborts waits until the listener has read the store, where the messages may turn out to be whole.
func (l *listener) sendAborts() {
	if l.behind || l.reading {
		return
	}
	for _, id := range l.aborts {
		l.push(&chat.Frame{SessionID: l.topic.session, Type: chat.FrameAbort, MessageID: id})
	}
	l.aborts = nil
}

// takesDeltas is false for a listener that is replaying, that has a backlog, or that has read further in the store
// than the topic has heard, or joined past what a writer elsewhere knows, and so may have the whole message already.
// It gets what it missed with a later delta.
func (l *listener) takesDeltas(s *Stream) bool {
	const backlog = 64
	ahead := l.cursor.After > l.topic.frames || !s.attached && l.joined > s.frames
	return l.log == blackboard.Frames && !l.behind && !l.reading && !ahead && len(l.queue) < backlog
}
