package web

import (
	"testing"

	"github.com/taskagent/task-agent/blackboard/redisstore"
	"github.com/taskagent/task-agent/internal/redistest"
)

func TestTwoNodesShareASessionThroughAnOutage(t *testing.T) {
	redis := redistest.New(t, "--appendonly", "yes")
	onRedis := func(s *setup) {
		store := must(redisstore.Open(redis.URL()))
		t.Cleanup(func() { _ = store.Close() })
		s.service.Store = store
	}
	first, second := start(t, keyed, onRedis), start(t, keyed, onRedis)
	browser := second.as(first.token("demo"))
	socket, events := browser.ws(demo+"/ws"), browser.sse(demo+"/chat")
	first.want(202, "POST", demo+"/windows", window(said("hi")))
	if one, other := socket.until("type", "message"), events.until("type", "message"); one.Raw != other.Raw {
		t.Errorf("the transports differ: %s and %s", one.Raw, other.Raw)
	}

	redis.Stop()
	refused := first.do("POST", demo+"/windows", window(said("anyone?")))
	refused.refused(t, 503, "store")
	if refused.header.Get("Retry-After") == "" {
		t.Error("the refusal does not say when to return")
	}
	first.do("GET", "/readyz", "").refused(t, 503, "store")
	if got := socket.ask(`{"type":"say","text":"anyone?"}`); got.Get("error.code").Str != "unavailable" {
		t.Errorf("a frame got %s", got.Raw)
	}
	browser.sse(demo+"/chat").until("error.code", "unavailable")

	if err := redis.Restart(); err != nil {
		t.Fatal(err)
	}
	again := `{"window_id":"again","events":[` + said("back") + `]}`
	first.eventually("a window accepted", func() bool { return first.do("POST", demo+"/windows", again).status == 202 })
	socket.until("event.payload.text", "back")
	events.until("event.payload.text", "back")
	first.want(200, "GET", "/readyz", "")
}
