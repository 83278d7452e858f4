// Package suites says which tests this machine leaves out.
package suites

import (
	"fmt"
	"os"
	"os/exec"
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
			tell(reason)
			t.Skip(reason)
		})
	}
}

// tell writes to the terminal itself, because `go test ./...` hides what a passing package prints.
func tell(line string) {
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil && !testing.Verbose() {
		_, _ = fmt.Fprintln(terminal, line)
		_ = terminal.Close()
	}
}
