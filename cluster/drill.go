package cluster

import "github.com/ticketd/ticketd/cluster/internal/ident"

const drillWarning = "this cluster is a drill: the real cluster may issue the same IDs, so use none of them"

func isDrill(clusterID string) bool { return ident.IsDrill(clusterID) }

// Drill reports whether this node's cluster is a drill. It waits for nothing, and
// its answer is final once the node is in a cluster, which is before it can lead.
func (n *Node) Drill() bool { return isDrill(n.clusterID()) }
