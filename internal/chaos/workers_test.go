package chaos

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/web/client"
)

// nodesVariable makes the test binary a worker for the nodes that it lists.
const nodesVariable = "CHAOS_WORKER_NODES"

func TestMain(m *testing.M) {
	if nodes := os.Getenv(nodesVariable); nodes != "" {
		work(strings.Split(nodes, ","))
		return
	}
	m.Run()
}

// sighting is a worker's own evidence that it held a task at some moment between From and To.
type sighting struct {
	TaskID, LeaseID string
	Attempt         int
	From, To        time.Time
}

// work runs until its input ends, so that it cannot outlive the test.
func work(nodes []string) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	output := json.NewEncoder(os.Stdout)
	_ = client.Worker{
		Leases: balancedClient(nodes), Name: "worker", Lease: 3 * time.Second, Logger: slog.New(slog.DiscardHandler),
		Handle: func(ctx context.Context, job *client.Job) (handoff.Report, error) {
			seen := sighting{TaskID: job.Handoff.Task.TaskID, LeaseID: job.LeaseID, Attempt: job.Attempt, To: time.Now()}
			_ = output.Encode(seen)
			pause(ctx, 400*time.Millisecond)
			seen.From = time.Now()
			if err := job.Save(ctx, handoff.Heartbeat{}); err != nil {
				return handoff.Report{}, err
			}
			seen.To = time.Now()
			return handoff.Report{FeedbackText: "done"}, output.Encode(seen)
		},
	}.Run(ctx)
}

// crew is the worker processes, and all that they have said.
type crew struct {
	t     *testing.T
	nodes []string
	kills []func()

	mu        sync.Mutex
	sightings map[string][]sighting
}

func newCrew(t *testing.T, size int, nodes []string) *crew {
	c := &crew{t: t, nodes: nodes, sightings: map[string][]sighting{}}
	for range size {
		c.kills = append(c.kills, c.hire())
	}
	return c
}

func (c *crew) hire() (kill func()) {
	self, err := os.Executable()
	must(c.t, err)
	process := exec.Command(self)
	process.Env, process.Stderr = append(os.Environ(), nodesVariable+"="+strings.Join(c.nodes, ",")), os.Stderr
	_, err = process.StdinPipe()
	must(c.t, err)
	output, err := process.StdoutPipe()
	must(c.t, err)
	must(c.t, process.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		var seen sighting
		for lines := json.NewDecoder(output); lines.Decode(&seen) == nil; {
			c.mu.Lock()
			c.sightings[seen.TaskID] = append(c.sightings[seen.TaskID], seen)
			c.mu.Unlock()
		}
	})
	kill = sync.OnceFunc(func() {
		_ = process.Process.Kill()
		reading.Wait()
		_ = process.Wait() // It reports the kill.
	})
	c.t.Cleanup(kill)
	return kill
}

func (c *crew) replace(worker int) {
	c.kills[worker]()
	c.kills[worker] = c.hire()
}

// checkExclusive needs none of the service's records: no lease may be seen to hold after a later one was granted.
func (c *crew) checkExclusive() {
	for _, kill := range c.kills {
		kill()
	}
	for taskID, sightings := range c.sightings {
		for _, a := range sightings {
			for _, b := range sightings {
				if a.Attempt == b.Attempt && a.LeaseID != b.LeaseID || a.Attempt < b.Attempt && a.From.After(b.To) {
					c.t.Errorf("two workers held %s: %+v and %+v", taskID, a, b)
				}
			}
		}
	}
}
