package hosts

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// CanSandbox says why RunSandboxed would not work, if it would not.
func CanSandbox() error {
	if os.Geteuid() != 0 {
		return errors.New("network namespaces need root: use sudo, or --hosts local")
	}
	return nil
}

func sandbox(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWPID
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS // os/exec also makes the mounts private
}

// furnishSandbox mounts what the sandbox needs, and returns a directory in memory for the hosts.
func furnishSandbox() (string, error) {
	links, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	if os.Getpid() != 1 || slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp != 0 }) {
		return "", errors.New("refusing to change links and mounts outside a new sandbox")
	}
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return "", fmt.Errorf("mount /proc: %w", err)
	}
	if err := unix.Mount("run", "/run", "tmpfs", 0, "mode=755"); err != nil {
		return "", fmt.Errorf("mount /run: %w", err)
	}
	return sandboxRoot, nil
}

// shutDownExt4 stops all writing to the file system mounted at dir, the journal's too.
func shutDownExt4(dir string) error {
	const noLogFlush = 2
	return controlDisk(dir, "EXT4_IOC_SHUTDOWN", 0x8004587d, noLogFlush)
}

// freeze is no call of fsfreeze, which could still be at work when the guard has thawed the disks.
func freeze(dir string) error { return controlDisk(dir, "FIFREEZE", 0xc0045877, 0) }

func thaw(dir string) error { return controlDisk(dir, "FITHAW", 0xc0045878, 0) }

// controlDisk makes an ioctl on a host's disk. On any other directory it would act on
// whichever file system holds that, so it takes only a mount point that the sandbox has made.
func controlDisk(dir, name string, request uint, argument int) error {
	var self, parent unix.Stat_t
	if err := errors.Join(unix.Stat(dir, &self), unix.Stat(dir+"/..", &parent)); err != nil {
		return err
	}
	if os.Getpid() != 1 || !strings.HasPrefix(dir, sandboxRoot+"/") || self.Dev == parent.Dev {
		return fmt.Errorf("refusing %s on %s: it is not a disk that the sandbox has mounted", name, dir)
	}
	mount, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer mount.Close()
	return os.NewSyscallError(name, unix.IoctlSetPointerInt(int(mount.Fd()), request, argument))
}
