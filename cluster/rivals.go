package cluster

import (
	"slices"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	decide "github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/internal/problem"
)

// isLoner reports whether this node is the only voter that its cluster has ever had.
func (r *replica) isLoner() bool {
	voters, identity := r.members().voters(), r.store.Identity()
	return !identity.Grown && len(voters) == 1 && voters.has(r.id) && !isDrill(identity.Cluster)
}

// mayLead reports false while this node has yet to ask its seeds, or has found a rival among them.
func (r *replica) mayLead() bool {
	return r.rivalry.Load() == nil && (r.seedsAsked.Load() || !r.isLoner())
}

// markTried comes before a node first serves as leader.
func (r *replica) markTried() {
	if r.store.Identity().Untried {
		r.store.Update(func(i *store.Identity) { i.Untried = false })
		r.gossip.SetTried()
	}
}

// noteGrowth ends the search for rivals for good, once the cluster has a second voter.
func (r *replica) noteGrowth() {
	if len(r.members().voters()) > 1 && !r.store.Identity().Grown {
		r.store.Update(func(i *store.Identity) { i.Grown = true })
	}
}

// checkRivals keeps a loner out of service while its seeds answer for another cluster.
func (r *replica) checkRivals(seeds []gossip.Seed) {
	defer r.seedsAsked.Store(true)
	if !r.isLoner() {
		r.rivalry.Store(nil)
		return
	}
	for i, seed := range seeds {
		seeds[i].Strangers = slices.DeleteFunc(seed.Strangers, func(m gossip.Member) bool { return isDrill(m.Cluster) })
	}
	identity := r.store.Identity()
	loner := decide.Loner{Untried: identity.Untried, Predecessors: identity.Predecessors, Forerunners: identity.Forerunners}
	reason, forerunners := loner.Rivals(seeds)
	if reason != "" {
		r.rivalry.Store(problem.From(problem.New(problem.NoQuorum, "%s", reason)))
		r.logs.warn(reason)
	}
	r.store.Update(func(i *store.Identity) { i.Forerunners = forerunners })
	if reason == "" {
		r.rivalry.Store(nil)
	}
}
