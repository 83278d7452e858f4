package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/taskagent/task-agent/internal/redistest"
)

// patience bounds every wait, generously enough for a machine that is busy with other work.
const patience = 2 * time.Minute

var loopbackURL = regexp.MustCompile(`listening.*(http://127\.0\.0\.1:\d+)`)

// process is a server that the benchmark started.
type process struct {
	url  string
	pid  int
	stop func()
}

// startProcess returns once the command logs its address. It runs in dir and sees only env, so it reads none of the
// user's settings. What it logs later, beyond information, goes to complaints.
func startProcess(ctx context.Context, complaints io.Writer, dir string, env []string, name string, args ...string) (*process, error) {
	ctx, cancel := context.WithCancel(ctx)
	command := exec.CommandContext(ctx, name, args...)
	command.Dir, command.Env, command.SysProcAttr = dir, env, redistest.DieWithParent()
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	log, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	stop := func() {
		cancel()
		_ = command.Wait() // It reports the signal.
	}
	defer time.AfterFunc(patience, cancel).Stop()
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := loopbackURL.FindStringSubmatch(lines.Text()); match != nil {
			go func() {
				for lines.Scan() {
					if !strings.Contains(lines.Text(), "level=INFO") && !strings.Contains(lines.Text(), " risk=") {
						fmt.Fprintln(complaints, lines.Text())
					}
				}
			}()
			return &process{url: match[1], pid: command.Process.Pid, stop: stop}, nil
		}
		fmt.Fprintln(&said, lines.Text())
	}
	stop()
	return nil, fmt.Errorf("%s did not start:\n%s", name, &said)
}
