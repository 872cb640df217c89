package standing

import (
	"context"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
)

// A restored cluster and the one that it came from must not both run, since each
// could grant what the other does. If they meet, one stops for good.
//
// That is normally the old one. But a restore may be a mistake, made while the old cluster is well. So a restored
// node starts on probation: it issues nothing, and stops no other node. If a leader of the old cluster calls
// meanwhile, the restored node yields. A leader is the sign of a live majority because it steps down without one.

const (
	ProbationTime = 3 * time.Second
	probationStep = 100 * time.Millisecond
	// probationElections is how many election time-outs old nodes get, beyond
	// ProbationTime, to elect a leader if they call without one.
	probationElections = 3

	ProbationWarning = "this node was restored or recovered, and issues nothing for its first seconds, in case the old cluster still runs"
)

// PredecessorCalled is told of each call, during a probation, from a node of a cluster that this one replaces.
func (k *Keeper) PredecessorCalled(cluster string, leads bool) {
	k.oldNodeCalled.Store(true)
	if leads {
		k.oldLeader.Store(&cluster)
	}
}

// PassProbation listens for the old cluster, if the node is on probation. Only the end of a
// probation is stored, so one that a crash cuts short starts again in full.
func (k *Keeper) PassProbation(ctx context.Context, electionTimeout time.Duration) {
	if !k.store.Identity().Probation {
		return
	}
	k.logger.Info(ProbationWarning)
	// Counting steps leaves out time in which the process was paused, and heard nothing.
	length := ProbationTime
	for listened := time.Duration(0); listened < length; listened += probationStep {
		if !wait.Sleep(ctx, probationStep) {
			return
		}
		if cluster := k.oldLeader.Load(); cluster != nil {
			k.Become(yielded(*cluster))
			return
		}
		if k.oldNodeCalled.Load() {
			length = ProbationTime + probationElections*electionTimeout
		}
	}
	k.store.Update(func(i *store.Identity) { i.Probation = false })
	k.mu.Lock()
	defer k.mu.Unlock()
	k.reconsider()
}
