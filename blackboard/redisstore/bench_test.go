//go:build unix

package redisstore

import (
	"fmt"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/storetest"
	"github.com/taskagent/task-agent/internal/redistest"
)

var cpuLine = regexp.MustCompile(`used_cpu_(?:sys|user):([\d.]+)`)

// measureCPU reports the user and system time of this process and of the server.
func measureCPU(server *redistest.Server) func(*testing.B) func() {
	used := func(b *testing.B) (client, redis float64) {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		for _, match := range cpuLine.FindAllStringSubmatch(do(b, server, "info", "cpu"), -1) {
			seconds, err := strconv.ParseFloat(match[1], 64)
			must(b, err)
			redis += seconds * 1e6
		}
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e3, redis
	}
	return func(b *testing.B) func() {
		clientBefore, redisBefore := used(b)
		return func() {
			client, redis := used(b)
			b.ReportMetric((client-clientBefore)/float64(b.N), "client-µs/op")
			b.ReportMetric((redis-redisBefore)/float64(b.N), "redis-µs/op")
		}
	}
}

func BenchmarkCommit(b *testing.B) {
	server := redistest.New(b)
	storetest.BenchmarkCommits(b, open(b, server.URL()), measureCPU(server))
}

// BenchmarkCommitUnshared gives each commit its own round trip, to show what sharing saves.
func BenchmarkCommitUnshared(b *testing.B) {
	server := redistest.New(b)
	store := open(b, server.URL())
	store.partitions[0].calls.Width = 1 << 20
	storetest.BenchmarkCommits(b, store, measureCPU(server))
}

func BenchmarkPeek(b *testing.B) {
	server := redistest.New(b)
	store := open(b, server.URL())
	for _, waiting := range []int{1_000, 100_000} {
		name := fmt.Sprint(waiting)
		c := step(name, 1)
		for i := range waiting {
			c.Schedule = append(c.Schedule, blackboard.Due{Queue: name, Session: name, Item: fmt.Sprint(i), Score: int64(i)})
		}
		must(b, store.Commit(b.Context(), c))
		b.Run(name, func(b *testing.B) {
			defer measureCPU(server)(b)()
			for b.Loop() {
				_, err := store.Peek(b.Context(), blackboard.Range{Queue: name, Max: blackboard.MaxScore, Limit: 16})
				must(b, err)
			}
		})
	}
}
