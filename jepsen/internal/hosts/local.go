package hosts

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/ticketd/ticketd/internal/launch"
)

// Local ports lie below the range that the kernel gives to outgoing
// connections, which could otherwise take the port of a node that is down.
const (
	firstLocalPort = 18400
	lastLocalPort  = 18999
	portsPerRun    = 50 // for two clusters of five, and the host of an archive
)

// local is a directory and some loopback ports on this machine.
type local struct{ place Place }

func (l local) Place() Place { return l.place }

func (local) Command(script string) *exec.Cmd { return launch.Detached("sh", "-c", script) }

func (local) Signal(pid int, signal syscall.Signal) error {
	if err := syscall.Kill(pid, signal); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

func openLocal(set *Set, options Options) error {
	root, err := set.tempDir()
	if err != nil {
		return err
	}
	port, err := set.reservePorts()
	if err != nil {
		return err
	}
	for i := range options.Count {
		place, err := makePlace(root, i, "127.0.0.1", port+i*portsPerNode, options.Binaries)
		if err != nil {
			return err
		}
		set.Hosts = append(set.Hosts, local{place})
	}
	return nil
}

func (s *Set) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "jepsen-")
	if err == nil {
		s.onClose(func() error { return os.RemoveAll(dir) })
	}
	return dir, err
}

func makePlace(root string, index int, ip string, port int, binaries Binaries) (Place, error) {
	dir := filepath.Join(root, fmt.Sprint("n", index+1))
	place := Place{IP: ip, Port: port, Binaries: binaries, Dir: dir, Disk: filepath.Join(dir, "disk")}
	return place, os.MkdirAll(place.Disk, 0o755)
}

// reservePorts returns the first of a stretch of free ports. It keeps listening
// on the one before them, which tells other runs that the stretch is taken.
func (s *Set) reservePorts() (int, error) {
	for port := firstLocalPort; port+portsPerRun-1 <= lastLocalPort; port += portsPerRun {
		claim, err := listen(port)
		if err != nil {
			continue
		}
		if allFree(port+1, port+portsPerRun-1) {
			s.onClose(claim.Close)
			return port + 1, nil
		}
		claim.Close()
	}
	return 0, fmt.Errorf("no %d free ports in a row between %d and %d", portsPerRun, firstLocalPort, lastLocalPort)
}

func allFree(first, last int) bool {
	for port := first; port <= last; port++ {
		listener, err := listen(port)
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}

func listen(port int) (net.Listener, error) { return net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)) }
