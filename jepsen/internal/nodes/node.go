package nodes

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/internal/launch"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

const stopLimit = 20 * time.Second

// Node is one ticketd server, through all its restarts.
type Node struct {
	Name  string
	Host  hosts.Host
	Place hosts.Place
	// Version is the binary that it runs. Change it only while the node is down.
	Version Version

	flags, joinFlags []string
	variables        []string // of its environment
	bug              string
	log              *os.File
	control          api.Conn
	process          *launch.Process // nil while the node is meant to be down
	paused, mayExit  bool
	hungSince        time.Time // zero unless its disk hangs
	newcomer         bool      // it was wiped, and is not yet known to be a committed voter again
}

// Up reports whether the node runs, and neither it nor its disk is frozen.
func (n *Node) Up() bool {
	return n.process != nil && n.process.Running() && !n.paused && !n.diskHangs()
}

// Sound reports whether the node is up, and has been given no reason to exit.
func (n *Node) Sound() bool { return n.Up() && !n.mayExit }

// Start starts the node with the flags that it first had, unless it runs already.
func (n *Node) Start() error { return n.start(n.joinFlags) }

// StartAlone starts the node with no word of the others, so that an empty one waits to be added.
func (n *Node) StartAlone() error { return n.start(nil) }

func (n *Node) start(extra []string) (err error) {
	if n.process != nil {
		return nil
	}
	n.note("start " + n.Version.String())
	n.process, err = hosts.Start(n.Host, n.log, slices.Concat(n.ticketd("server"), n.flags, extra)...)
	return err
}

// ticketd returns a command line for the node's binary.
func (n *Node) ticketd(args ...string) []string {
	env := []string{"env", build.ClockVariable + "=" + n.ClockFile(), build.BugVariable + "=" + n.bug}
	return slices.Concat(env, n.variables, []string{n.binary()}, args)
}

// Kill ends the node with SIGKILL.
func (n *Node) Kill() error { return Kill(n) }

// Kill ends the nodes with SIGKILL, as nearly at once as it can.
func Kill(nodes ...*Node) error {
	if err := Each(nodes, func(n *Node) error { return n.signal(syscall.SIGKILL) }); err != nil {
		return err
	}
	return Each(nodes, func(n *Node) error { return n.reap(false) })
}

// Stop asks the node to stop, and reports it if that goes badly.
func (n *Node) Stop() error {
	if err := n.signal(syscall.SIGTERM); err != nil {
		return err
	}
	return n.reap(true)
}

func (n *Node) reap(wantClean bool) error {
	if n.process == nil {
		return nil
	}
	if !n.process.ExitsWithin(stopLimit) {
		return fmt.Errorf("%s still ran %s after it was told to stop", n.Name, stopLimit)
	}
	err := n.process.Wait()
	n.control.Close()
	n.process, n.paused, n.mayExit = nil, false, false
	if wantClean && err != nil {
		return fmt.Errorf("%s did not stop cleanly (%w): %s", n.Name, err, n.lastWords())
	}
	return nil
}

// Pause freezes the node's process.
func (n *Node) Pause() error {
	n.paused = true
	return n.signal(syscall.SIGSTOP)
}

// Resume undoes Pause.
func (n *Node) Resume() error {
	n.paused = false
	return n.signal(syscall.SIGCONT)
}

func (n *Node) signal(signal syscall.Signal) error {
	if n.process == nil {
		return nil
	}
	if err := n.crash(); err != nil {
		return err
	}
	n.note(signal.String())
	return n.process.Signal(signal)
}

// AllowExit says that the process has been given a reason to exit by itself.
func (n *Node) AllowExit() { n.mayExit = true }

// crash returns an error if the node has exited without a reason.
func (n *Node) crash() error {
	if n.process == nil || n.process.Running() || n.mayExit || n.diskHangs() {
		return nil
	}
	return fmt.Errorf("%s exited by itself (%w): %s", n.Name, cmp.Or(n.process.Wait(), errors.New("exit status 0")), n.lastWords())
}

// Wipe deletes the data directory of a node that is down.
func (n *Node) Wipe() error {
	n.note("wipe")
	n.newcomer = true
	return n.Run("rm -rf " + hosts.Quote(n.dataDir()))
}

// Run runs a shell script on the node's host.
func (n *Node) Run(script string) error {
	_, err := hosts.Run(n.Host, script)
	return err
}

// WriteFile replaces a file on the node's host in one step. Only its owner may read it.
func (n *Node) WriteFile(name, content string) error {
	cmd := n.Host.Command(fmt.Sprintf("umask 077 && cat > %[1]s.new && mv %[1]s.new %[1]s", hosts.Quote(name)))
	cmd.Stdin = strings.NewReader(content)
	_, err := launch.Output(cmd)
	return err
}

// ClockFile is where a binary built with a jumping clock reads its offset.
func (n *Node) ClockFile() string { return n.file("clock") }

func (n *Node) file(name string) string { return path.Join(n.Place.Dir, name) }

func (n *Node) dataDir() string { return path.Join(n.Place.Disk, "data") }

// Call makes a call that is no part of the history.
func (n *Node) Call(req api.Request, timeout time.Duration, reply any) api.Result {
	return n.control.Do(req, timeout, reply)
}

// WatchLog returns a function that reports whether the node has logged text since now.
func (n *Node) WatchLog(text string) func() bool {
	from := n.logSize()
	return func() bool { return bytes.Contains(n.logFrom(from), []byte(text)) }
}

func (n *Node) logSize() int64 {
	info, err := n.log.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

func (n *Node) logFrom(offset int64) []byte {
	text, _ := io.ReadAll(io.NewSectionReader(n.log, offset, n.logSize()-offset)) // as much as can be read
	return text
}

// lastWords returns the line that says why the node exited.
func (n *Node) lastWords() string {
	text := string(n.logFrom(max(0, n.logSize()-1<<20)))
	if at := strings.LastIndex(text, "\npanic: "); at >= 0 {
		line, _, _ := strings.Cut(text[at+1:], "\n")
		return line
	}
	text = strings.TrimSpace(text)
	return text[strings.LastIndex(text, "\n")+1:]
}

// note puts what the harness does between the node's own log lines.
func (n *Node) note(event string) {
	fmt.Fprintf(n.log, "%s jepsen: %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), event)
}

// Each does something to each node in turn, up to the first error.
func Each(nodes []*Node, do func(*Node) error) error {
	for _, node := range nodes {
		if err := do(node); err != nil {
			return err
		}
	}
	return nil
}
