package nodes

import (
	"fmt"
	"strings"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

// operate runs a ticketd command on the node's host, and returns what it printed. The node's log gets that too.
func (n *Node) operate(args ...string) (string, error) {
	out, err := hosts.Run(n.Host, hosts.Quote(n.ticketd(args...)...))
	n.note("ticketd " + strings.Join(args[:2], " ") + "\n" + strings.TrimSpace(out))
	return out, err
}

// Restore makes the node's empty directory a new cluster. It takes --force, since the archive's last record is fresh.
func (n *Node) Restore(from *Archive) error {
	_, err := n.operate("archive", "restore", from.URL(), "--data-dir", n.dataDir(), "--name", n.Name, "--force")
	return err
}

// Recover is Restore for a node that has kept its directory.
func (n *Node) Recover(with *Archive) error {
	_, err := n.operate("recover", "--archive", with.URL(), "--data-dir", n.dataDir(), "--force")
	return err
}

// ArchiveState returns the word by which the node describes the archive, such as "enabled".
func (n *Node) ArchiveState() (string, error) {
	var archive struct{ State string }
	if err := n.Call(api.Get("/v1/archive"), askTimeout, &archive).Err(); err != nil {
		return "", fmt.Errorf("%s did not describe the archive: %w", n.Name, err)
	}
	return archive.State, nil
}

// CopyData copies the data directory of a node that is down, as a snapshot of its disk would.
func (n *Node) CopyData() error {
	n.note("copy the data")
	return n.Run("cp -Rp " + hosts.Quote(n.dataDir(), n.file("copy")))
}

// RollBack puts that copy in the place of the data directory. The node must be down.
func (n *Node) RollBack() error {
	n.note("roll the data back")
	return n.Run("rm -rf " + hosts.Quote(n.dataDir()) + "\nmv " + hosts.Quote(n.file("copy"), n.dataDir()))
}
