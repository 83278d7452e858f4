// Package servetest builds the task-agent binary and runs it, for tests that use it as its users do.
//
//	server := servetest.Start(t, "TASK_AGENT_MODEL_BASE_URL="+model.URL)
//	output, err := server.Command(t, "doctor").CombinedOutput()
//
// A process sees only the settings that it is given: none of the test's environment, and no .env.
package servetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/taskagent/task-agent/web/client"
)

const (
	mainPackage = "github.com/taskagent/task-agent/cmd/task-agent"
	patience    = 2 * time.Minute
)

// build leaves the binary in Go's build cache, where all test packages share it and nobody has to remove it.
var build = sync.OnceValues(func() (string, error) {
	output, err := exec.Command("go", "tool", "-n", mainPackage).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("building task-agent: %s", failed.Stderr)
	}
	if err == nil {
		err = dependOnSources()
	}
	return strings.TrimSpace(string(output)), err
})

// dependOnSources keeps go test from reusing a result after the command has changed: it notes what a test has read.
func dependOnSources() error {
	folders, err := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", mainPackage).Output()
	for folder := range strings.Lines(string(folders)) {
		_, unread := os.ReadDir(strings.TrimSpace(folder))
		err = errors.Join(err, unread)
	}
	return err
}

// Binary returns the path of the built command.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Command prepares a run of task-agent in an empty folder, with settings as NAME=value. It ends with the test.
func Command(t testing.TB, settings []string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(t.Context(), Binary(t), args...)
	command.Dir = t.TempDir()
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "TASK_AGENT_") || strings.HasPrefix(pair, "LANGFUSE_") || strings.HasPrefix(pair, "OTEL_")
	})
	command.Env = slices.Concat(inherited, []string{"TASK_AGENT_ADDR=127.0.0.1:0", "TASK_AGENT_DATA_DIR=" + t.TempDir()}, settings)
	return command
}

// Server is a `task-agent serve` process. Its URL and its data outlast a restart.
type Server struct {
	URL string
	// Log holds all that the server has written.
	Log *Output

	t        testing.TB
	settings []string
	process  *exec.Cmd
	exited   chan struct{}
}

var listening = regexp.MustCompile(`listening.*?(http://[\w.:\[\]-]+)["\s]`)

// Start runs a server on a free loopback port until the test ends. Settings are NAME=value, and the last one wins.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, Log: new(Output), settings: append([]string{"TASK_AGENT_DATA_DIR=" + t.TempDir()}, settings...)}
	s.Restart()
	s.settings = append(s.settings, "TASK_AGENT_ADDR="+strings.TrimPrefix(s.URL, "http://"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s:\n%s", s.URL, s.Log)
		}
	})
	return s
}

// Restart kills the server if it runs, and returns once a new one listens.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	earlier := len(s.Log.String())
	process, exited := Command(s.t, s.settings, "serve"), make(chan struct{})
	process.Stdout, process.Stderr = s.Log, s.Log
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.process, s.exited = process, exited
	s.t.Cleanup(s.Kill)
	running, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	go func() {
		_ = process.Wait() // Stop reads the exit status.
		close(exited)
		cancel()
	}()
	if !s.Log.until(running, func(text string) bool { return listening.MatchString(text[earlier:]) }) {
		s.t.Fatalf("the server did not start:\n%s", s.Log)
	}
	s.URL = listening.FindStringSubmatch(s.Log.String()[earlier:])[1]
}

// Kill ends the server as a crash would, and waits for it.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill() // It may have ended already.
		<-s.exited
	}
}

// Stop sends SIGTERM, and fails the test unless the server then ends well.
func (s *Server) Stop() {
	s.t.Helper()
	if err := s.process.Process.Signal(syscall.SIGTERM); err != nil {
		s.t.Fatal(err)
	}
	defer time.AfterFunc(patience, s.Kill).Stop()
	<-s.exited
	if !s.process.ProcessState.Success() {
		s.t.Fatalf("the server ended with %v", s.process.ProcessState)
	}
}

// PID is the id of the latest process.
func (s *Server) PID() int { return s.process.Process.Pid }

// Client returns a client that sends key, which may be empty.
func (s *Server) Client(key string) *client.Client { return client.New(s.URL, key) }

// Command prepares another subcommand with the server's settings, so that it talks to this server.
func (s *Server) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return Command(t, s.settings, args...)
}
