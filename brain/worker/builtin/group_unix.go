//go:build unix

package builtin

import (
	"os/exec"
	"syscall"
)

// runGroup runs command, and ends whatever it started along with it.
func runGroup(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	if err := command.Start(); err != nil {
		return err
	}
	err := command.Wait()
	_ = command.Cancel() // The group is usually empty by now.
	return err
}
