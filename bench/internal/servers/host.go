// Package servers builds, starts and stops the real servers that are measured,
// all on loopback, and connects load clients to them.
package servers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/internal/launch"
)

const (
	portCount    = 600
	startTimeout = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// A Host is this machine. It owns the processes and files that it makes.
type Host struct {
	// Versions names each peer that has been started since the last Reset.
	Versions []string

	ctx       context.Context
	root, dir string
	profiling bool

	firstPort, portsTried int
	built                 map[string]string
	processes             []*Process
	connections           []io.Closer
	slow                  slowness
}

// NewHost prepares to run the servers of the repository at root, with their data
// below parent. With profiling, ticketd is built so that it can be profiled.
func NewHost(ctx context.Context, root, parent string, firstPort int, profiling bool) (*Host, error) {
	dir, err := os.MkdirTemp(parent, "ticketd-bench-")
	if err != nil {
		return nil, err
	}
	h := &Host{ctx: ctx, root: root, dir: dir, profiling: profiling, firstPort: firstPort, built: map[string]string{}}
	return h, os.Chmod(dir, 0o711) // PostgreSQL may run as another user
}

// Reset ends every process and removes its data.
func (h *Host) Reset() {
	for _, p := range h.processes {
		p.Stop()
	}
	for _, conn := range h.connections {
		conn.Close()
	}
	h.processes, h.connections, h.Versions, h.slow = nil, nil, nil, slowness{}
	os.RemoveAll(filepath.Join(h.dir, "data"))
}

// Close also removes what was built.
func (h *Host) Close() {
	h.Reset()
	os.RemoveAll(h.dir)
}

// TempDir makes a directory that lasts until Reset.
func (h *Host) TempDir(name string) (string, error) {
	data := filepath.Join(h.dir, "data")
	if err := errors.Join(os.MkdirAll(data, 0o711), os.Chmod(data, 0o711)); err != nil {
		return "", err
	}
	return os.MkdirTemp(data, name+"-")
}

// addrs returns free loopback addresses. They come from a fixed range, not from
// the kernel's, where a client could take the port of a node that is restarting.
func (h *Host) addrs(count int) (addrs []string, err error) {
	for range portCount {
		addr := "127.0.0.1:" + strconv.Itoa(h.firstPort+h.portsTried%portCount)
		h.portsTried++
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			if addrs = append(addrs, addr); len(addrs) == count {
				return addrs, nil
			}
		}
	}
	return nil, fmt.Errorf("too few of the %d ports from %d are free; give another -port", portCount, h.firstPort)
}

// Run runs a program to its end and returns what it printed.
func (h *Host) Run(program string, args ...string) (string, error) {
	out, err := launch.Output(exec.CommandContext(h.ctx, program, args...))
	return strings.TrimSpace(out), err
}

// Commit names the last commit that changed more than pages and saved results. Outside a git checkout it is "unknown".
func (h *Host) Commit() string {
	commit, err := h.Run("git", "-C", h.root, "log", "-1", "--format=%h", "--", ".", ":!*.md", ":!docs", ":!bench/results")
	if err != nil {
		return "unknown"
	}
	return commit
}

// build compiles a package of the module in dir, once.
func (h *Host) build(dir, pkg string, flags ...string) (string, error) {
	if h.built[pkg] == "" {
		binary := filepath.Join(h.dir, filepath.Base(pkg))
		args := append(append([]string{"build", "-C", filepath.Join(h.root, dir), "-o", binary}, flags...), pkg)
		if _, err := h.Run("go", args...); err != nil {
			return "", err
		}
		h.built[pkg] = binary
	}
	return h.built[pkg], nil
}

// ErrMissing marks a program that is not installed.
var ErrMissing = errors.New("is not installed")

// Find looks for a program on PATH, and then where Debian keeps PostgreSQL's.
// The error names pkg, the package that holds it.
func Find(program, pkg string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program); len(paths) > 0 {
		return paths[len(paths)-1], nil
	}
	return "", fmt.Errorf("%s %w: run `apt-get install %s` or `brew install %[3]s`, or put it on PATH", program, ErrMissing, pkg)
}

// await polls until ready returns nil, and gives up at once if a process ends.
func (h *Host) await(what string, processes []*Process, ready func() error) error {
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(pollInterval) {
		err := ready()
		if err == nil {
			return nil
		}
		for _, p := range processes {
			if err := p.Alive(); err != nil {
				return err
			}
		}
		if h.ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("waiting for %s: %w", what, errors.Join(err, h.ctx.Err()))
		}
	}
}

func listening(addr string) func() error {
	return func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err
	}
}
