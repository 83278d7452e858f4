// Package suites says which tests this machine leaves out.
package suites

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestOutsidePrograms(t *testing.T) {
	for _, need := range [][2]string{
		{"redis-server", "the Redis store and several nodes"},
		{"python3", "the action agent's Python tool"},
	} {
		t.Run(need[0], func(t *testing.T) {
			if _, err := exec.LookPath(need[0]); err == nil {
				return
			}
			reason := fmt.Sprintf("left out: the tests of %s, since %s is not installed", need[1], need[0])
			if os.Getenv("CI") == "true" {
				t.Fatal(reason)
			}
			leaveOut(t, reason)
		})
	}
}

func TestChecksOutsideGo(t *testing.T) {
	checks, err := fs.Glob(os.DirFS("../../.ci/checks"), "*")
	if err != nil || len(checks) == 0 {
		t.Fatal("no checks in .ci/checks: ", err)
	}
	leaveOut(t, "left out: the checks that .ci/run makes with other tools: "+strings.Join(checks, ", "))
}

// leaveOut also writes to the terminal itself, because `go test ./...` hides what a passing package prints.
func leaveOut(t *testing.T, reason string) {
	t.Helper()
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = fmt.Fprintln(terminal, reason)
		_ = terminal.Close()
	}
	t.Skip(reason)
}
