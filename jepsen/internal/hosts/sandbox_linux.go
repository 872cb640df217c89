package hosts

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// CanSandbox says why Sandbox would not work, if it would not.
func CanSandbox() error {
	if os.Geteuid() != 0 {
		return errors.New("network namespaces need root: use sudo, or --hosts local")
	}
	return nil
}

// Sandbox makes cmd start in network, mount and process namespaces of its own.
//
// No packet can leave them. And when cmd ends, however it ends, the kernel kills
// its descendants and frees their mounts, loop devices and links.
func Sandbox(cmd *exec.Cmd) {
	cmd.SysProcAttr = childAttributes()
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
	return "/run/jepsen", nil
}

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// shutDownExt4 stops all writing to the file system mounted at dir, the journal's too.
func shutDownExt4(dir string) error {
	const (
		ext4IocShutdown = 0x8004587d
		noLogFlush      = 2
	)
	// On a plain directory, the ioctl would stop whichever file system holds it.
	var self, parent unix.Stat_t
	if err := errors.Join(unix.Stat(dir, &self), unix.Stat(dir+"/..", &parent)); err != nil {
		return err
	}
	if self.Dev == parent.Dev {
		return fmt.Errorf("refusing to cut the power of %s: it is not a mount point", dir)
	}
	mount, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer mount.Close()
	return os.NewSyscallError("EXT4_IOC_SHUTDOWN", unix.IoctlSetPointerInt(int(mount.Fd()), ext4IocShutdown, noLogFlush))
}
