package chaos

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/redistest"
	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
)

// within enforces a time limit only in the full run, which is for a machine that has nothing else to do.
func within(t *testing.T, what string, since time.Time, limit time.Duration) {
	t.Helper()
	took := time.Since(since).Round(time.Millisecond)
	if t.Logf("%s after %s", what, took); *full && took > limit {
		t.Errorf("the limit is %s", limit)
	}
}

// midPlan is two nodes, of which the first has issued one stage of a plan and waits for its model.
type midPlan struct {
	t             *testing.T
	redis         *redistest.Server
	model         *testmodel.Server
	gate          *testmodel.Gate
	first, second *servetest.Server
}

func startMidPlan(t *testing.T) *midPlan {
	t.Parallel()
	p := &midPlan{t: t, redis: durableRedis(t), model: startModel(t), gate: testmodel.NewGate()}
	p.model.On("deep", testmodel.Say(threeStages).HoldAfter("<reasoning>", p.gate), testmodel.Say(threeStages))
	settings := []string{"TASK_AGENT_REDIS_URL=" + p.redis.URL(), "TASK_AGENT_MODEL_BASE_URL=" + p.model.URL}
	p.first, p.second = servetest.Start(t, settings...), servetest.Start(t, settings...)
	_, err := p.first.Client("").Session("s").Say(t.Context(), "plan#1")
	must(t, err)
	eventually(t, "a stage is issued", func() bool { return len(p.board().Tasks) == 1 })
	return p
}

func (p *midPlan) board() blackboard.Board {
	board, err := p.second.Client("").Session("s").Board(p.t.Context())
	must(p.t, err)
	return board
}

func (p *midPlan) wantContinuation(since time.Time, limit time.Duration) {
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	_, err := p.model.Wait(ctx, "deep", 2)
	must(p.t, err)
	within(p.t, "the other node went on", since, limit)
	p.wantWholePlan()
}

func (p *midPlan) wantWholePlan() {
	eventually(p.t, "the plan is closed", func() bool { return !p.board().Intents[0].PlanOpen })
	if tasks := p.board().Tasks; len(tasks) != 3 {
		p.t.Errorf("the plan of three stages has the tasks %+v", tasks)
	}
}

func TestAnotherNodeGoesOnAfterAKill(t *testing.T) {
	p := startMidPlan(t)
	killed := time.Now()
	p.first.Kill()
	p.wantContinuation(killed, 10*time.Second)
}

func TestSIGTERMHandsOverAndAsksSocketsToReconnect(t *testing.T) {
	p := startMidPlan(t)
	socket, _, err := websocket.Dial(t.Context(), p.first.URL+"/v1/sessions/s/ws", nil)
	must(t, err)
	defer func() { _ = socket.CloseNow() }()
	_, _, err = socket.Read(t.Context())
	must(t, err)
	closed := make(chan error, 1)
	go func() {
		for {
			if _, _, err := socket.Read(t.Context()); err != nil {
				closed <- err
				return
			}
		}
	}()
	signalled := time.Now()
	p.first.Stop()
	p.wantContinuation(signalled, 2*time.Second)
	if err := <-closed; websocket.CloseStatus(err) != websocket.StatusServiceRestart {
		t.Errorf("the socket ended with %v", err)
	}
	for _, entry := range journalOf(t, p.second.Client("").Session("s")) {
		if blackboard.RecordType(entry) == blackboard.RecordError {
			t.Errorf("the handover counted as a fault: %s", entry)
		}
	}
}

func TestAnExpiredLeaseIsOfferedAgainThoughItsNodeIsDead(t *testing.T) {
	p := startMidPlan(t)
	lost, err := p.first.Client("").Claim(t.Context(), handoff.ClaimRequest{Worker: "dies", WaitMS: 60_000, LeaseMS: 500})
	must(t, err)
	expiry := time.Now().Add(500 * time.Millisecond)
	p.first.Kill()
	next, err := p.second.Client("").Claim(t.Context(), handoff.ClaimRequest{Worker: "lives", WaitMS: 60_000})
	must(t, err)
	within(t, "the task was claimed again", expiry, 2*time.Second)
	if next.Attempt != 2 || next.Handoff.HandoffID != lost.Handoff.HandoffID {
		t.Errorf("after %+v came %+v", lost, next)
	}
}

func TestWritesGet503WhileRedisIsAway(t *testing.T) {
	p := startMidPlan(t)
	status := func(path string) int {
		response, err := http.Get(p.first.URL + path)
		must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	p.redis.Kill()
	p.gate.Open()
	window := `{"events":[{"event_type":"nlp_message","payload":{"speaker":"user","text":"stop#2"}}]}`
	response, err := http.Post(p.first.URL+"/v1/sessions/s/windows", "application/json", strings.NewReader(window))
	must(t, err)
	defer response.Body.Close()
	var body json.RawMessage
	must(t, json.NewDecoder(response.Body).Decode(&body))
	if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" || gjson.GetBytes(body, "error.code").Str != "unavailable" {
		t.Errorf("a write got %s, %v and %s", response.Status, response.Header, body)
	}
	if ready, alive := status("/readyz"), status("/healthz"); ready != http.StatusServiceUnavailable || alive != http.StatusOK {
		t.Errorf("/readyz gave %d and /healthz %d", ready, alive)
	}
	must(t, p.redis.Restart())
	back := time.Now()
	eventually(t, "the node is ready", func() bool { return status("/readyz") == http.StatusOK })
	within(t, "the node was ready", back, 5*time.Second)
	p.wantWholePlan()
}
