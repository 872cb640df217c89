//go:build !linux

package hosts

import (
	"errors"
	"os/exec"
	"syscall"
)

var errNeedsLinux = errors.New("network namespaces need Linux: use --hosts local or ssh")

// CanSandbox fails: only Linux has namespaces.
func CanSandbox() error { return errNeedsLinux }

// Sandbox does nothing, and hosts that need it refuse to open.
func Sandbox(*exec.Cmd) {}

func furnishSandbox() (string, error) { return "", errNeedsLinux }

func shutDownExt4(string) error { return errNeedsLinux }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
