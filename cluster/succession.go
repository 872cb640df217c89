package cluster

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// A restored cluster and the one that it came from must not both run, since each
// could grant what the other does. If they meet, one stops for good.
//
// That is normally the old one. But a restore may be a mistake, made while the old
// cluster is well. So a restored node starts on probation: it issues nothing, and
// stops no other node. If a leader of the old cluster calls meanwhile, the restored
// node yields. A leader is the sign of a live majority because it steps down without
// one, and because every release calls its members in the same way.

const (
	probationTime = 3 * time.Second
	probationStep = 100 * time.Millisecond
	// probationElections is how many election time-outs old nodes get, beyond
	// probationTime, to elect a leader if they call without one.
	probationElections = 3

	probationWarning = "this node was restored or recovered, and issues nothing for its first seconds, in case the old cluster still runs"
)

// oldCalls is what a node on probation has heard from the clusters that it replaces.
type oldCalls struct {
	any    atomic.Bool
	leader atomic.Pointer[string] // the cluster of a leader that has called
}

func (c *oldCalls) note(cluster string, leads bool) {
	c.any.Store(true)
	if leads {
		c.leader.Store(&cluster)
	}
}

// passProbation reports whether this node may go on to lead. Only the end of a
// probation is stored, so one that a crash cuts short starts again in full.
func (r *replica) passProbation() bool {
	if !r.store.Identity().Probation {
		return true
	}
	r.config.Logger.Info(probationWarning)
	// Counting steps leaves out time in which the process was paused, and heard nothing.
	for listened := time.Duration(0); listened < r.probationLength(); listened += probationStep {
		if !sleep(r.ctx, probationStep) {
			return false
		}
		if cluster := r.oldCalls.leader.Load(); cluster != nil {
			r.stopForGood(errYielded(*cluster), func(i *store.Identity) { i.YieldedTo = *cluster })
			return false
		}
	}
	r.store.Update(func(i *store.Identity) { i.Probation = false })
	return true
}

func (r *replica) probationLength() time.Duration {
	if r.oldCalls.any.Load() {
		return probationTime + probationElections*r.config.ElectionTimeout
	}
	return probationTime
}

// replaced returns the clusters whose nodes must stop if they call this one's.
func replaced(i store.Identity) []string {
	if i.Probation {
		return nil
	}
	return i.Predecessors
}

// succeeded is called when another cluster says that it has replaced this node's.
func (r *replica) succeeded(successor string) {
	r.stopForGood(errSucceeded(successor), func(i *store.Identity) { i.Successor = successor })
}

// stopForGood ends the process, and marks the directory so that it does not start again.
func (r *replica) stopForGood(reason error, mark func(*store.Identity)) {
	r.refuseAll(reason)
	r.store.Update(mark)
	r.config.Halt(reason)
}

// checkSuccession returns the reason for which a node has stopped for good, if it has.
func checkSuccession(i store.Identity) error {
	switch {
	case i.Successor != "":
		return errSucceeded(i.Successor)
	case i.YieldedTo != "":
		return errYielded(i.YieldedTo)
	}
	return nil
}

func errSucceeded(successor string) error {
	return fmt.Errorf("this node's cluster was replaced by the cluster %.40q, through a restore or `ticketd recover`, and must not run again. "+
		"Its data directory is whole; keep it until you are sure of the new cluster. To join that one, start this node on a new directory. "+
		"If the replacement was a mistake, stop the new cluster and see `ticketd recover --force`", successor)
}

func errYielded(cluster string) error {
	return fmt.Errorf("this node was restored or recovered from the cluster %.40q, which still runs with a majority, so this node has issued nothing and will not start again. "+
		"To join that cluster, start this node on a new directory. To replace it, stop all its nodes first, and restore again or see `ticketd recover --force`", cluster)
}
