//go:build !unix

package builtin

import (
	"errors"
	"os/exec"
)

func runGroup(*exec.Cmd) error {
	return errors.New("run_python cannot be limited on this system, so it does not run")
}
