package chat

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/taskagent/task-agent/blackboard"
)

// writeTimeout is how long a client that has stopped reading keeps its stream.
const writeTimeout = 15 * time.Second

// An idle socket keeps these buffers, in place of net/http's two of 4 KiB. Longer messages bypass them.
const (
	socketReadBuffer  = 128
	socketWriteBuffer = 1024
)

// WebSocket is an Adapter that sends each frame as one text message. It starts no goroutine, and outlives the
// handler that accepted it. Only Receive is unsafe for concurrent use.
type WebSocket struct {
	conn *websocket.Conn
	raw  net.Conn
}

// AcceptWebSocket upgrades a request whose Origin the caller has checked. For a request that is no valid handshake
// it writes nothing and returns a *blackboard.Error.
func AcceptWebSocket(w http.ResponseWriter, r *http.Request) (*WebSocket, error) {
	upgrade := &upgrader{ResponseWriter: w}
	conn, err := websocket.Accept(upgrade, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		w.Header().Del("Content-Type")
		return nil, blackboard.Refuse(blackboard.CodeInvalid, "%v", err)
	}
	return &WebSocket{conn: conn, raw: upgrade.conn}, nil
}

// Send writes the frame. It is bounded by a deadline on the connection, which unlike a context costs no allocation.
func (s *WebSocket) Send(_ context.Context, frame *Frame) error {
	return s.conn.Write(context.Background(), websocket.MessageText, frame.JSON())
}

// Receive waits for the client's next message. One longer than limit gives a *blackboard.Error and leaves the socket
// open, unless it is over eight times as long. Any other error means that the socket is gone.
func (s *WebSocket) Receive(limit int64) ([]byte, error) {
	s.conn.SetReadLimit(8 * limit)
	_, reader, err := s.conn.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	message, err := io.ReadAll(io.LimitReader(reader, limit+1))
	if err != nil || int64(len(message)) <= limit {
		return message, err
	}
	if _, err := io.Copy(io.Discard, reader); err != nil {
		return nil, err
	}
	return nil, blackboard.Refuse(blackboard.CodeTooLarge, "frame: longer than %d bytes", limit)
}

// Ping waits for the client's pong, which only a concurrent Receive can read.
func (s *WebSocket) Ping(ctx context.Context) error { return s.conn.Ping(ctx) }

// Close says why the socket ends, and waits a few seconds at most for the client to agree.
func (s *WebSocket) Close(code websocket.StatusCode, reason string) {
	_ = s.conn.Close(code, reason) // The connection is closed whatever the client does.
}

// Drop cuts the connection, which ends every call in progress.
func (s *WebSocket) Drop() {
	_ = s.raw.Close()
	_ = s.conn.CloseNow()
}

// upgrader hands the library small buffers, and swallows its plain-text refusals.
type upgrader struct {
	http.ResponseWriter
	conn net.Conn
}

func (u *upgrader) WriteHeader(status int) {
	if status == http.StatusSwitchingProtocols {
		u.ResponseWriter.WriteHeader(status)
	}
}

func (u *upgrader) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (u *upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	u.conn = conn
	reader := buffers.Reader
	if reader.Buffered() == 0 {
		reader = bufio.NewReaderSize(conn, socketReadBuffer)
	}
	return conn, bufio.NewReadWriter(reader, bufio.NewWriterSize(deadlineWriter{conn}, socketWriteBuffer)), nil
}

type deadlineWriter struct{ conn net.Conn }

func (w deadlineWriter) Write(p []byte) (int, error) {
	if err := w.conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return w.conn.Write(p)
}
