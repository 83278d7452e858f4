package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
)

type object = map[string]any

// socket is a WebSocket to one session of the service, or to one channel of Centrifuge.
type socket struct {
	*websocket.Conn
	centrifuge bool
	message    bytes.Buffer
	// lastSeq is that of the last frame that ended a follow.
	lastSeq int64
}

func sessionPath(id string) string { return "/v1/sessions/" + id }

func (t *target) dial(ctx context.Context, session string) (*socket, error) {
	return t.dialAfter(ctx, session, 0)
}

func (t *target) dialAfter(ctx context.Context, session string, seq int64) (*socket, error) {
	conn, _, err := websocket.Dial(ctx, fmt.Sprint(t.url, sessionPath(session), "/ws?after=", seq), &websocket.DialOptions{HTTPClient: t.http})
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(blackboard.MaxWindowBytes)
	s := &socket{Conn: conn, centrifuge: t.name == centrifuge}
	if s.centrifuge {
		if err = wsjson.Write(ctx, conn, object{"id": 1, "connect": object{}}); err == nil {
			_, _, err = conn.Read(ctx)
		}
	}
	return s, err
}

func (s *socket) drop() { _ = s.CloseNow() }

func (s *socket) say(ctx context.Context, text string) error {
	frame := object{"type": "say", "text": text}
	if s.centrifuge {
		frame = object{"send": object{"data": frame}}
	}
	return wsjson.Write(ctx, s.Conn, frame)
}

// observer takes frames, which are valid only during the call, until it has had enough.
type observer func(frame []byte) (ended bool, err error)

func (s *socket) follow(ctx context.Context, observe observer) error {
	// One watcher costs the load generator less than a context on each read.
	defer context.AfterFunc(ctx, s.drop)()
	for {
		_, reader, err := s.Reader(context.Background())
		if s.message.Reset(); err == nil {
			_, err = s.message.ReadFrom(reader)
		}
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		// Centrifuge may put several pushes in a message, a line each.
		for frame := range bytes.Lines(s.message.Bytes()) {
			if s.centrifuge {
				frame = []byte(gjson.GetBytes(frame, "push.pub.data").Raw)
			}
			if ended, err := observe(frame); ended {
				s.lastSeq = gjson.GetBytes(frame, "seq").Int()
				return err
			}
		}
	}
}

// open sends a GET, or a POST if there is a body, and returns the body of a good response.
func (t *target) open(ctx context.Context, path string, body object) (io.ReadCloser, error) {
	method, encoded := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		encoded, _ = json.Marshal(body) // It holds only strings and numbers.
	}
	request, err := http.NewRequestWithContext(ctx, method, t.url+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := t.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		cause, _ := io.ReadAll(response.Body) // The status says enough.
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, cause)
	}
	return response.Body, nil
}

func (t *target) fetch(ctx context.Context, path string, body object) ([]byte, error) {
	reply, err := t.open(ctx, path, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return io.ReadAll(reply)
}

// followEvents gives an observer the data of each server-sent event.
func followEvents(stream io.Reader, observe observer) error {
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			if ended, err := observe(bytes.TrimSpace(data)); ended {
				return err
			}
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

func overWebSocket(ctx context.Context, on *target, t *turn) error {
	s, err := on.dial(ctx, t.session)
	if err != nil {
		return err
	}
	defer s.drop()
	time.Sleep(t.typing)
	return s.take(ctx, t)
}

// take plays a turn on an open socket.
func (s *socket) take(ctx context.Context, t *turn) error {
	t.reach(sent)
	if err := s.say(ctx, t.text); err != nil {
		return err
	}
	return s.follow(ctx, t.observe)
}

// undelivered asks a peer that only reads the model for the turn's summary.
func undelivered(ctx context.Context, on *target, t *turn) error {
	summary, err := on.fetch(ctx, "/turn", object{"text": t.text})
	return cmp.Or(err, t.check(string(summary)))
}
