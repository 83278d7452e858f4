package web

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func postHead(path string, length int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", path, length)
}

// begin returns a connection whose request's handler is waiting for its body.
func (n node) begin(path string, length int) net.Conn {
	n.t.Helper()
	conn := n.raw(postHead(path, length))
	if got := n.replyOn(conn); got.status != http.StatusContinue {
		n.t.Fatalf("got %d %s", got.status, got.text)
	}
	return conn
}

func TestShutdownEndsWaitsAndFinishesWrites(t *testing.T) {
	n := start(t)
	unused := n.raw("")
	socket, events := n.ws(demo+"/ws"), n.sse(demo+"/chat")
	claim := n.begin("/v1/handoffs/claim", len(claimBody))
	must(io.WriteString(claim, claimBody))
	body := window(said("hi"))
	write := n.begin(demo+"/windows", len(body))

	stopped := make(chan error, 1)
	go func() { stopped <- n.server.Shutdown(n.ctx) }()
	socket.ends(websocket.StatusServiceRestart)
	events.ends(0)
	if _, err := unused.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the unused connection: %v", err)
	}
	must(io.WriteString(write, body))
	if claimed, written := n.replyOn(claim).status, n.replyOn(write).status; claimed != 204 || written != 202 {
		t.Errorf("the claim got %d and the window %d", claimed, written)
	}
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func TestShutdownCutsWhatOutlastsItsContext(t *testing.T) {
	n := start(t)
	n.ws(demo + "/ws")
	stuck := n.begin(demo+"/windows", 10)
	ctx, release := context.WithCancel(n.ctx)
	release()
	if err := n.server.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, err := io.ReadAll(stuck); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the stuck request was left open")
	}
}

func TestConnectionsPastTheLimitAreRefusedUntilOneLeaves(t *testing.T) {
	n := start(t, func(s *setup) { s.web.MaxConnections = 2 })
	socket := n.ws(demo + "/ws")
	socket.ask(`{"type":"cancel"}`)
	n.want(200, "GET", demo, "")
	get := func(path string) reply {
		return n.replyOn(n.raw("GET " + path + " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"))
	}
	refused := get(demo)
	refused.refused(t, 503, "limit of 2 connections")
	if refused.header.Get("Retry-After") == "" || get("/healthz").status != 200 {
		t.Error("a full node must say when to return, and stay alive")
	}
	n.want(200, "GET", demo, "")
	socket.close()
	n.eventually("room for a connection", func() bool { return get(demo).status == 200 })
}

func TestSlowAndLongRequestsAreCut(t *testing.T) {
	n := start(t, func(s *setup) {
		s.tune = func(server *Server) {
			server.http.ReadHeaderTimeout, server.http.ReadTimeout = 2*time.Second, 2*time.Second
		}
	})
	slowHead, slowBody := n.raw("GET /healthz HTTP/1.1\r\nHo"), n.begin(demo+"/windows", 10)
	n.replyOn(n.raw(postHead(demo+"/windows", 1<<30))).refused(t, 413, "body")
	chunked := fmt.Sprintf("POST %s/windows HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n",
		demo, maxBodyBytes+1, strings.Repeat(" ", maxBodyBytes+1))
	n.replyOn(n.raw(chunked)).refused(t, 413, "body")
	n.replyOn(slowBody).refused(t, 408, "body")
	if _, err := io.ReadAll(slowHead); err != nil {
		t.Errorf("slow headers: %v", err)
	}
}

const (
	idleSockets     = 10_000
	socketTargetEnv = "WEB_TEST_SOCKET_TARGET"
)

// TestMain turns the binary into BenchmarkIdleSocket's clients, whose memory and descriptors must not be the server's.
func TestMain(m *testing.M) {
	addr := os.Getenv(socketTargetEnv)
	if addr == "" {
		os.Exit(m.Run())
	}
	for i := range idleSockets {
		conn, _, err := websocket.Dial(context.Background(), fmt.Sprintf("ws://%s/v1/sessions/idle-%d/ws", addr, i), nil)
		must(conn, err).CloseRead(context.Background())
	}
	fmt.Println("open")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// BenchmarkIdleSocket reports the heap and stack in use per subscribed socket, each on a session of its own,
// before and after the first pings.
func BenchmarkIdleSocket(b *testing.B) {
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse+stats.StackInuse) / 1024
	}
	for b.Loop() {
		n := start(b)
		before := inUse()
		clients := exec.CommandContext(n.ctx, os.Args[0])
		clients.Env, clients.Stderr = append(os.Environ(), socketTargetEnv+"="+n.addr), os.Stderr
		hold, opened := must(clients.StdinPipe()), must(clients.StdoutPipe())
		if err := clients.Start(); err != nil {
			b.Fatal(err)
		}
		must(bufio.NewReader(opened).ReadString('\n'))
		b.ReportMetric((inUse()-before)/idleSockets, "KiB/socket")
		time.Sleep(defaultKeepAlive + 5*time.Second)
		b.ReportMetric((inUse()-before)/idleSockets, "KiB/pinged-socket")
		if open := n.server.admission.open.Load(); open != idleSockets {
			b.Errorf("%d sockets are open", open)
		}
		if err := errors.Join(hold.Close(), clients.Wait()); err != nil {
			b.Fatal(err)
		}
	}
}
