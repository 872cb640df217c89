//go:build !linux

package servers

import "syscall"

// endWithParent does nothing, for only Linux offers it.
func endWithParent(*syscall.SysProcAttr, syscall.Signal) {}
