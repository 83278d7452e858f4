package chat_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskagent/task-agent/chat"
)

const handshake = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
	"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"

var transports = []string{"WebSocket", "SSE"}

func delta() *chat.Frame {
	frame := &chat.Frame{Type: chat.FrameDelta, MessageID: "message-0123456789abcdef0123456789abcdef", Kind: chat.Final, Text: " word"}
	frame.Encoded = frame.JSON()
	return frame
}

// countedConn counts the writes that reach the connection.
type countedConn struct {
	net.Conn
	writes atomic.Int64
}

func (c *countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// oneConn is a listener with one connection to give.
type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, io.EOF
	}
	return conn, nil
}
func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.TCPAddr{} }

// connect serves one client over the transport, and returns the server's adapter once the client has the headers.
func connect(t testing.TB, transport string, server, client net.Conn) chat.Adapter {
	adapters := make(chan chat.Adapter, 1)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	_ = http.Serve(&oneConn{server}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if transport == "WebSocket" {
			socket, err := chat.AcceptWebSocket(w, r)
			if err != nil {
				t.Error(err)
			}
			t.Cleanup(socket.Drop)
			adapters <- socket
			return
		}
		events := chat.NewSSE(w)
		defer events.Close()
		if err := events.KeepAlive(); err != nil {
			t.Error(err)
		}
		adapters <- events
		<-r.Context().Done()
	}))
	if _, err := io.WriteString(client, handshake); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Read(make([]byte, 4096)); err != nil {
		t.Fatal(err)
	}
	return <-adapters
}

// overTCP returns an adapter whose client reads all that it is sent, and the server's end of the connection.
func overTCP(t testing.TB, transport string) (chat.Adapter, *countedConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	server := &countedConn{Conn: accepted}
	adapter := connect(t, transport, server, client)
	go func() { _, _ = bufio.NewReader(client).WriteTo(io.Discard) }()
	return adapter, server
}

func TestADeltaCostsOneWriteAndNoAllocation(t *testing.T) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			adapter, conn := overTCP(t, transport)
			frame, ctx, before := delta(), t.Context(), conn.writes.Load()
			const runs = 200
			allocations := testing.AllocsPerRun(runs-1, func() {
				if err := adapter.Send(ctx, frame); err != nil {
					t.Fatal(err)
				}
			})
			if writes := conn.writes.Load() - before; writes != runs || allocations > 0 {
				t.Errorf("%d deltas took %d writes, and %v allocations each", runs, writes, allocations)
			}
		})
	}
}

func TestAClientThatStopsReadingFailsTheSend(t *testing.T) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, client := net.Pipe()
				adapter := connect(t, transport, server, client)
				time.Sleep(time.Hour) // An old deadline must not count against a later write.
				start := time.Now()
				if err := adapter.Send(t.Context(), delta()); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != 15*time.Second {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
			})
		})
	}
}

func TestSSEWireForm(t *testing.T) {
	recorder := httptest.NewRecorder()
	events := chat.NewSSE(recorder)
	err := errors.Join(
		events.Send(t.Context(), &chat.Frame{Type: chat.FrameMessage, Seq: 7}),
		events.KeepAlive(),
		events.Send(t.Context(), &chat.Frame{Type: chat.FrameDelta, Text: "a\n\ndata: b\r"}),
	)
	events.Close()
	if err != nil || events.Send(t.Context(), delta()) == nil {
		t.Errorf("writes must pass before Close (%v) and fail after it", err)
	}
	want := "id: 7\ndata: {\"type\":\"message\",\"seq\":7}\n\n: keep-alive\n\n" + `data: {"type":"delta","text":"a\n\ndata: b\r"}` + "\n\n"
	if got := recorder.Body.String(); got != want {
		t.Errorf("got %q", got)
	}
}

// BenchmarkDelta sets each adapter beside a bare write of the same bytes to a loopback connection.
func BenchmarkDelta(b *testing.B) {
	frame := delta()
	for _, name := range append([]string{"bare"}, transports...) {
		b.Run(name, func(b *testing.B) {
			adapter, conn := overTCP(b, name)
			if name == "bare" {
				_ = conn.SetWriteDeadline(time.Time{})
				adapter = chat.AdapterFunc(func(_ context.Context, frame *chat.Frame) error {
					_, err := conn.Write(frame.JSON())
					return err
				})
			}
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				if err := adapter.Send(ctx, frame); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
