package exchange

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// The ids of the events and windows that this package makes are a message's key, then perhaps a dot and a seq: on an
// event, where the message was said again; on a window, where its response began, for a client that resumes it.
const keyPrefix = "ui-"

// key covers the text, because a client that edits a message keeps its id.
func (s Said) key() string {
	sum := sha256.Sum256([]byte(strconv.Quote(s.ID) + s.Text))
	return fmt.Sprintf("%s%x", keyPrefix, sum[:12])
}

func withSeq(id string, seq int64) string { return id + "." + strconv.FormatInt(seq, 10) }

func ours(user *chat.Frame) bool { return strings.HasPrefix(user.WindowID, keyPrefix) }

// keyOf returns the key of a user frame's message. One that came another way is known by its event's id.
func keyOf(user *chat.Frame) string {
	if ours(user) {
		key, _, _ := strings.Cut(user.Event.ID, ".")
		return key
	}
	var utterance blackboard.Utterance
	_ = json.Unmarshal(user.Event.Payload, &utterance) // It was checked on its way in.
	return Said{ID: user.Event.ID, Text: utterance.Text}.key()
}

// beginning returns the seq after which the response to a user frame began.
func beginning(user *chat.Frame) int64 {
	seq, err := strconv.ParseInt(user.WindowID[strings.LastIndex(user.WindowID, ".")+1:], 10, 64)
	if err != nil || !ours(user) {
		return user.Seq - 1
	}
	return min(max(seq, user.Seq-reach, 0), user.Seq-1)
}

// place is where a history stands in its session.
type place struct {
	// heard is the newest frame of a message in the history, if there is one, and since holds all frames after it.
	heard *chat.Frame
	since []*chat.Frame
	// fresh holds the messages that the session lacks.
	fresh []Said
	// after is the last frame that the client has, if known is true.
	after int64
	known bool
	// dropped holds the later windows that the history lacks: the user went back, to edit or to regenerate.
	dropped map[string]bool
}

func (s stored) locate(ctx context.Context, request Request) (place, error) {
	positions := make(map[string]int, len(request.Said))
	for i, said := range request.Said {
		positions[said.key()] = i
	}
	// In a history that the session does not know, only the end is a request: the rest was dealt with elsewhere.
	p := place{fresh: request.Said[len(request.Said)-request.Trailing:], after: s.board.LastSeq, dropped: map[string]bool{}}
	err := s.backward(ctx, reach, func(frame *chat.Frame) bool {
		if frame.Event != nil {
			if i, found := positions[keyOf(frame)]; found {
				p.heard, p.fresh = frame, request.Said[i+1:]
				return false
			}
			if ours(frame) && !p.known {
				p.dropped[frame.WindowID] = true
			}
		}
		if m := frame.Message; m != nil && !p.known && request.Held[m.MessageID] == m.Text {
			p.after, p.known = frame.Seq, true
		}
		p.since = append(p.since, frame)
		// A lone message can only be a retry of the latest request, or new.
		return len(p.dropped) == 0 || len(request.Said) > 1 || len(request.Held) > 0 || len(p.since) < pageFrames
	})
	slices.Reverse(p.since)
	if p.heard != nil && !p.known {
		p.after, p.known = beginning(p.heard), true
	}
	return p, err
}

// window makes the fresh messages into a window. One that cannot be sent is refused while it is the last; after
// that it is left out, or it would block every later request of its client.
func (p place) window() (window blackboard.Window, err error) {
	for _, said := range p.fresh {
		if err = said.check(); err == nil {
			event := blackboard.Say(said.Text)
			event.ID = said.key()
			window.ID, window.Events = event.ID, append(window.Events, event)
		}
	}
	if p.known {
		window.ID = withSeq(window.ID, p.after)
	}
	return window, err
}

func (s Said) check() error {
	switch {
	case s.ID == "":
		return blackboard.Refuse(blackboard.CodeInvalid, "%s.id: is required", s.Field)
	case s.Attached:
		return blackboard.Refuse(blackboard.CodeInvalid, "%s: only text can be sent, and this message has more", s.Field)
	}
	return blackboard.CheckText(s.Field, s.Text, true)
}

// fault returns the model fault that the history's last message got, if nothing has been said or concluded since.
func (p place) fault() *chat.Frame {
	for _, frame := range slices.Backward(p.since) {
		switch m := frame.Message; {
		case m != nil && m.Payload.Reason == chat.ReasonModelFault && m.Generation == p.heard.Generation:
			return frame
		case m == nil || m.Payload.Outcome != "":
			return nil
		}
	}
	return nil
}
