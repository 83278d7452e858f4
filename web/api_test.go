package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/coder/websocket"
	"golang.org/x/text/encoding/unicode"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

const claimBody = `{"worker":"w1","wait_ms":30000}`

func TestARequestGoesFromWindowToFinalAsDescribed(t *testing.T) {
	n := start(t, keyed)
	api, agent := described(n), described(n.as(workerKey))
	frames, tasks, journal := n.sse(demo+"/chat"), n.sse(demo+"/handoffs"), n.sse(demo+"/journal/stream")

	if got := api.call("listMessages", "", "").Get("frames").Raw; got != "[]" {
		t.Errorf("a new session has the frames %s", got)
	}
	api.call("getBoard", "", "")
	api.call("setProfile", "", `{"user":"ada","scopes":["files"],"timezone":"UTC"}`)
	agent.call("announce", "w1", `{"actions":[{"name":"sweep"}]}`)
	body := `{"window_id":"first","events":[` + said("plan my room") + `]}`
	receipt := api.call("submitWindow", "", body)
	if again := api.call("submitWindow", "", body); again.text != receipt.text || receipt.Get("[session_id,window_id,generation]").Raw != `["demo","first",1]` {
		t.Errorf("receipts: %s and %s", receipt.text, again.text)
	}
	created := tasks.until("event_type", "task.created")
	api.check("TaskEvent", created.Raw)
	api.check("JournalEvent", journal.until("event_type", "task.created").Raw)

	claim, task := agent.call("claim", "", claimBody), created.Get("payload.handoff.task.task_id").Str
	if claim.Get("handoff.task.task_id").Str != task {
		t.Fatalf("claimed %s, want %s", claim.text, task)
	}
	agent.call("heartbeat", claim.Get("lease_id").Str, `{"progress":{"done":1}}`)
	agent.call("report", claim.Get("lease_id").Str, `{"outcome":"blocked","feedback_text":"Which desk?"}`)
	api.check("Frame", frames.until("message.payload.reason", "question").Raw)
	api.call("answer", "", fmt.Sprintf(`{"task_id":%q,"text":"The oak one"}`, task))

	claim = agent.call("claim", "", claimBody)
	if got := claim.Get("[answer,progress.done]").Raw; got != `["The oak one",1]` {
		t.Errorf("after the answer the claim has %s", got)
	}
	agent.call("report", claim.Get("lease_id").Str, `{"outcome":"blocked","feedback_text":"May I?","approval":{"action":"sweep","args":{}}}`)
	asked := frames.until("message.payload.reason", "approval").Get("message.message_id").Str
	for route, reply := range map[string]string{"/approve": `"approved":true`, "/answer": `"text":"Yes"`} {
		refusal := n.want(409, "POST", demo+route, fmt.Sprintf(`{"task_id":%q,"message_id":"chat-earlier",%s}`, task, reply))
		if got := refusal.Get("error.message").Str; !strings.HasPrefix(got, "message_id:") {
			t.Errorf("a stale %s got %q", route, got)
		}
	}
	api.call("approve", "", fmt.Sprintf(`{"task_id":%q,"message_id":%q,"approved":true}`, task, asked))

	claim = agent.call("claim", "", claimBody)
	agent.call("report", claim.Get("lease_id").Str, `{"outcome":"success","feedback_text":"Clear","output":[1]}`)
	frames.until("message.payload.outcome", "completed")
	n.want(204, "POST", "/v1/handoffs/claim", `{"worker":"w1"}`)

	if got := api.call("getBoard", "", "").Get("[tasks.0.status,profile.user]").Raw; got != `["completed","ada"]` {
		t.Errorf("board: %s", got)
	}
	if got := api.call("listSessions", "", "").Get("sessions.#.session_id").Raw; got != `["demo"]` {
		t.Errorf("sessions: %s", got)
	}
	for _, name := range []string{"listMessages", "listJournal", "listDeadDeliveries", "createToken", "cancel", "getInfo", "checkLive", "checkReady", "deleteSession"} {
		api.call(name, "", "")
	}
	if got := api.call("listMessages", "", "").Get("last").Int(); got != 0 {
		t.Errorf("an erased session has %d frames", got)
	}
}

func TestAnOperatorTakesATaskOver(t *testing.T) {
	n := start(t)
	frames := n.sse(demo + "/chat")
	n.want(202, "POST", demo+"/windows", window(said("plan")))
	claim := n.want(200, "POST", "/v1/handoffs/claim", claimBody)
	task := claim.Get("handoff.task.task_id").Str
	n.want(200, "POST", demo+"/takeover", fmt.Sprintf(`{"task_id":%q}`, task))
	if beat := n.do("POST", "/v1/leases/"+claim.Get("lease_id").Str+"/heartbeat", ""); beat.status != 409 && !beat.Get("cancelled").Bool() {
		t.Errorf("the worker is not told: %d %s", beat.status, beat.text)
	}
	n.want(202, "POST", demo+"/events", fmt.Sprintf(`{"event_type":"task_feedback","payload":{"task_id":%q,"outcome":"success","feedback_text":"By hand"}}`, task))
	frames.until("message.payload.outcome", "completed")
}

func TestPagesFollowOneAnother(t *testing.T) {
	n := start(t)
	frames := n.sse(demo + "/chat")
	ids := n.want(202, "POST", demo+"/events", "["+said("a")+","+said("b")+","+said("c")+"]").Get("event_ids.#").Int()
	last := frames.until("message.kind", "final").Get("seq").Int()
	var seqs []string
	for after := int64(0); after < last; {
		page := n.want(200, "GET", fmt.Sprintf("%s/messages?limit=3&after=%d", demo, after), "")
		seqs, after = append(seqs, page.Get("frames.#.seq").Raw), page.Get("next").Int()
	}
	if got := strings.Join(seqs, ""); got != "[1,2,3][4]" || ids != 3 {
		t.Errorf("%d events gave the pages %s", ids, got)
	}
	n.do("GET", demo+"/messages?after=99", "").refused(t, 410, "")
	n.do("GET", demo+"/journal?after=1&epoch=other", "").refused(t, 410, "")
}

func TestBadRequestsNameTheirFaultAndChangeNothing(t *testing.T) {
	n := start(t)
	good := said("hi")
	for _, test := range []struct {
		method, path, body string
		status             int
		words              string
	}{
		{"POST", demo + "/windows", ``, 400, "events"},
		{"POST", demo + "/windows", `null`, 400, "events"},
		{"POST", demo + "/windows", `{"events":[]}`, 400, "events"},
		{"POST", demo + "/windows", `[]`, 400, "body: must be an object"},
		{"POST", demo + "/windows", `{"events":{}}`, 400, "events: must be an array"},
		{"POST", demo + "/windows", `{"windowId":"a","events":[` + good + `]}`, 400, "windowId: unknown field"},
		{"POST", demo + "/windows", window(good, `{"event_type":5}`), 400, "events[1].event_type: must be a string"},
		{"POST", demo + "/windows", window(good, `{"event_type":"shout","payload":{}}`), 400, "event_type"},
		{"POST", demo + "/windows", window(`{"timestamp":"now"}`), 400, "events[0].timestamp: must be a number"},
		{"POST", demo + "/windows", window(good) + window(good), 400, "body: invalid JSON"},
		{"POST", demo + "/windows", `{"events":[` + good, 400, "invalid JSON"},
		{"POST", demo + "/windows", `{"events":[],"events":[` + good + `]}`, 400, "duplicate"},
		{"POST", demo + "/windows", window(strings.Replace(good, "hi", "caf\xe9", 1)), 400, "events[0].payload.text: invalid JSON at byte 78: invalid UTF-8"},
		{"POST", demo + "/windows", window(`{"payload":` + strings.Repeat("[", 100_000)), 400, "depth"},
		{"POST", demo + "/windows", window(said(strings.Repeat("x", maxBodyBytes))), 413, "body"},
		{"POST", demo + "/events", `{"event_type":"nlp_message","text":"hi"}`, 400, "text: unknown field"},
		{"POST", demo + "/events", `[` + good + `,7]`, 400, "[1]: must be an object"},
		{"POST", demo + "/events", `"hi"`, 400, "body: must be an object"},
		{"POST", demo + "/approve", `{"task_id":"task-1"}`, 400, "approved"},
		{"POST", demo + "/approve", `{"task_id":"task-1","approved":"yes"}`, 400, "approved: must be true or false"},
		{"POST", demo + "/answer", `{"task_id":"task-1","text":"x"}`, 400, "task"},
		{"POST", "/v1/handoffs/claim", `{"worker":"w","wait_ms":1.5}`, 400, "wait_ms: must be a whole number"},
		{"POST", "/v1/sessions/a%2Fb/windows", window(good), 400, "id"},
		{"POST", "/v1/sessions/a%2540b/windows", window(good), 400, "id"},
		{"POST", "/v1/sessions/" + strings.Repeat("a", 129) + "/windows", window(good), 400, "id"},
		{"GET", demo + "/messages?after=-1", "", 400, "after"},
		{"GET", demo + "/messages?limit=0", "", 400, "limit"},
		{"GET", demo + "/chat?after=x", "", 400, "after"},
		{"GET", demo + "/ws", "", 400, "Upgrade"},
		{"GET", "/v1/sessions?before=NaN", "", 400, "before"},
		{"GET", demo + "/nothing", "", 404, "path"},
		{"GET", "/v2", "", 404, "path"},
		{"GET", demo + "/windows", "", 405, "method"},
	} {
		n.do(test.method, test.path, test.body).refused(t, test.status, test.words)
	}
	if got := n.want(200, "GET", "/v1/sessions", "").Get("sessions").Raw; got != "[]" {
		t.Errorf("refused requests left %s", got)
	}
}

func TestBodiesAndPathsAsPeopleWriteThem(t *testing.T) {
	n := start(t)
	body := "\r\n" + window(said("整理 <b>房间</b>")) + "\r\n"
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(body))
	for _, body := range []string{body, "\uFEFF" + body, utf16} {
		n.want(202, "POST", "/v1/sessions/ada%40home%3A1/windows", body)
	}
	got := n.want(200, "GET", "/v1/sessions/ada@home:1/messages", "").Get(`frames.#(event.payload.text=="整理 <b>房间</b>")#|#`).Int()
	if got != 3 {
		t.Errorf("%d of 3 messages arrived whole", got)
	}
}

func TestTooManyWindowsAreToldWhenToReturn(t *testing.T) {
	n := start(t, func(s *setup) { s.service.Limits.WindowsPerSecond = 0.01 })
	var last reply
	n.eventually("a refusal", func() bool {
		last = n.do("POST", demo+"/windows", window(said("hi")))
		return last.status != 202
	})
	last.refused(t, 429, "")
	if wait := last.header.Get("Retry-After"); wait == "" || wait == "0" {
		t.Errorf("Retry-After: %q", wait)
	}
}

func TestADeadDeliveryIsListedAndSentAgain(t *testing.T) {
	var mended atomic.Bool
	delivered := make(chan string, 16)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusGone)
		}
		delivered <- r.Header.Get("webhook-id")
	}))
	defer endpoint.Close()
	n := start(t, func(s *setup) {
		s.service.Chat = must(chat.NewWebhook(endpoint.URL, "whsec_c2lnbmluZyBrZXkgZm9yIHRoZSB0ZXN0cw=="))
	})
	api := described(n)
	n.want(202, "POST", demo+"/windows", window(said("hi")))
	n.eventually("a dead delivery", func() bool {
		return api.call("listDeadDeliveries", "", "").Get("deliveries.0.session_id").Str == "demo"
	})
	mended.Store(true)
	api.call("redeliver", "", "")
	n.eventually("a second attempt", func() bool { return len(delivered) >= 2 })
	if first, second := <-delivered, <-delivered; first != second {
		t.Errorf("the ids of one delivery are %s and %s", first, second)
	}
}

func TestConsoleAndMetricsAreDelegated(t *testing.T) {
	n := start(t, keyed)
	for path, who := range map[string]node{"/": n.as(""), "/assets/app.js": n.as(""), "/metrics": n} {
		if got := who.want(200, "GET", path, "").text; got != "page "+path {
			t.Errorf("%s: %s", path, got)
		}
	}
	n.as("").want(200, "HEAD", "/healthz", "")
	bare := start(t, func(s *setup) {
		s.web.Console, s.web.Metrics = nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("broken") })
	})
	bare.do("GET", "/", "").refused(t, 404, "path")
	if got := bare.want(500, "GET", "/metrics", ""); got.Get("error.code").Str != "internal" || strings.Contains(got.text, "broken") {
		t.Errorf("a panic gave %s", got.text)
	}
}

func TestAClosedServiceIsAliveButNotReady(t *testing.T) {
	n := start(t)
	socket := n.ws(demo + "/ws")
	socket.ask(`{"type":"cancel"}`)
	if err := n.server.service.Close(context.Background()); err != nil {
		t.Fatal(err)
	}
	n.want(200, "GET", "/healthz", "")
	n.do("GET", "/readyz", "").refused(t, 503, "")
	socket.ends(websocket.StatusServiceRestart)
	n.ws(demo + "/ws").ends(websocket.StatusServiceRestart)
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{window(said("hi")), said("hi"), "\xff\xfe{\x00", `[{"timestamp":1e999}]`, `{"approved":1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, target := range []any{new(clientFrame), new(eventBatch), new(blackboard.Window)} {
			if err := decode("body", data, target); err != nil && (len(err.Error()) > 2000 || !utf8.ValidString(err.Error())) {
				t.Errorf("unfit message: %q", err)
			}
		}
	})
}
