package chat

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// closeGrace is how long a closing stream waits for a client that is not reading.
const closeGrace = 2 * time.Second

var eventEnd = []byte("\n\n")

// SSE is an Adapter that sends each frame as one server-sent event, with a stored frame's seq as its id.
// It is safe for concurrent use.
type SSE struct {
	w        http.ResponseWriter
	response *http.ResponseController

	mu     sync.Mutex
	prefix []byte
	closed bool

	// deadlineMu is apart from mu, which a stuck write holds.
	deadlineMu sync.Mutex
	hurried    bool
}

// NewSSE makes w an event stream. The headers leave with the first write. Call Close before the handler returns.
func NewSSE(w http.ResponseWriter) *SSE {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	return &SSE{w: w, response: http.NewResponseController(w)}
}

// Send writes the frame and flushes it.
func (s *SSE) Send(_ context.Context, frame *Frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prefix = s.prefix[:0]
	if frame.Seq > 0 {
		s.prefix = append(strconv.AppendInt(append(s.prefix, "id: "...), frame.Seq, 10), '\n')
	}
	s.prefix = append(s.prefix, "data: "...)
	return s.write(s.prefix, frame.JSON(), eventEnd)
}

// KeepAlive writes a comment, which clients skip and proxies count as traffic.
func (s *SSE) KeepAlive() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write([]byte(": keep-alive"), eventEnd)
}

// Hurry gives the write in progress and all later ones a last short while together.
func (s *SSE) Hurry() { s.setDeadline(closeGrace, true) }

// Close hurries a write in progress, waits for it, and makes later ones fail.
func (s *SSE) Close() {
	s.Hurry()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

func (s *SSE) setDeadline(wait time.Duration, last bool) {
	s.deadlineMu.Lock()
	defer s.deadlineMu.Unlock()
	if !s.hurried {
		s.hurried = last
		_ = s.response.SetWriteDeadline(time.Now().Add(wait)) // Not every ResponseWriter has deadlines.
	}
}

func (s *SSE) write(parts ...[]byte) error {
	if s.closed {
		return net.ErrClosed
	}
	s.setDeadline(writeTimeout, false)
	for _, part := range parts {
		if _, err := s.w.Write(part); err != nil {
			return err
		}
	}
	return s.response.Flush()
}
