// Package hosts provides the machines that nodes run on: this one, network
// namespaces on this one, or others over ssh.
package hosts

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ticketd/ticketd/internal/launch"
)

// Host is a machine for one node.
type Host interface {
	// Place says where on the machine the node lives.
	Place() Place
	// Command prepares a shell script to run on the machine.
	Command(script string) *exec.Cmd
	// Signal signals a process that Command started.
	Signal(pid int, signal syscall.Signal) error
}

// PowerCutter is a Host that has the Power ability.
type PowerCutter interface {
	// CutPower drops every write that was not synced. The node must be dead.
	CutPower() error
}

// Freezer is a Host that has the Freeze ability.
type Freezer interface {
	// Freeze makes every write to Place.Disk wait until Thaw. Not even SIGKILL ends that wait.
	Freeze() error
	Thaw() error
}

// Ability is a set of things that hosts allow beyond signals and files.
type Ability int

// The abilities.
const (
	Firewall    Ability = 1 << iota // scripts may run nft, and it affects this host alone
	SmallDisk                       // Place.Disk is a file system of its own that may be filled
	Power                           // the host is a PowerCutter
	Freeze                          // the host is a Freezer
	SharedFiles                     // the hosts and this program see each other's files
)

// Binaries are the paths of the ticketds that a node may run.
type Binaries struct {
	Today    string
	Released string // empty unless a fault needs it
}

// Place is a node's addresses and files.
type Place struct {
	IP       string
	Port     int // the first of portsPerNode
	Binaries Binaries
	Dir      string // for the harness's own files
	Disk     string // holds the data directory
}

const (
	portsPerNode = 4
	defaultPort  = 7400
)

// HTTPAddr returns the address of the node's HTTP API.
func (p Place) HTTPAddr() string { return p.addr(0) }

// RaftAddr returns the address of the node's peer port.
func (p Place) RaftAddr() string { return p.addr(1) }

// GossipAddr returns the address of the node's gossip port.
func (p Place) GossipAddr() string { return p.addr(2) }

// RESPAddr returns the address set aside for the Redis protocol.
func (p Place) RESPAddr() string { return p.addr(3) }

func (p Place) addr(offset int) string { return net.JoinHostPort(p.IP, strconv.Itoa(p.Port+offset)) }

// Options says which hosts to open.
type Options struct {
	Kind      string
	Count     int
	Binaries  Binaries // to install
	Needs     Ability  // what the run's faults will use
	SSHConfig string   // for ssh hosts: an ssh_config file, if not the user's own
	SSHHosts  []string // for ssh hosts: NAME=IP or IP of each
}

// Kind is a kind of host.
type Kind struct {
	Can Ability
	// Sandboxed hosts can only be opened by a process that RunSandboxed started.
	Sandboxed bool
	open      func(*Set, Options) error
}

var kinds = map[string]Kind{
	"local": {open: openLocal, Can: SharedFiles},
	"netns": {open: openNamespaces, Can: Firewall | SmallDisk | Power | Freeze | SharedFiles, Sandboxed: true},
	"ssh":   {open: openSSH, Can: Firewall},
	"sshd":  {open: openSSHD, Can: Firewall, Sandboxed: true},
}

// Find returns the kind of host with this name.
func Find(name string) (Kind, error) {
	kind, ok := kinds[name]
	if !ok {
		return Kind{}, fmt.Errorf("no hosts of kind %q: choose local, netns, ssh or sshd", name)
	}
	return kind, nil
}

// Set is the hosts of one run.
type Set struct {
	Hosts    []Host
	cleanups []func() error
}

// Open prepares the hosts. The caller must Close them.
func Open(options Options) (*Set, error) {
	kind, err := Find(options.Kind)
	if err != nil {
		return nil, err
	}
	set := &Set{}
	if err := kind.open(set, options); err != nil {
		return nil, errors.Join(err, set.Close())
	}
	return set, nil
}

// Close removes all that Open made. The nodes must be dead.
func (s *Set) Close() error {
	var err error
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}

func (s *Set) onClose(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

// Run runs a script on the host, up to its first failing command, and returns what it printed.
func Run(host Host, script string) (string, error) {
	return launch.Output(host.Command("set -e\n" + script))
}

// Quote makes each word one word to a shell.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
