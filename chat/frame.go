package chat

import (
	"context"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/fastjson"
)

// Adapter sends a session's frames to wherever its user is. Calls for one session come one at a time and in order,
// and may block. The frame is shared with other adapters and must not be changed.
type Adapter interface {
	Send(ctx context.Context, frame *Frame) error
}

// AdapterFunc makes an Adapter of a function.
type AdapterFunc func(ctx context.Context, frame *Frame) error

// Send calls f.
func (f AdapterFunc) Send(ctx context.Context, frame *Frame) error { return f(ctx, frame) }

// FrameType says which fields of a Frame are set.
type FrameType string

// The types of frame. Only user and message frames are stored.
const (
	FrameUser     FrameType = "user"
	FrameMessage  FrameType = "message"
	FrameDelta    FrameType = "delta"
	FrameAbort    FrameType = "abort"
	FrameAccepted FrameType = "accepted"
	FrameError    FrameType = "error"
)

// Frame is one unit of a stream. An entry of the journal or of the handoff feed has no Type: read its JSON.
type Frame struct {
	SessionID string    `json:"-"`
	Type      FrameType `json:"type"`
	Seq       int64     `json:"seq,omitempty"`
	Epoch     string    `json:"epoch,omitempty"`

	Event   *blackboard.Event `json:"event,omitempty"`
	Message *Message          `json:"message,omitempty"`

	MessageID string `json:"message_id,omitempty"`
	Kind      Kind   `json:"kind,omitempty"`
	Text      string `json:"text,omitempty"`

	// WindowID and Generation are set on accepted frames, on deltas, and on user frames that came in a window.
	WindowID   string `json:"window_id,omitempty"`
	Generation int64  `json:"generation,omitempty"`

	Error *blackboard.Error `json:"error,omitempty"`

	// Encoded is the frame's JSON where that is already known, so that it is encoded once for all listeners.
	Encoded []byte `json:"-"`
}

// JSON returns the frame's wire form, on one line.
func (f *Frame) JSON() []byte {
	if f.Encoded != nil {
		return f.Encoded
	}
	encoded, _ := fastjson.Marshal(f) // Its raw parts were validated on their way in.
	return encoded
}
