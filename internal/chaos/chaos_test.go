package chaos

import (
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskagent/task-agent/internal/redistest"
	"github.com/taskagent/task-agent/internal/servetest"
)

const patience = 2 * time.Minute

var full = flag.Bool("chaos.full", false, "run at full size, and hold recoveries to their time limits")

type fault struct {
	name   string
	strike func()
}

func durableRedis(t *testing.T) *redistest.Server {
	return redistest.New(t, "--appendonly", "yes", "--appendfsync", "always")
}

func TestChaosOnRedis(t *testing.T) {
	redis := durableRedis(t)
	link := newWire(t, redis.Addr)
	storm(t, 3, "TASK_AGENT_REDIS_URL=redis://"+link.addr,
		fault{"Redis connections cut", link.cut},
		fault{"commit replies lost", func() { link.toLose.Store(5) }},
		fault{"Redis killed", func() {
			redis.Kill()
			pause(t.Context(), 2*time.Second)
			must(t, redis.Restart())
		}},
	)
	t.Logf("%d commits lost their reply", link.lost.Load())
}

func TestChaosOnTheEmbeddedStore(t *testing.T) { storm(t, 1, "TASK_AGENT_REDIS_URL=") }

// storm keeps users and workers busy while the faults strike, each kind as often as the others, in random order.
func storm(t *testing.T, nodeCount int, store string, faults ...fault) {
	sessions, workers, strikes, userPause := 12, 3, 7, time.Second
	if *full {
		sessions, workers, strikes, userPause = 200, 20, 100, 20*time.Second
	}
	users := map[string]*user{}
	for i := range sessions {
		id := fmt.Sprint("session-", i)
		users[id] = &user{t: t, id: id, changed: make(chan struct{}, 1)}
	}
	model, hook := startModel(t), httptest.NewServer(webhook(users))
	t.Cleanup(hook.Close)
	var nodes []*servetest.Server
	var wires []*wire
	var addrs []string
	for i := range nodeCount {
		nodes = append(nodes, servetest.Start(t, store, "TASK_AGENT_MODEL_BASE_URL="+model.URL, "TASK_AGENT_CHAT_WEBHOOK_URL="+hook.URL,
			"TASK_AGENT_WEBHOOK_SECRET=whsec_"+base64.StdEncoding.EncodeToString([]byte(strings.Repeat("chaos", 6)))))
		wires = append(wires, newWire(t, addrOf(nodes[i].URL)))
		addrs = append(addrs, wires[i].addr)
	}
	crew := newCrew(t, workers, addrs)
	faults = append(faults,
		fault{"node killed", func() { nodes[rand.IntN(nodeCount)].Restart() }},
		fault{"node stopped", func() {
			node := nodes[rand.IntN(nodeCount)]
			node.Stop()
			node.Restart()
		}},
		fault{"worker killed", func() { crew.replace(rand.IntN(workers)) }},
		fault{"client connections cut", func() { wires[rand.IntN(nodeCount)].cut() }},
	)

	storming, calm := context.WithCancel(t.Context())
	var talking, listening sync.WaitGroup
	t.Cleanup(func() { talking.Wait(); listening.Wait() })
	service := balancedClient(addrs)
	for _, u := range users {
		u.session = service.Session(u.id)
		listening.Go(func() { u.listen(t.Context()) })
		talking.Go(func() { u.talk(storming, userPause) })
	}
	tally, began := map[string]int{}, time.Now()
	for _, turn := range rand.Perm(strikes) {
		pause(storming, 2*time.Second)
		next := faults[turn%len(faults)]
		next.strike()
		tally[next.name]++
	}
	calm()
	talking.Wait()
	for _, u := range users {
		u.audit(tally)
	}
	crew.checkExclusive()
	for _, node := range nodes {
		if log := node.Log.String(); strings.Contains(log, "panic") || order.MatchString(log) {
			t.Errorf("the log of %s holds a panic or a user's text", node.URL)
		}
	}
	if t.Logf("after %s: %v", time.Since(began).Round(time.Second), tally); tally["outcome completed"] == 0 {
		t.Error("no plan was completed")
	}
}
