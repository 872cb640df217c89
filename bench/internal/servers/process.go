package servers

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/bench/internal/cloud"
	"github.com/ticketd/ticketd/internal/launch"
)

const logTailBytes = 2000

// A Process is one server. It can be killed and started again.
type Process struct {
	Dir string // its data

	args, env  []string
	user       *syscall.Credential // nil for our own
	stopSignal syscall.Signal
	disk       *cloud.Disk // nil for the machine's own

	latest *launch.Process // nil before the first start
	stdin  io.Writer
}

// newProcess describes a server. Its log lies beside dir.
func (h *Host) newProcess(dir string, args ...string) *Process {
	p := &Process{Dir: dir, args: args, stopSignal: syscall.SIGKILL, disk: h.slow.disk}
	h.processes = append(h.processes, p)
	return p
}

// Start starts the process, for the first time or after Stop.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.Dir+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.command(p.args...)
	cmd.Env = append(cmd.Env, p.env...)
	cmd.Stdout, cmd.Stderr = log, log
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	start := func() { p.latest, err = launch.Start(cmd) }
	if p.disk == nil {
		start()
	} else {
		p.disk.Run(start)
	}
	return err
}

// command runs as the process's user, and with none of the caller's settings,
// since a stray TICKETD_* or ETCD_* variable would change what is measured.
func (p *Process) command(args ...string) *exec.Cmd {
	cmd := launch.Detached(args[0], args[1:]...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	cmd.SysProcAttr.Credential = p.user
	launch.EndWithParent(cmd, p.stopSignal)
	return cmd
}

// Stop kills the process and waits for its end.
func (p *Process) Stop() {
	if p.latest != nil {
		_ = p.latest.Stop(p.stopSignal, 10*time.Second) // a killed process ends with an error
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(signal syscall.Signal) error { return p.latest.Send(signal) }

// Alive returns the end of the log as an error if the process has ended.
func (p *Process) Alive() error {
	if p.latest == nil || p.latest.Running() {
		return nil
	}
	log, _ := os.ReadFile(p.Dir + ".log")
	return fmt.Errorf("%s ended (%s):\n%s", filepath.Base(p.Dir), p.latest.ProcessState, log[max(0, len(log)-logTailBytes):])
}

// Memory returns the size of the process's resident set in bytes.
func (p *Process) Memory() (int64, error) {
	if err := p.Alive(); err != nil {
		return 0, err
	}
	// Where there is a /proc, it is cheap enough to be read during a measurement.
	var size, resident int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.latest.Process.Pid))
	if _, err := fmt.Sscan(string(statm), &size, &resident); err == nil {
		return resident * int64(os.Getpagesize()), nil
	}
	text, err := launch.Output(exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.latest.Process.Pid)))
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return kib << 10, err
}

// Disk returns how many bytes the process's data takes on disk.
func (p *Process) Disk() (total int64, err error) {
	err = filepath.WalkDir(p.Dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil { // a snapshot may go while we look
			total += stat.Blocks * 512
		}
		return nil
	})
	return total, err
}

// Largest returns the highest measure, such as (*Process).Memory, of any process.
func Largest(processes []*Process, measure func(*Process) (int64, error)) (largest int64, err error) {
	for _, p := range processes {
		n, err := measure(p)
		if err != nil {
			return 0, err
		}
		largest = max(largest, n)
	}
	return largest, nil
}
