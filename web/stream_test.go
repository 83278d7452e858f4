package web

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/taskagent/task-agent/brain"
)

// dictated is a deep brain that writes what the test sends it, until the channel is closed.
type dictated chan string

func (d dictated) Stream(ctx context.Context, _ *brain.Request) iter.Seq2[brain.Piece, error] {
	return func(yield func(brain.Piece, error) bool) {
		for {
			select {
			case text, more := <-d:
				if !more || !yield(brain.Piece{Text: text}, nil) {
					return
				}
			case <-ctx.Done():
				yield(brain.Piece{}, ctx.Err())
				return
			}
		}
	}
}

func TestDeltasReachALateTabAndClosingATabCancelsNothing(t *testing.T) {
	eachTransport(t, func(t *testing.T, open func(node, string) feed) {
		deep := make(dictated, 2)
		n := start(t, func(s *setup) { s.service.Deep = deep })
		first := open(n, "")
		n.want(202, "POST", demo+"/windows", window(said("plan")))
		deep <- `<stage_task>{"goal":"Clear the desk"}</stage_task><final_summary>First the desk,`
		first.until("kind", "final")
		first.close()

		second := open(n, "")
		text := second.until("kind", "final").Get("text").Str
		deep <- " then rest.</final_summary>"
		close(deep)
		frame := second.until("[kind,message.kind].0", "final")
		for ; frame.Get("type").Str == "delta"; frame = second.until("[kind,message.kind].0", "final") {
			text += frame.Get("text").Str
		}
		if whole := frame.Get("message.text").Str; whole != "First the desk, then rest." || !strings.HasPrefix(whole, text) {
			t.Errorf("the deltas %q led to %s", text, frame.Raw)
		}
	})
}

func TestReconnectingAtRandomLosesNothing(t *testing.T) {
	n := start(t, func(s *setup) { s.service.Limits.WindowsPerSecond = 1e6 })
	random := rand.New(rand.NewPCG(1, 2))
	var seen int64
	for round := range 30 {
		open := []func() feed{
			func() feed { return n.ws(fmt.Sprintf("%s/ws?after=%d", demo, seen)) },
			func() feed { return n.sse(fmt.Sprintf("%s/chat?after=%d", demo, seen)) },
			func() feed { return n.with("Last-Event-ID", fmt.Sprint(seen)).sse(demo + "/chat?after=9999") },
		}[round%3]
		stream := open()
		n.want(202, "POST", demo+"/windows", window(said("a"), said("b"), said("c")))
		for range 1 + random.IntN(3) {
			seen++
			if got := stream.until("type", "user", "message", "error"); got.Get("seq").Int() != seen {
				t.Fatalf("round %d: got %s, want seq %d", round, got.Raw, seen)
			}
		}
		stream.close()
	}
}

func TestALostCursorIsAFrame(t *testing.T) {
	eachTransport(t, func(t *testing.T, open func(node, string) feed) {
		n := start(t)
		lost := func(stream feed) {
			t.Helper()
			stream.until("error.code", "cursor_lost")
			stream.ends(closeCursorLost)
		}
		lost(open(n, "after=5"))

		erased := open(n, "")
		n.want(202, "POST", demo+"/windows", window(said("hi")))
		epoch := erased.until("type", "message").Get("epoch").Str
		open(n, "after=1&epoch="+epoch).until("seq", "2")
		n.want(200, "DELETE", demo, "")
		lost(erased)

		n.want(202, "POST", demo+"/windows", window(said("hi")))
		lost(open(n, "after=1&epoch="+epoch))
	})
}

func TestEverySocketFrameGetsOneReplyAndErrorsLeaveItOpen(t *testing.T) {
	n := start(t)
	socket := n.ws(demo + "/ws")
	for frame, words := range map[string]string{
		`{`:                         "invalid JSON",
		``:                          "type",
		`{"type":"dance"}`:          "type",
		`{"type":"say"}`:            "text",
		`{"type":"say","txt":"hi"}`: "txt: unknown field",
		`{"type":"say","text":"a","events":[{}]}`:                           "events",
		`{"type":"window"}`:                                                 "events",
		`{"type":"approve","task_id":"task-1"}`:                             "approved",
		`{"type":"answer","task_id":"task-1","text":"x"}`:                   "task",
		`{"type":"say","text":"` + strings.Repeat("x", maxBodyBytes) + `"}`: "frame: longer than",
	} {
		if got := socket.ask(frame).Get("error.message").Str; !strings.Contains(got, words) {
			t.Errorf("%.60s: got %q, want %q", frame, got, words)
		}
	}
	if got := socket.ask(`{"type":"say","text":"","window_id":"w0"}`); got.Get("[type,window_id]").Raw != `["error","w0"]` ||
		!strings.HasPrefix(got.Get("error.message").Str, "text:") {
		t.Errorf("a refused say: %s", got.Raw)
	}
	accept := func(frame string) string {
		t.Helper()
		got := socket.ask(frame)
		if got.Get("type").Str != "accepted" {
			t.Fatalf("%s: %s", frame, got.Raw)
		}
		return got.Get("[window_id,generation]").Raw
	}
	const say = `{"type":"say","text":"plan","window_id":"w1"}`
	if got := accept(say) + accept(say); got != `["w1",1]["w1",1]` {
		t.Errorf("a repeated say: %s", got)
	}
	block := func(report string) string {
		claim := n.want(200, "POST", "/v1/handoffs/claim", claimBody)
		n.want(200, "POST", "/v1/leases/"+claim.Get("lease_id").Str+"/feedback", report)
		return claim.Get("handoff.task.task_id").Str
	}
	accept(fmt.Sprintf(`{"type":"answer","task_id":%q,"text":"Oak"}`, block(`{"outcome":"blocked","feedback_text":"Which?"}`)))
	accept(fmt.Sprintf(`{"type":"approve","task_id":%q,"approved":true}`, block(`{"outcome":"blocked","feedback_text":"May I?","approval":{"action":"sweep"}}`)))
	accept(`{"type":"window","events":[` + systemEvent + `]}`)
	accept(`{"type":"cancel"}`)
	if got := n.want(200, "GET", demo, "").Get("tasks.0.status").Str; got != "cancelled" {
		t.Errorf("after cancel the task is %s", got)
	}
	socket.close()
	n.client.CloseIdleConnections()
	n.eventually("every connection released", func() bool { return n.server.admission.open.Load() == 0 })
}

// smallBuffers keeps the kernel from taking megabytes off the server's hands for a client that does not read.
func smallBuffers(server *Server) {
	admit := server.http.ConnContext
	server.http.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		_ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10)
		return admit(ctx, conn)
	}
}

func TestAReaderThatStallsIsDroppedAndLosesNothing(t *testing.T) {
	eachTransport(t, func(t *testing.T, open func(node, string) feed) {
		n := start(t, func(s *setup) { s.service.Limits.WindowsPerSecond, s.tune = 1e6, smallBuffers })
		stalled := open(n, "")
		const windows, events = 12, 256
		long := slices.Repeat([]string{said(strings.Repeat("x", 600))}, events)
		for range windows {
			n.want(202, "POST", demo+"/windows", window(long...))
			n.want(200, "POST", demo+"/cancel", "")
		}
		drops := 0
		for seen := int64(0); seen < windows*events; {
			frame, err := stalled.next()
			if err != nil {
				drops++
				stalled = open(n, fmt.Sprint("after=", seen))
			} else if seq := frame.Get("seq"); seq.Exists() {
				if seen++; seq.Int() != seen {
					t.Fatalf("got seq %d, want %d", seq.Int(), seen)
				}
			}
		}
		if drops != 1 {
			t.Errorf("the reader was dropped %d times", drops)
		}
	})
}

func TestIdleStreamsAreKeptAlivePastTheReadTimeout(t *testing.T) {
	n := start(t, func(s *setup) {
		s.tune = func(server *Server) { server.keepAlive, server.http.ReadTimeout = 100*time.Millisecond, 2*time.Second }
	})
	const beats = 25
	pings := make(chan struct{}, 1000)
	conn, _, err := websocket.Dial(n.ctx, "ws://"+n.addr+demo+"/ws", &websocket.DialOptions{
		OnPingReceived: func(context.Context, []byte) bool { pings <- struct{}{}; return true },
	})
	if err != nil {
		t.Fatal(err)
	}
	closed := conn.CloseRead(n.ctx)
	lines := bufio.NewScanner(n.want(200, "GET", demo+"/chat", "").stream)
	for range 2 * beats {
		if !lines.Scan() || (lines.Text() != "" && lines.Text() != ": keep-alive") {
			t.Fatalf("got %q, %v", lines.Text(), lines.Err())
		}
	}
	for range beats {
		select {
		case <-pings:
		case <-closed.Done():
			t.Fatal("the socket was closed")
		}
	}
}
