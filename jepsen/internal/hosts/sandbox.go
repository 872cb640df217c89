package hosts

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// sandboxRoot holds the hosts' directories. It exists only within a sandbox.
const sandboxRoot = "/run/jepsen"

// RunSandboxed runs cmd in network, mount and process namespaces of its own. It takes cmd's standard input.
//
// No packet can leave them. And when cmd ends, however it ends, the kernel kills its
// descendants and frees their mounts, loop devices and links. But it cannot kill a process
// that waits for a frozen disk, or free that disk, so a guard outside thaws the disks first.
func RunSandboxed(cmd *exec.Cmd) error {
	ended, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ended.Close()
	sandbox(cmd)
	cmd.Stdin = lifeline // cmd's children do not inherit it, so the pipe closes when cmd ends
	err = cmd.Start()
	lifeline.Close()
	if err != nil {
		return err
	}
	guard, err := startGuard(cmd.Process.Pid, ended)
	if err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return errors.Join(cmd.Wait(), guard.Wait())
}

// startGuard starts a shell that sees the mounts of a process, and thaws its disks once the pipe
// has closed. The shell outlives this program, and signals to this program's group do not reach it.
func startGuard(pid int, pipe *os.File) (*exec.Cmd, error) {
	const script = `trap '' HUP INT TERM; echo; read -r _
		for disk in ` + sandboxRoot + `/*/disk; do fsfreeze --unfreeze "$disk"; done 2>/dev/null; true`
	guard := exec.Command("nsenter", fmt.Sprintf("--mount=/proc/%d/ns/mnt", pid), "sh", "-c", script)
	guard.Stdin, guard.Stderr = pipe, os.Stderr
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	ready, err := guard.StdoutPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the guard of the disks: %w", err)
	}
	if _, err := io.ReadFull(ready, make([]byte, 1)); err != nil {
		return nil, fmt.Errorf("the guard of the disks did not start: %w", guard.Wait())
	}
	return guard, nil
}
