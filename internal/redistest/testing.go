package redistest

import (
	"os"
	"os/exec"
)

// T is the part of testing.TB that this package needs, so that a program that uses it does not link package testing.
type T interface {
	Helper()
	TempDir() string
	Cleanup(func())
	Fatal(args ...any)
	Skip(args ...any)
}

// New runs a server for one test.
func New(t T, args ...string) *Server {
	t.Helper()
	return forTest(t, Start, args)
}

// NewTLS runs a TLS server for one test.
func NewTLS(t T, args ...string) *Server {
	t.Helper()
	return forTest(t, StartTLS, args)
}

// NewCluster runs a cluster for one test.
func NewCluster(t T, args ...string) *Cluster {
	t.Helper()
	return forTest(t, StartCluster, args)
}

// NewSentinel runs a master, a replica and their sentinels for one test.
func NewSentinel(t T, args ...string) *Sentinel {
	t.Helper()
	return forTest(t, StartSentinel, args)
}

func forTest[S interface{ Kill() }](t T, start func(string, ...string) (S, error), args []string) S {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("this test needs redis-server 7 or later on the PATH")
	}
	started, err := start(t.TempDir(), args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Kill)
	return started
}
