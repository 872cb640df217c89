package cluster

import "strings"

// A drill is a cluster that was restored for practice, while the real one goes on.
// The mark is a part of its ID. So every node that joins it has the mark before it
// has any state, and every backup of it has the mark too.
const drillPrefix = "drill-"

const drillWarning = "this cluster is a drill: the real cluster may issue the same IDs, so use none of them"

func isDrill(clusterID string) bool { return strings.HasPrefix(clusterID, drillPrefix) }

// Drill reports whether this node's cluster is a drill. It waits for nothing, and
// its answer is final once the node is in a cluster, which is before it can lead.
func (n *Node) Drill() bool { return isDrill(n.clusterID()) }

// FromDrill reports whether the state is that of a drill. If so, it says nothing
// of what the real cluster has issued since the drill began.
func (s *Saved) FromDrill() bool { return isDrill(s.ClusterID) }
