//go:build !linux

package hosts

import (
	"errors"
	"os/exec"
	"syscall"
)

var errNeedsLinux = errors.New("network namespaces need Linux: use --hosts local or ssh")

// Sandbox fails: only Linux has namespaces.
func Sandbox(*exec.Cmd) error { return errNeedsLinux }

func furnishSandbox() (string, error) { return "", errNeedsLinux }

func shutDownExt4(string) error { return errNeedsLinux }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
