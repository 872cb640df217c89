// Package launch starts and stops real programs for the end-to-end tests, the chaos tests and the
// benchmarks. The product does not use it.
package launch

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Detached prepares a child that Ctrl-C does not reach, so that its parent can end things in order.
func Detached(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	EndWithParent(cmd, syscall.SIGKILL)
	return cmd
}

// Output runs cmd to its end, and returns what it printed. An error holds its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(complaint.String()))
	}
	return string(out), nil
}

// A Process is a command that has started.
type Process struct {
	*exec.Cmd
	// Send delivers a signal. Replace it if the command only relays the program, as ssh does.
	Send func(syscall.Signal) error

	exited chan struct{}
	err    error
}

// Start starts cmd.
func Start(cmd *exec.Cmd) (*Process, error) {
	err := cmd.Start()
	if err != nil {
		return nil, err
	}
	p := &Process{Cmd: cmd, exited: make(chan struct{})}
	p.Send = func(signal syscall.Signal) error { return cmd.Process.Signal(signal) }
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Signal signals the process, unless it has exited.
func (p *Process) Signal(signal syscall.Signal) error {
	if !p.Running() {
		return nil
	}
	return p.Send(signal)
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// ExitsWithin waits for the exit, and reports whether it came in time.
func (p *Process) ExitsWithin(limit time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// Wait waits for the exit, and returns nil if its status was 0. It may be called again.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Stop signals the process, kills it if it outlasts the limit, and returns what Wait does.
func (p *Process) Stop(signal syscall.Signal, limit time.Duration) error {
	err := p.Signal(signal)
	if err != nil || !p.ExitsWithin(limit) {
		_ = p.Process.Kill() // it may have just exited
	}
	return p.Wait()
}
