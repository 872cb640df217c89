package nodes

import (
	"errors"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

// bearableHang is a little less than the time after which a hung write ends a node's process.
const bearableHang = 9 * time.Second

// HangDisk makes every write to the node's disk wait. Its host must be a hosts.Freezer.
// The node cannot be killed until ThawDisk.
func (n *Node) HangDisk() error {
	n.note("hang the disk")
	since := time.Now()
	if err := n.Host.(hosts.Freezer).Freeze(); err != nil {
		return err
	}
	n.hungSince = since
	return nil
}

// ThawDisk undoes HangDisk, if need be. If the node may have given up meanwhile, it is left down.
func (n *Node) ThawDisk() error {
	if !n.diskHangs() {
		return nil
	}
	n.note("thaw the disk")
	err := n.Host.(hosts.Freezer).Thaw()
	if time.Since(n.hungSince) > bearableHang {
		err = errors.Join(err, n.Kill())
	}
	n.hungSince = time.Time{}
	return err
}

func (n *Node) diskHangs() bool { return !n.hungSince.IsZero() }
