//go:build unix

package model_test

import (
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/taskagent/task-agent/internal/testmodel"
)

const (
	serveVariable = "MODEL_TEST_SERVE"
	pacedTokens   = 200
	pacedStreams  = 100
)

// TestMain lets the test binary be the model too, so that the model's CPU is not counted as the client's.
func TestMain(m *testing.M) {
	if os.Getenv(serveVariable) == "" {
		os.Exit(m.Run())
	}
	server := &testmodel.Server{Pace: testmodel.Pace{TokensPerSecond: 100}, Forget: true}
	fmt.Println(httptest.NewServer(server.On(testmodel.Any, testmodel.Say(strings.Repeat(" word", pacedTokens)))).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPaced reads many streams at a real model's pace, where waking for each token costs more than decoding it.
func BenchmarkPaced(b *testing.B) {
	server := exec.Command(os.Args[0])
	server.Env = append(os.Environ(), serveVariable+"=1")
	stop, _ := server.StdinPipe()
	output, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = stop.Close(), server.Wait() })
	var url string
	if _, err := fmt.Fscanln(output, &url); err != nil {
		b.Fatal(err)
	}
	for _, peer := range peers {
		b.Run(peer.name, func(b *testing.B) {
			read, start := peer.open(b, url, nil), cpuTime(b)
			for b.Loop() {
				var streams sync.WaitGroup
				for range pacedStreams {
					streams.Go(func() {
						if got := read(); got != pacedTokens {
							b.Errorf("read %d tokens", got)
						}
					})
				}
				streams.Wait()
			}
			b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*pacedStreams*pacedTokens), "cpu-ns/token")
		})
	}
}
