package bench

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/taskagent/task-agent/internal/redistest"
	"github.com/taskagent/task-agent/web/client"
)

// The peers. LangGraph is a program of its own, and the program goPeers takes the name of one of the others.
const (
	goPeers    = "peers"
	langGraph  = "langgraph"
	rawStream  = "raw"
	bareSDK    = "sdk"
	centrifuge = "centrifuge"
)

// rig is what one measure works with.
type rig struct {
	Options
	dir   string
	model *model
	table *Table
}

// target is a service on one store, or a peer, with data of its own.
type target struct {
	*process
	name string
	// dir is the target's own folder.
	dir   string
	redis *redistest.Server
	start func() (*process, error)
	http  *http.Client
}

// count shrinks n for a quick run.
func (r *rig) count(n int) int {
	if r.Quick {
		return max(n/200, 2)
	}
	return n
}

// withPeers lists the stores, and those of the peers that can run.
func (r *rig) withPeers(peers ...string) []string {
	return slices.Concat(r.Stores, slices.DeleteFunc(peers, func(peer string) bool {
		return !r.has(programOf(peer)) || peer == centrifuge && !slices.Contains(r.Stores, Redis)
	}))
}

func programOf(peer string) string {
	if peer == langGraph {
		return peer
	}
	return goPeers
}

// each gives work a fresh target for each subject in turn. Settings are the service's, as NAME=value.
func (r *rig) each(ctx context.Context, subjects []string, work func(*target) error, settings ...string) error {
	for _, subject := range subjects {
		if err := r.with(ctx, subject, work, settings); err != nil {
			return fmt.Errorf("%s: %w", subject, err)
		}
	}
	return nil
}

func (r *rig) with(ctx context.Context, subject string, work func(*target) error, settings []string) error {
	dir, err := os.MkdirTemp(r.dir, r.table.Measure+"-"+subject+"-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	env := append([]string{
		"TASK_AGENT_ADDR=127.0.0.1:0", "TASK_AGENT_DATA_DIR=" + dir, "TASK_AGENT_MODEL_BASE_URL=" + r.model.url,
		"TASK_AGENT_WINDOWS_PER_SECOND=100000", "TASK_AGENT_UNCLAIMED_AFTER=1h",
	}, settings...)
	if subject == centrifuge {
		env = append(env, "BENCH_MEASURE="+r.table.Measure)
	}
	t := &target{name: subject, dir: dir, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}}
	defer t.http.CloseIdleConnections()
	if subject == Redis || subject == centrifuge {
		var persistence []string
		if r.Fsync != "off" {
			persistence = []string{"--appendonly", "yes", "--appendfsync", r.Fsync}
		}
		if t.redis, err = redistest.Start(dir, persistence...); err != nil {
			return err
		}
		defer t.redis.Kill()
		env = append(env, "TASK_AGENT_REDIS_URL="+t.redis.URL())
	}
	name, args := r.Binary, []string{"serve"}
	if t.isPeer() {
		name, args = r.peer(programOf(subject)), []string{subject}
	} else if r.Profiles != "" {
		args = []string{"bench", "serve", filepath.Join(r.Profiles, filepath.Base(dir)+".prof")}
	}
	t.start = func() (*process, error) { return startProcess(ctx, r.Progress, dir, env, name, args...) }
	if t.process, err = t.start(); err != nil {
		return err
	}
	defer func() { t.stop() }()
	return work(t)
}

func (t *target) isPeer() bool { return t.name != Redis && t.name != Embedded }

// restart leaves the service with nothing in memory.
func (t *target) restart() error {
	t.stop()
	next, err := t.start()
	if err == nil {
		t.process = next
	}
	return err
}

// cpu is the milliseconds that the target and its Redis have used.
func (t *target) cpu() float64 { return cpuOf(t.pid) + t.redisCPU() }

func (t *target) redisCPU() float64 {
	if t.redis == nil {
		return 0
	}
	return cpuOf(t.redis.PID())
}

// redisMemory is in KiB, and NaN without Redis.
func (t *target) redisMemory() float64 {
	if t.redis == nil {
		return math.NaN()
	}
	return memoryOf(t.redis.PID())
}

func (t *target) client() *client.Client {
	c := client.New(t.url, "")
	c.HTTP, c.RetryFor = t.http, 0
	return c
}

// repeat does work n times, width at once, and stops at the first error.
func repeat(ctx context.Context, n, width int, work func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return work(i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
