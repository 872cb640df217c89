package cluster

import (
	"fmt"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// stopServing ends the service of a node that has been removed. It stays up to say so.
func (n *Node) stopServing() {
	if !n.removed.Swap(true) {
		n.config.Logger.Warn(n.Serving().Error())
		n.running.Go(func() { n.withdraw() })
	}
}

// succeeded stops this node for good, since what it could grant, the cluster
// that has replaced its own may grant too.
func (n *Node) succeeded(successor string) {
	n.removed.Store(true)
	n.store.Update(func(i *store.Identity) { i.Successor = successor })
	n.config.Halt(errSucceeded(successor))
}

func errSucceeded(successor string) error {
	return fmt.Errorf("this node's cluster was replaced by the cluster %.40q, through a restore or `ticketd recover`, and must not run again; "+
		"empty the data directory to have this node join the new one", successor)
}
