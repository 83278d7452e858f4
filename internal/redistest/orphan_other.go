//go:build !linux

package redistest

import "syscall"

// DieWithParent asks for nothing, since only Linux can end a process with its parent.
func DieWithParent() *syscall.SysProcAttr { return nil }
