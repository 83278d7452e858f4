package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// silenceLimit is well past the service's keep-alive interval: a stream this quiet has died unnoticed.
const silenceLimit = 75 * time.Second

var errLoopLeft = errors.New("the caller left the loop")

// Chat yields the frames after the cursor and then live ones, until ctx ends. It reconnects by itself, and yields each
// stored frame once. A message that was streaming when a connection broke gets an abort frame, and may start again.
//
// Any error ends the sequence, except CodeCursorLost (the session was erased or has expired): a loop that goes on
// after that one gets the session from its start.
func (s *Session) Chat(ctx context.Context, from Cursor) iter.Seq2[*chat.Frame, error] {
	return func(yield func(*chat.Frame, error) bool) {
		stream := chatStream{session: s, cursor: from, yield: yield}
		for {
			err := stream.follow(ctx)
			if errors.Is(err, errLoopLeft) || ctx.Err() != nil || !stream.abortUnfinished() {
				return
			}
			switch {
			case HasCode(err, blackboard.CodeCursorLost):
				if !yield(nil, err) {
					return
				}
				stream.cursor = Cursor{}
			case passing(err):
				s.client.retrying(err)
			default:
				yield(nil, err)
				return
			}
			if !pause(ctx, retryDelay(err, stream.failures)) {
				return
			}
			stream.failures++
		}
	}
}

type chatStream struct {
	session    *Session
	cursor     Cursor
	yield      func(*chat.Frame, error) bool
	unfinished []string
	failures   int
}

// follow reads one connection to its end, and says why it ended.
func (s *chatStream) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(silenceLimit, cancel)
	defer silence.Stop()
	response, err := s.session.client.open(ctx, request{method: http.MethodGet, path: s.session.path + "/chat" + s.cursor.query(0)})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if kind := response.Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/event-stream") {
		return fmt.Errorf("the service's URL sent %q instead of a chat stream", kind)
	}
	lines := bufio.NewReader(response.Body)
	for {
		silence.Reset(silenceLimit)
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			err = errors.New("the service closed the chat stream")
		}
		if err != nil {
			return connectionError{err}
		}
		silence.Stop()
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			if err := s.deliver(data); err != nil {
				return err
			}
		}
	}
}

func (s *chatStream) deliver(data []byte) error {
	frame := new(chat.Frame)
	if err := json.Unmarshal(data, frame); err != nil {
		return fmt.Errorf("unreadable chat frame: %w", err)
	}
	switch {
	case frame.Error != nil:
		return frame.Error
	case frame.Message != nil:
		s.finish(frame.Message.MessageID)
	case frame.Type == chat.FrameAbort:
		s.finish(frame.MessageID)
	case frame.Type == chat.FrameDelta && !slices.Contains(s.unfinished, frame.MessageID):
		s.unfinished = append(s.unfinished, frame.MessageID)
	}
	s.failures = 0
	if frame.Seq > 0 {
		s.cursor = Cursor{After: frame.Seq, Epoch: cmp.Or(frame.Epoch, s.cursor.Epoch)}
	}
	if !s.yield(frame, nil) {
		return errLoopLeft
	}
	return nil
}

func (s *chatStream) finish(messageID string) {
	s.unfinished = slices.DeleteFunc(s.unfinished, func(id string) bool { return id == messageID })
}

// abortUnfinished is needed because the next connection streams each message from its first word.
func (s *chatStream) abortUnfinished() bool {
	for _, id := range s.unfinished {
		if !s.yield(&chat.Frame{Type: chat.FrameAbort, MessageID: id}, nil) {
			return false
		}
	}
	s.unfinished = nil
	return true
}
