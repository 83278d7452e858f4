// Package redistest runs real redis-server processes on free loopback ports, for tests and benchmarks.
//
// The Start functions return errors and leave stopping to the caller. The New functions take a test, stop the servers
// when it ends, and skip it if redis-server is missing (with CI=true they fail it).
package redistest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	program  = "redis-server"
	loopback = "127.0.0.1"
	patience = time.Minute
)

// Server is one redis-server process. Its methods are not safe for concurrent use.
type Server struct {
	// Addr is its host and port, and Dir its data folder. Both outlast a restart.
	Addr, Dir string
	// CAFile is the certificate that a TLS server's clients must trust.
	CAFile string

	port    string
	args    []string
	process *os.Process
	exited  chan struct{}
}

// Start runs a server that keeps its files in dir. It saves nothing unless args, such as "--appendonly", "yes", say so.
func Start(dir string, args ...string) (*Server, error) {
	return start(dir, func(port string) ([]string, error) { return append(baseArgs(dir, port), args...), nil })
}

func baseArgs(dir, port string) []string {
	return []string{"--bind", loopback, "--port", port, "--dir", dir, "--save", "", "--repl-diskless-sync-delay", "0"}
}

// start tries again on another port if a different process took the chosen one first.
func start(dir string, argsFor func(port string) ([]string, error)) (s *Server, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for range 3 {
		s = &Server{Dir: dir}
		if s.port, err = freePort(); err != nil {
			return nil, err
		}
		s.Addr = net.JoinHostPort(loopback, s.port)
		if s.args, err = argsFor(s.port); err != nil {
			return nil, err
		}
		if err = s.Restart(); err == nil {
			return s, nil
		}
	}
	return nil, err
}

func freePort() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}

// URL is the server's address as redisstore.Open takes it.
func (s *Server) URL() string {
	if s.CAFile != "" {
		return "rediss://" + s.Addr + "?ca_file=" + url.QueryEscape(s.CAFile)
	}
	return "redis://" + s.Addr
}

// PID is the id of the latest process, for reading its CPU time.
func (s *Server) PID() int { return s.process.Pid }

// Do runs one command as the default user, without TLS, on a connection of its own.
func (s *Server) Do(args ...any) (any, error) {
	client := redis.NewClient(&redis.Options{Addr: s.Addr, Protocol: 2, ReadTimeout: patience, MaxRetries: -1, DialerRetries: 1})
	reply, err := client.Do(context.Background(), args...).Result()
	return reply, errors.Join(err, client.Close())
}

// Stop shuts the server down in good order and waits for it. Like Kill, it does nothing to a stopped server.
func (s *Server) Stop() { s.end(syscall.SIGTERM) }

// Kill ends the server as a crash would, and waits for it.
func (s *Server) Kill() { s.end(os.Kill) }

func (s *Server) end(signal os.Signal) {
	if s.process == nil {
		return
	}
	_ = s.process.Signal(signal) // It fails only if the process has ended.
	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = s.process.Kill()
		<-s.exited
	}
}

// Restart stops the server if it runs, and starts it on the same port and folder. It returns once the data is loaded.
func (s *Server) Restart() error {
	s.Stop()
	output := &startupLog{ready: make(chan struct{})}
	command := exec.CommandContext(context.Background(), program, s.args...) //nolint:gosec // The caller's own arguments.
	command.Stdout, command.Stderr, command.SysProcAttr = output, output, DieWithParent()
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = command.Process, exited
	go func() {
		_ = command.Wait() // A killed server is no fault here.
		close(exited)
	}()
	select {
	case <-output.ready:
		return nil
	case <-exited:
	case <-time.After(patience):
		s.Kill()
	}
	return fmt.Errorf("%s did not start:\n%s", program, &output.text)
}

var readyLine = regexp.MustCompile(`Ready to accept connections|\+monitor master`)

// startupLog keeps a server's output until that says that it is ready.
type startupLog struct {
	text    bytes.Buffer
	isReady bool
	ready   chan struct{}
}

func (l *startupLog) Write(output []byte) (int, error) {
	if !l.isReady {
		l.text.Write(output)
		if l.isReady = readyLine.Match(l.text.Bytes()); l.isReady {
			close(l.ready)
		}
	}
	return len(output), nil
}

// await repeats a command until its reply matches pattern, since Redis announces no such state.
func (s *Server) await(pattern string, args ...any) error {
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		reply, err := s.Do(args...)
		if err == nil && wanted.MatchString(fmt.Sprint(reply)) {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("%v on %s never showed %q", args, s.Addr, pattern), err)
		}
	}
}
