//go:build !linux

package launch

import (
	"os/exec"
	"syscall"
)

// EndWithParent does nothing, for only Linux offers it.
func EndWithParent(*exec.Cmd, syscall.Signal) {}
