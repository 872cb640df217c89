package hosts

import (
	"bufio"
	"fmt"
	"os"
	"syscall"
)

// Process is a program that runs on a host.
type Process struct {
	host   Host
	pid    int
	exited chan struct{}
	err    error
}

// Start runs the command line on the host, with its output going to log.
func Start(host Host, log *os.File, words ...string) (*Process, error) {
	// The shell reports its process ID, as the host knows it, and then becomes the program.
	cmd := host.Command("echo $$; exec " + Quote(words...) + " >&2")
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{host: host, exited: make(chan struct{})}
	if _, err := fmt.Fscanln(bufio.NewReader(stdout), &p.pid); err != nil || p.pid <= 1 {
		_ = cmd.Process.Kill() // it has most likely exited already
		return nil, fmt.Errorf("%s did not start (see %s): %w", words[0], log.Name(), cmd.Wait())
	}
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
	return p.host.Signal(p.pid, signal)
}

// Exited is closed when the process has exited.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the exit, and returns nil if its status was 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}
