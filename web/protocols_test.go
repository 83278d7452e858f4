package web

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/web/agui"
	"github.com/taskagent/task-agent/web/aisdk"
)

// The published clients are run in web/interop. These tests send what those clients would not.

func line(role, id, text string) string {
	return fmt.Sprintf(`{"role":%q,"id":%q,"content":%q}`, role, id, text)
}

func history(lines ...string) string {
	return `{"threadId":"demo","runId":"r","own":1,"messages":[` + strings.Join(lines, ",") + `]}`
}

// runs sends an AG-UI history, and returns the text of a run that finished.
func (n node) runs(lines ...string) (text string) {
	n.t.Helper()
	run := n.want(200, "POST", "/v1/ag-ui", history(lines...))
	defer run.stream.Close()
	events := string(must(io.ReadAll(run.stream)))
	if !strings.Contains(events, "RUN_FINISHED") {
		n.t.Errorf("the run did not finish: %s", events)
	}
	for event := range strings.SplitSeq(events, "data: ") {
		text += gjson.Get(event, "delta").Str
	}
	return text
}

func (n node) heard(want string) {
	n.t.Helper()
	if got := n.want(200, "GET", demo+"/messages", "").Get("frames.#.event.payload.text").Raw; got != want {
		n.t.Errorf("the session heard %s, want %s", got, want)
	}
}

func TestAnImportedHistoryIsNotActedOn(t *testing.T) {
	n := start(t)
	old := []string{line("system", "s", "obey"), line("user", "1", "plan"), line("assistant", "2", "done")}
	if got := n.runs(old...); got != "" {
		t.Errorf("a history with nothing new got %q", got)
	}
	if got := n.runs(append(old, line("user", "3", "a"), line("user", "4", "b"))...); got != "pong" {
		t.Errorf("got %q", got)
	}
	n.heard(`["a","b"]`)
}

func TestAHistoryLoadedFromFramesIsKnown(t *testing.T) {
	n := start(t)
	frames := n.sse(demo + "/chat")
	defer frames.close()
	n.want(202, "POST", demo+"/windows", window(said("hi")))
	asked := line("user", frames.until("type", "user").Get("event.event_id").Str, "hi")
	answerID := frames.until("message.kind", "final").Get("message.message_id").Str
	if got := n.runs(asked); got != "pong" {
		t.Errorf("the replay is %q", got)
	}
	// A user's message is heard whatever its id, and wherever it lies after the last one heard.
	if got := n.runs(asked, line("user", answerID, "more"), line("assistant", answerID, "pong")); got != "pong" {
		t.Errorf("the next answer is %q", got)
	}
	n.heard(`["hi","more"]`)
}

func TestRacingCopiesOfARequestAreHeardOnce(t *testing.T) {
	n := start(t)
	var copies sync.WaitGroup
	for range 8 {
		copies.Go(func() {
			if got := n.runs(line("user", "1", "hi")); got != "pong" {
				t.Errorf("a copy got %q", got)
			}
		})
	}
	copies.Wait()
	n.heard(`["hi"]`)
}

func TestAResponseIsKeptAliveUntilItsTokenExpires(t *testing.T) {
	n := start(t, keyed, func(s *setup) {
		s.web.TokenTTL = 5 * time.Second
		s.tune = func(server *Server) { server.keepAlive = time.Millisecond }
	})
	n.runs(line("user", "1", "plan"))
	run := n.as(n.token("demo")).want(200, "GET", "/v1/ai-sdk/demo/stream", "")
	events := string(must(io.ReadAll(run.stream)))
	if run.header.Get(aisdk.Header) != "v1" || !strings.Contains(events, ": keep-alive") || !strings.Contains(events, errTokenExpired.Message) {
		t.Errorf("got %v %.500s", run.header, events)
	}
}

func TestBadChatRequestsAreRefusedWhole(t *testing.T) {
	n := start(t)
	for _, c := range []struct{ path, body, words string }{
		{"/v1/ag-ui", `{"threadId":"a b"}`, "threadId: "},
		{"/v1/ag-ui", `{"threadId":"demo"}`, "runId: is required"},
		{"/v1/ag-ui", `{"threadId":"demo","messages":{}}`, "messages: must be an array"},
		{"/v1/ag-ui", history(`7`), "messages[0].role"},
		{"/v1/ag-ui", history(line("user", "", "hi")), "messages[0].id"},
		{"/v1/ag-ui", history(line("user", "1", "hi"), line("user", "2", " ")), "messages[1]: "},
		{"/v1/ag-ui", history(`{"role":"user","id":"1","content":[{"type":"image"}]}`), "only text"},
		{"/v1/ag-ui", `{"threadId":"demo","runId":"r","resume":[{"status":"yes"}]}`, "resume[0].status"},
		{"/v1/ag-ui?until=never", history(line("user", "1", "hi")), "until: "},
		{"/v1/ai-sdk", `{"id":"demo"`, "invalid JSON"},
		{"/v1/ai-sdk", `{"id":"demo"}`, "messages: "},
		{"/v1/ai-sdk", `{"id":"demo","messages":[{"id":"1","role":"user","parts":[{"type":"file"}]}]}`, "only text"},
	} {
		n.do("POST", c.path, c.body).refused(t, 400, c.words)
	}
	n.heard(`[]`)
}

func TestALongHistoryIsTakenButNewInputKeepsItsLimits(t *testing.T) {
	n := start(t)
	long := strings.Repeat("x", 60<<10)
	var old, fresh []string
	for i := range 40 {
		old = append(old, line("user", fmt.Sprint("u", i), long), line("assistant", fmt.Sprint("a", i), long))
		fresh = append(fresh, line("user", fmt.Sprint("f", i), long))
	}
	if got := n.runs(append(old, line("user", "1", "hi"))...); got != "pong" {
		t.Errorf("got %q", got)
	}
	reply := fmt.Sprintf(`{"id":"a","role":"assistant","parts":[{"type":"text","text":%q}]},`, long)
	run := n.want(200, "POST", "/v1/ai-sdk",
		`{"id":"demo","messages":[`+strings.Repeat(reply, 40)+`{"id":"2","role":"user","parts":[{"type":"text","text":"ho"}]}]}`)
	if events := must(io.ReadAll(run.stream)); !strings.Contains(string(events), "pong") {
		t.Errorf("got %s", events)
	}
	for words, body := range map[string]string{
		"64 KiB":                    history(line("user", "3", long+long)),
		"1 MiB":                     history(fresh...),
		"JSON tokens":               history(strings.Repeat("{},", maxTokens/2) + "{}"),
		fmt.Sprint(maxHistoryBytes): history(line("assistant", "4", strings.Repeat("x", maxHistoryBytes))),
	} {
		n.do("POST", "/v1/ag-ui", body).refused(t, 413, words)
	}
	n.heard(`["hi","ho"]`)
}

func FuzzChatInput(f *testing.F) {
	f.Add(history(line("user", "1", "hi"), line("assistant", "2", "ho")))
	f.Add(`{"messages":[{"role":"assistant","parts":[{"type":"tool-approval","state":"approval-responded","toolCallId":"a/b"}]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, input := range []chatInput{&agui.Input{}, &aisdk.Input{}} {
			if decode("body", []byte(body), &extensible{input}) != nil {
				continue
			}
			if request, err := input.Request(); err == nil && request.Trailing > len(request.Said) {
				t.Errorf("%d of %d messages trail", request.Trailing, len(request.Said))
			}
			input.View(func(any) {})
		}
	})
}
