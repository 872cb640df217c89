//go:build !linux

package hosts

import (
	"errors"
	"os/exec"
)

var errNeedsLinux = errors.New("network namespaces need Linux: use --hosts local or ssh")

// CanSandbox fails: only Linux has namespaces.
func CanSandbox() error { return errNeedsLinux }

func sandbox(*exec.Cmd) {}

func furnishSandbox() (string, error) { return "", errNeedsLinux }

func shutDownExt4(string) error { return errNeedsLinux }

func freeze(string) error { return errNeedsLinux }

func thaw(string) error { return errNeedsLinux }
