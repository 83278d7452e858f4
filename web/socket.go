package web

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
)

// Close codes after which reconnecting as before is of no use: 4000 and the HTTP status.
const (
	closeTokenExpired websocket.StatusCode = 4401
	closeCursorLost   websocket.StatusCode = 4410
)

const pongTimeout = 30 * time.Second

// socket is one WebSocket client. While idle it costs one goroutine, blocked in read, and a timer or two.
type socket struct {
	server  *Server
	conn    *chat.WebSocket
	session *session.Session
	caller  caller

	ending      sync.Once
	unsubscribe func()
	stopExpiry  func() bool
	pinger      *time.Timer
}

// openSocket returns as soon as the socket is subscribed, which frees the request's goroutine and buffers.
func (s *Server) openSocket(c *call) error {
	cursor, err := c.streamCursor()
	if err != nil {
		return err
	}
	conn, err := chat.AcceptWebSocket(c.Response(), c.Request())
	if err != nil {
		return err
	}
	k := &socket{server: s, conn: conn, session: c.session, caller: c.caller, unsubscribe: func() {}}
	if !s.sockets.add(k) {
		k.end(session.ErrClosed)
		return nil
	}
	s.admission.open.Add(1)
	s.admission.sockets.Add(1)

	ctx, release := context.WithTimeout(context.Background(), transferTimeout)
	defer release()
	if stop, err := c.session.Subscribe(ctx, blackboard.Frames, cursor, conn, k.ended); err != nil {
		k.ended(err)
	} else {
		k.unsubscribe = stop
	}
	k.stopExpiry = k.caller.onExpiry(func() { k.end(errTokenExpired) })
	// The timer is armed only once it is stored, since ping rearms it.
	k.pinger = time.AfterFunc(time.Duration(1<<62), k.ping)
	k.pinger.Reset(s.keepAlive)
	go k.read()
	return nil
}

// read serves one frame and leaves the next to a new goroutine, so that an idle socket never keeps a grown stack.
func (k *socket) read() {
	message, err := k.conn.Receive(maxBodyBytes)
	if k.serve(message, err) {
		go k.read()
	} else {
		k.release()
	}
}

// serve replies to what read received, and reports whether the socket is still open.
func (k *socket) serve(message []byte, err error) bool {
	var reply *chat.Frame
	if err == nil {
		reply = k.reply(message)
	} else if refusal, ok := errors.AsType[*blackboard.Error](err); ok {
		reply = errorFrame(refusal)
	} else {
		return false
	}
	return k.conn.Send(context.Background(), reply) == nil
}

func (k *socket) ping() {
	ctx, release := context.WithTimeout(context.Background(), pongTimeout)
	defer release()
	if k.conn.Ping(ctx) != nil {
		k.ending.Do(k.conn.Drop)
		return
	}
	k.pinger.Reset(k.server.keepAlive)
}

// ended hears from the subscription, which must not wait for a closing handshake.
func (k *socket) ended(cause error) {
	if cause != nil {
		go k.end(cause)
	}
}

// end closes the socket, telling the client why and whether to come back.
func (k *socket) end(cause error) {
	k.ending.Do(func() {
		refusal, refused := errors.AsType[*blackboard.Error](cause)
		switch {
		case errors.Is(cause, session.ErrClosed):
			k.conn.Close(websocket.StatusServiceRestart, "restarting; reconnect")
		case refused:
			_ = k.conn.Send(context.Background(), errorFrame(refusal)) // The close code says it again.
			k.conn.Close(closeCode(refusal.Code), string(refusal.Code))
		default:
			k.conn.Close(websocket.StatusTryAgainLater, "fell behind; reconnect")
		}
	})
}

func closeCode(code blackboard.Code) websocket.StatusCode {
	switch code {
	case blackboard.CodeUnauthorized:
		return closeTokenExpired
	case blackboard.CodeCursorLost:
		return closeCursorLost
	default:
		return websocket.StatusTryAgainLater
	}
}

// release frees all that the socket holds. The session's work goes on.
func (k *socket) release() {
	k.ending.Do(k.conn.Drop) // Or waits for a closing handshake to finish.
	k.unsubscribe()
	k.stopExpiry()
	k.pinger.Stop()
	k.server.admission.sockets.Add(-1)
	k.server.admission.open.Add(-1)
	k.server.sockets.remove(k)
}

// socketSet holds the open sockets, which net/http forgets once they are upgraded.
type socketSet struct {
	mu      sync.Mutex
	open    map[*socket]struct{}
	closing bool
	live    sync.WaitGroup
}

// add reports false if the set is closing.
func (s *socketSet) add(k *socket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return false
	}
	if s.open == nil {
		s.open = map[*socket]struct{}{}
	}
	s.open[k] = struct{}{}
	s.live.Add(1)
	return true
}

func (s *socketSet) remove(k *socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, k)
	s.live.Done()
}

// closeAll asks every client to reconnect, and returns a channel that is closed when all have gone.
func (s *socketSet) closeAll() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
	for k := range s.open {
		go k.end(session.ErrClosed)
	}
	closed := make(chan struct{})
	go func() {
		s.live.Wait()
		close(closed)
	}()
	return closed
}

func (s *socketSet) dropAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for k := range s.open {
		go k.conn.Drop()
	}
}
