package web

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
)

const (
	operatorKey = "operator-key-for-tests"
	workerKey   = "worker-key-for-tests"
	demo        = "/v1/sessions/demo"
	patience    = 90 * time.Second
)

// scripted plans one stage for a message that starts with "plan", and answers any other with "pong".
func scripted(_ context.Context, request *brain.Request) (string, error) {
	switch request.Purpose {
	case brain.Acknowledge:
		return "NONE", nil
	case brain.Think:
		if n := len(request.Window); n > 0 && strings.HasPrefix(request.Window[n-1].Text, "plan") {
			return `<intent>{"relation":"new","summary":"Tidy up","deep":true}</intent>`, nil
		}
		return `<intent>{"relation":"noop","summary":"Chat","deep":false}</intent><reply>pong</reply>`, nil
	case brain.Deep:
		return `<stage_task>{"key":"desk","goal":"Clear the desk"}</stage_task><final_summary>One step.</final_summary>`, nil
	default:
		return "Done.", nil
	}
}

// setup is what a test may change before its node starts.
type setup struct {
	web     Options
	service session.Options
	tune    func(*Server)
}

func keyed(s *setup) { s.web.APIKey, s.web.WorkerKey = operatorKey, workerKey }

// node is a running server, and a client of it that holds one credential.
type node struct {
	t      testing.TB
	ctx    context.Context
	server *Server
	addr   string
	client *http.Client
	logs   *logBuffer
	header http.Header
}

type logBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.Lock()
	defer l.Unlock()
	return l.text.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t testing.TB, changes ...func(*setup)) node {
	t.Helper()
	logs := &logBuffer{}
	logger := slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
	page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "page "+r.URL.Path) })
	s := setup{
		web:     Options{Version: "test", Logger: logger, Metrics: page, Console: page},
		service: session.Options{Fast: brain.Func(scripted), Deep: brain.Func(scripted), Logger: logger},
		tune:    func(*Server) {},
	}
	for _, change := range changes {
		change(&s)
	}
	service := must(session.New(s.service))
	server := must(New(service, s.web))
	s.tune(server)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	ctx, release := context.WithTimeout(t.Context(), patience)
	t.Cleanup(func() {
		release()
		ctx, release := context.WithTimeout(context.Background(), patience)
		defer release()
		for _, err := range []error{server.Shutdown(ctx), <-served, service.Close(ctx)} {
			if err != nil {
				t.Errorf("stopping: %v", err)
			}
		}
	})
	n := node{t: t, ctx: ctx, server: server, addr: listener.Addr().String(), client: &http.Client{Transport: &http.Transport{}}, logs: logs, header: http.Header{}}
	return n.as(s.web.APIKey)
}

func (n node) with(name, value string) node {
	n.header = n.header.Clone()
	n.header.Set(name, value)
	if value == "" {
		n.header.Del(name)
	}
	return n
}

func (n node) as(credential string) node {
	if credential != "" {
		credential = "Bearer " + credential
	}
	return n.with("Authorization", credential)
}

func (n node) token(id string) string {
	n.t.Helper()
	return n.want(200, "POST", "/v1/sessions/"+id+"/tokens", "").Get("token").Str
}

// reply is a response whose body, unless it is a stream, has been read.
type reply struct {
	gjson.Result
	status int
	header http.Header
	text   string
	stream io.ReadCloser
}

func (n node) do(method, path, body string) reply {
	n.t.Helper()
	request := must(http.NewRequestWithContext(n.ctx, method, "http://"+n.addr+path, strings.NewReader(body)))
	request.Header, request.Host = n.header, n.header.Get("Host")
	response, err := n.client.Do(request)
	if err != nil {
		n.t.Fatal(err)
	}
	return n.read(response)
}

func (n node) read(response *http.Response) reply {
	r := reply{status: response.StatusCode, header: response.Header, stream: response.Body}
	if response.Header.Get("Content-Type") != mediaEvents {
		r.text = string(must(io.ReadAll(response.Body)))
		r.Result = gjson.Parse(r.text)
		_ = response.Body.Close()
	}
	return r
}

func (n node) want(status int, method, path, body string) reply {
	n.t.Helper()
	r := n.do(method, path, body)
	if r.status != status {
		n.t.Fatalf("%s %s: got %d %s, want %d", method, path, r.status, r.text, status)
	}
	return r
}

// refused checks a refusal's status, shape and wording.
func (r reply) refused(t testing.TB, status int, words string) {
	t.Helper()
	code := blackboard.Code(r.Get("error.code").Str)
	if r.status != status || statusOf[code] != status || r.header.Get("Content-Type") != mediaJSON || !strings.Contains(r.Get("error.message").Str, words) {
		t.Errorf("got %d %.300s, want %d with %q", r.status, r.text, status, words)
	}
}

// raw sends bytes as they are, on a connection of their own.
func (n node) raw(text string) net.Conn {
	conn := must(net.Dial("tcp", n.addr))
	n.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	must(io.WriteString(conn, text))
	return conn
}

func (n node) replyOn(conn net.Conn) reply {
	return n.read(must(http.ReadResponse(bufio.NewReader(conn), nil)))
}

func said(text string) string { return string(must(json.Marshal(blackboard.Say(text)))) }

func window(events ...string) string { return `{"events":[` + strings.Join(events, ",") + `]}` }

// feed is a client's end of a stream, over either transport.
type feed struct {
	t     testing.TB
	next  func() (gjson.Result, error)
	close func()
	send  func(string)
}

func (n node) sse(path string) feed {
	n.t.Helper()
	body := n.want(200, "GET", path, "").stream
	lines := bufio.NewReader(body)
	return feed{t: n.t, close: func() { _ = body.Close() }, next: func() (gjson.Result, error) {
		var id string
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				return gjson.Result{}, err
			}
			switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); name {
			case "id":
				id = value
			case "data":
				if frame := gjson.Parse(value); gjson.Valid(value) && frame.Get("seq").Raw == id {
					return frame, nil
				}
				return gjson.Result{}, fmt.Errorf("event with id %q holds %s", id, value)
			}
		}
	}}
}

func (n node) ws(path string) feed {
	n.t.Helper()
	conn, _, err := websocket.Dial(n.ctx, "ws://"+n.addr+path, &websocket.DialOptions{HTTPHeader: n.header, HTTPClient: n.client})
	if err != nil {
		n.t.Fatal(err)
	}
	conn.SetReadLimit(-1)
	drop := func() { _ = conn.CloseNow() }
	n.t.Cleanup(drop)
	return feed{
		t: n.t, close: drop,
		next: func() (gjson.Result, error) {
			_, message, err := conn.Read(n.ctx)
			return gjson.ParseBytes(message), err
		},
		send: func(frame string) {
			if err := conn.Write(n.ctx, websocket.MessageText, []byte(frame)); err != nil {
				n.t.Fatal(err)
			}
		},
	}
}

// eachTransport runs a test with a function that opens the demo session's frames with a query.
func eachTransport(t *testing.T, test func(t *testing.T, open func(n node, query string) feed)) {
	t.Run("ws", func(t *testing.T) { test(t, func(n node, query string) feed { return n.ws(demo + "/ws?" + query) }) })
	t.Run("sse", func(t *testing.T) { test(t, func(n node, query string) feed { return n.sse(demo + "/chat?" + query) }) })
}

// until returns the next frame that has one of the values at the path.
func (f feed) until(path string, values ...string) gjson.Result {
	f.t.Helper()
	for {
		frame, err := f.next()
		if err != nil {
			f.t.Fatalf("waiting for %s = %v: %v", path, values, err)
		}
		for _, value := range values {
			if frame.Get(path).String() == value {
				return frame
			}
		}
	}
}

// ask sends a frame and returns its reply.
func (f feed) ask(frame string) gjson.Result {
	f.t.Helper()
	f.send(frame)
	return f.until("type", "accepted", "error")
}

// ends checks that the server ends the stream: a WebSocket with the code, an event stream cleanly.
func (f feed) ends(code websocket.StatusCode) {
	f.t.Helper()
	var err error
	for err == nil {
		_, err = f.next()
	}
	if (f.send == nil && !errors.Is(err, io.EOF)) || (f.send != nil && websocket.CloseStatus(err) != code) {
		f.t.Errorf("the stream ended with %v, want %d", err, code)
	}
}

// eventually polls for a state that no event announces.
func (n node) eventually(what string, holds func() bool) {
	n.t.Helper()
	for !holds() {
		select {
		case <-n.ctx.Done():
			n.t.Fatalf("never saw %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}
