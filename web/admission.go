package web

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// spareConnections is how many connections past the limit are kept long enough to be told so.
const spareConnections = 256

type overLimitKey struct{}

// admission counts connections. One that arrives past the limit is refused; those within it are never affected.
type admission struct {
	limit int64
	open  atomic.Int64
	// sockets and streams count those of the open connections that are WebSockets and event streams.
	sockets, streams atomic.Int64
	// unused holds the connections that have not sent a request yet.
	unused sync.Map
}

func (a *admission) admit(ctx context.Context, conn net.Conn) context.Context {
	open := a.open.Add(1)
	if open <= a.limit {
		return ctx
	}
	if open-a.limit > spareConnections {
		_ = conn.Close()
	}
	return context.WithValue(ctx, overLimitKey{}, true)
}

// Connections counts the open connections by kind: "websocket", "sse", and other "http".
func (s *Server) Connections() map[string]int64 {
	sockets, streams := s.admission.sockets.Load(), s.admission.streams.Load()
	return map[string]int64{"websocket": sockets, "sse": streams, "http": max(s.admission.open.Load()-sockets-streams, 0)}
}

func overLimit(r *http.Request) bool { return r.Context().Value(overLimitKey{}) != nil }

// track follows a connection until it closes or becomes a WebSocket, which then counts itself.
func (a *admission) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		a.unused.Store(conn, nil)
		return
	}
	a.unused.Delete(conn)
	if state == http.StateClosed || state == http.StateHijacked {
		a.open.Add(-1)
	}
}

// closeUnused spares a shutdown the five seconds that net/http waits for connections that browsers open in advance.
func (a *admission) closeUnused() {
	for conn := range a.unused.Range {
		_ = conn.(net.Conn).Close()
	}
}
