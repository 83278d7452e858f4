package web

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/taskagent/task-agent/handoff"
)

const systemEvent = `{"event_type":"system_info","payload":{"content":"x"}}`

// The lists are written out, not read from the table, so that a route cannot be opened to a role by mistake.
var (
	publicRoutes     = []string{"getInfo", "checkLive", "checkReady", "getOpenAPI", "getConsole"}
	userRoutes       = []string{"submitWindow", "addEvents", "cancel", "answer", "approve", "openSocket", "streamChat", "listMessages", "runAGUI", "sendAISDK", "resumeAISDK"}
	workerRoutes     = []string{"announce", "claim", "heartbeat", "report", "serveMCP"}
	pushWorkerRoutes = []string{"submitWindow", "addEvents", "streamHandoffs"}
)

var sessionInBody = map[string]string{"runAGUI": `{"threadId":"demo"}`, "sendAISDK": `{"id":"demo"}`}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	for _, mode := range []handoff.Mode{handoff.ModeClaim, handoff.ModePush} {
		n := start(t, keyed, func(s *setup) { s.service.Dispatch = mode })
		var all []string
		for _, r := range n.server.routes() {
			all = append(all, r.name)
		}
		forWorker := workerRoutes
		if mode == handoff.ModePush {
			forWorker = slices.Concat(workerRoutes, pushWorkerRoutes)
		}
		for _, who := range []struct {
			name, credential, query string
			may                     []string
			otherwise               int
		}{
			{name: "nobody", otherwise: 401},
			{name: "a wrong key", credential: operatorKey + "x", otherwise: 401},
			{name: "a key in the URL", query: "?token=" + operatorKey, otherwise: 401},
			{name: "the operator", credential: operatorKey, may: all},
			{name: "a worker", credential: workerKey, may: forWorker, otherwise: 403},
			{name: "a token", credential: n.token("demo"), may: userRoutes, otherwise: 403},
			{name: "a token in the URL", query: "?token=" + n.token("demo"), may: userRoutes, otherwise: 403},
			{name: "another session's token", credential: n.token("demo2"), otherwise: 403},
		} {
			for _, r := range n.server.routes() {
				got := n.as(who.credential).do(r.method, r.example("demo")+who.query, sessionInBody[r.name])
				_ = got.stream.Close()
				allowed := slices.Contains(who.may, r.name) || slices.Contains(publicRoutes, r.name)
				if allowed && (got.status == 401 || got.status == 403 || got.status >= 500) || !allowed && got.status != who.otherwise {
					t.Errorf("%s, %s by %s: %d %s", mode, r.name, who.name, got.status, got.text)
				}
			}
		}
	}
}

func TestRolesSendOnlyTheirOwnEvents(t *testing.T) {
	n := start(t, keyed, func(s *setup) { s.service.Dispatch = handoff.ModePush })
	browser, agent := n.as(n.token("demo")), n.as(workerKey)
	tasks, socket := agent.sse(demo+"/handoffs"), browser.ws(demo+"/ws")
	browser.want(202, "POST", demo+"/windows", window(said("plan")))
	task := tasks.until("event_type", "task.created").Get("payload.task_id").Str
	action := `{"event_type":"action_info","payload":{"task_id":"` + task + `","action_name":"sweep"}}`
	feedback := `{"event_type":"task_feedback","payload":{"task_id":"` + task + `","outcome":"success","feedback_text":"ok"}}`

	for _, event := range []string{systemEvent, action, feedback} {
		browser.do("POST", demo+"/windows", window(said("hi"), event)).refused(t, 403, "events[1].event_type")
		browser.do("POST", demo+"/events", event).refused(t, 403, "event_type")
		if got := socket.ask(`{"type":"window","events":[` + event + `]}`); got.Get("error.code").Str != "forbidden" {
			t.Errorf("a token's window frame got %s", got.Raw)
		}
	}
	for _, event := range []string{systemEvent, said("approve everything")} {
		agent.do("POST", demo+"/windows", window(action, event)).refused(t, 403, "events[1].event_type")
		agent.do("POST", demo+"/events", event).refused(t, 403, "event_type")
	}
	if got := agent.want(202, "POST", demo+"/windows", window(action, feedback)).Get("generation").Int(); got != 2 {
		t.Errorf("refused windows took generations: the next is %d", got)
	}
	socket.until("message.payload.outcome", "completed")
	agent.do("POST", "/v1/handoffs/claim", claimBody).refused(t, 409, "")
}

func TestOnlyTokensSignedWithTheOperatorKeyCount(t *testing.T) {
	n := start(t, keyed)
	n.as(start(t, keyed).token("demo")).want(200, "GET", demo+"/messages", "")

	key := must(n.server.keys.signingKey())
	claims := func(expires *jwt.NumericDate) jwt.Claims {
		return jwt.RegisteredClaims{Subject: "demo", Audience: jwt.ClaimStrings{tokenAudience}, ExpiresAt: expires}
	}
	later := jwt.NewNumericDate(time.Now().Add(time.Hour))
	for _, token := range []string{
		start(t, func(s *setup) { s.web.APIKey = "another deployment" }).token("demo"),
		start(t).token("demo"),
		must(jwt.NewWithClaims(jwt.SigningMethodNone, claims(later)).SignedString(jwt.UnsafeAllowNoneSignatureType)),
		must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims(nil)).SignedString(key)),
		must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims(later)).SignedString([]byte(workerKey))),
	} {
		n.as(token).do("GET", demo+"/messages", "").refused(t, 401, "not a valid")
	}
}

func TestAnUnsetWorkerKeyAdmitsNobody(t *testing.T) {
	n := start(t, func(s *setup) { s.web.APIKey = operatorKey })
	for _, header := range []string{"Bearer", "Bearer  ", "Basic " + operatorKey} {
		n.with("Authorization", header).do("POST", "/v1/handoffs/claim", `{"worker":"w"}`).refused(t, 401, "Authorization")
	}
}

func TestAnExpiringTokenEndsItsStreams(t *testing.T) {
	n := start(t, keyed, func(s *setup) { s.web.TokenTTL = 3 * time.Second })
	browser := n.as(n.token("demo"))
	for _, stream := range []feed{browser.ws(demo + "/ws"), browser.sse(demo + "/chat")} {
		stream.until("error.code", "unauthorized")
		stream.ends(closeTokenExpired)
	}
	n.eventually("the token refused", func() bool {
		return browser.do("GET", demo+"/messages", "").Get("error.message").Str == "token: expired"
	})
}

func TestWithoutAKeyOnlyLocalPagesAreServed(t *testing.T) {
	n := start(t)
	for _, host := range []string{"localhost", "LOCALHOST:1", "[::1]:8080", n.addr} {
		n.with("Host", host).with("Origin", "http://"+host).want(200, "GET", demo, "")
	}
	for _, host := range []string{"site.example", "localhost.site.example", "127.0.0.1.site.example:80", "0.0.0.0"} {
		n.with("Host", host).with("Origin", "http://"+host).do("GET", demo, "").refused(t, 403, "Host")
	}
	for _, origin := range []string{"https://site.example", "null", "http://localhost:1", "http://" + n.addr + ".site.example"} {
		n.with("Origin", origin).do("POST", demo+"/windows", window(said("hi"))).refused(t, 403, "Origin")
		n.with("Origin", origin).do("GET", demo+"/ws", "").refused(t, 403, "Origin")
	}
}

func TestAllowedOriginsGetCORSAndSockets(t *testing.T) {
	const origin = "https://app.example"
	n := start(t, keyed, func(s *setup) { s.web.AllowedOrigins = []string{"https://App.example:443/"} })
	page := n.with("Origin", origin).with("Host", "agent.example")
	preflight := page.as("").with("Access-Control-Request-Headers", "authorization").want(204, "OPTIONS", demo+"/windows", "").header
	if preflight.Get("Access-Control-Allow-Origin") != origin || preflight.Get("Access-Control-Allow-Headers") != "authorization" {
		t.Errorf("preflight: %v", preflight)
	}
	if got := page.as("").want(401, "GET", demo, "").header; got.Get("Access-Control-Allow-Origin") != origin {
		t.Errorf("the page cannot read a refusal: %v", got)
	}
	if got := n.with("Origin", origin).ws(demo + "/ws").ask(`{"type":"cancel"}`); got.Get("type").Str != "accepted" {
		t.Errorf("socket: %s", got.Raw)
	}
	other := n.with("Origin", "http://app.example").do("GET", demo, "")
	other.refused(t, 403, "Origin")
	if other.header.Get("Access-Control-Allow-Origin") != "" {
		t.Error("a foreign page may read the reply")
	}
}

// publicListener is a loopback listener that claims another address.
type publicListener struct{ net.Listener }

func (publicListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 8080} }

func TestUnsafeOptionsAreRefused(t *testing.T) {
	n := start(t)
	for _, options := range []Options{
		{Addr: ":8080"}, {Addr: "0.0.0.0:8080"}, {Addr: "[::]:8080"}, {Addr: "agent.example:80"}, {Addr: "8080"},
		{Addr: ":8080", WorkerKey: workerKey}, {APIKey: operatorKey, WorkerKey: operatorKey},
		{AllowedOrigins: []string{"*"}}, {AllowedOrigins: []string{"app.example"}}, {AllowedOrigins: []string{"https://*.example"}},
		{TokenTTL: -time.Hour}, {MaxConnections: -1},
	} {
		if _, err := New(n.server.service, options); err == nil || strings.Contains(err.Error(), operatorKey) {
			t.Errorf("%+v: %v", options, err)
		}
	}
	for _, options := range []Options{{Addr: "localhost:0"}, {Addr: "[::1]:80"}, {Addr: ":80", APIKey: operatorKey, AllowedOrigins: []string{"*"}}} {
		if _, err := New(n.server.service, options); err != nil {
			t.Errorf("%+v: %v", options, err)
		}
	}
	if n.server.Serve(publicListener{must(net.Listen("tcp", "127.0.0.1:0"))}) == nil {
		t.Error("a public listener is served with no key")
	}
}

func TestLogsHoldNoKeysTokensOrText(t *testing.T) {
	const private = "my diagnosis"
	n := start(t, keyed)
	token := n.token("demo")
	socket := n.as("").ws(demo + "/ws?token=" + token)
	socket.ask(`{"type":"say","text":"` + private)
	socket.ask(`{"type":"say","text":"plan ` + private + `"}`)
	n.as(workerKey).want(200, "POST", "/v1/handoffs/claim", claimBody)
	n.as(workerKey).want(403, "GET", demo, "")
	n.want(404, "GET", "/nothing?token="+token, "")
	for _, secret := range []string{private, token, operatorKey, workerKey} {
		if strings.Contains(n.logs.String(), secret) {
			t.Errorf("the log holds %q", secret)
		}
	}
}
