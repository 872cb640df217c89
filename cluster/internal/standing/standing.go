// Package standing says whether a node serves, votes or exits.
//
// A node has one [Standing] at a time. Whatever finds a reason to change it tells the node's [Keeper],
// which alone stores the reason, takes the node out of Raft, or ends the process.
package standing

import (
	"fmt"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/internal/problem"
)

// A Phase is a kind of standing. A node moves among the first three, and otherwise only down this list.
type Phase int

const (
	// Starting is for a new cluster of one that has yet to ask its seeds, or is on probation after a restore.
	// It does not lead, so requests wait as they do during an election.
	Starting Phase = iota
	// Rivalled is for a new cluster of one whose seeds answer for another cluster. It refuses every request until that ends.
	Rivalled
	// InService is the usual standing, also of a node that is looking for a cluster.
	InService
	// Leaving is for a node that has been told to stop. It is not ready, but serves and votes to the end.
	Leaving
	// Out is for a node that was removed, or has found that its data cannot be trusted.
	// It neither serves nor votes, even after a restart, but stays up to say why.
	Out
	// Exiting is for a node whose whole cluster must not run. The process ends.
	Exiting
)

// A Standing is a phase, and the reason for it.
type Standing struct {
	Phase Phase
	// Refusal is the answer to every request, even one that the node's memory could serve. It is nil if the node serves.
	Refusal error
	// Fault is set if the node has stopped itself.
	Fault store.Fault

	mark func(*store.Identity) // makes it last through a restart
}

// Leads reports whether the node may serve as leader.
func (s Standing) Leads() bool { return s.Phase == InService || s.Phase == Leaving }

// Votes reports whether the node takes part in Raft.
func (s Standing) Votes() bool { return s.Phase < Out }

// yieldsTo reports whether next may take the place of this standing.
func (s Standing) yieldsTo(next Standing) bool {
	switch next.Phase {
	case Starting, InService:
		return s.Phase <= Rivalled
	case Rivalled:
		return s.Phase <= Leaving
	case Leaving:
		return s.Phase == InService // from an earlier phase, it would begin to serve
	default:
		return s.Phase < next.Phase // the first reason stands
	}
}

func refusal(format string, args ...any) error { return problem.New(problem.NoQuorum, format, args...) }

// Removed is the standing of a node that is no longer a member.
func Removed() Standing {
	return Standing{
		Phase: Out,
		Refusal: refusal("this node was removed from its cluster; use another. " +
			"To bring it back, stop it, empty its data directory and start it again"),
		mark: func(i *store.Identity) { i.Removed = true },
	}
}

// The kinds of fault.
const (
	Copied     = "copied"      // another process has run from a copy of its data directory
	RolledBack = "rolled_back" // it has less of the log than it once confirmed
	Diverged   = "diverged"    // it has applied something else than the majority
)

// Faulty is the standing of a node whose data cannot be trusted.
func Faulty(kind, format string, args ...any) Standing {
	fault := store.Fault{Kind: kind, Detail: fmt.Sprintf(format, args...)}
	return Standing{
		Phase: Out,
		Refusal: refusal("this node has stopped serving and voting, because %s. "+
			"Keep its data directory, and start it on a new one; it then joins as a new node", fault.Detail),
		Fault: fault,
		mark:  func(i *store.Identity) { i.Fault = fault },
	}
}

// Replaced is the standing of a node whose cluster has been restored or recovered as another.
func Replaced(successor string) Standing {
	return Standing{
		Phase: Exiting,
		Refusal: refusal("this node's cluster was replaced by the cluster %.40q, through a restore or `ticketd recover`, "+
			"and must not run again. Its data directory is whole; keep it until you are sure of the new cluster. "+
			"To join that one, start this node on a new directory. "+
			"If the replacement was a mistake, stop the new cluster and see `ticketd recover --force`", successor),
		mark: func(i *store.Identity) { i.Successor = successor },
	}
}

// yielded is the standing of a restored node that has found its old cluster alive.
func yielded(cluster string) Standing {
	return Standing{
		Phase: Exiting,
		Refusal: refusal("this node was restored or recovered from the cluster %.40q, which still runs with a majority, "+
			"so this node has issued nothing and will not start again. To join that cluster, start this node on a new directory. "+
			"To replace it, stop all its nodes first, and restore again or see `ticketd recover --force`", cluster),
		mark: func(i *store.Identity) { i.YieldedTo = cluster },
	}
}

// Halted ends the process, and leaves no mark: the next start finds the reason again, if it still holds.
func Halted(reason error) Standing { return Standing{Phase: Exiting, Refusal: refusal("%v", reason)} }

// Stored returns the standing in which a node starts, by its data directory.
func Stored(i store.Identity) Standing {
	switch {
	case i.Successor != "":
		return Replaced(i.Successor)
	case i.YieldedTo != "":
		return yielded(i.YieldedTo)
	case i.Removed:
		return Removed()
	case i.Fault.Kind != "":
		return Faulty(i.Fault.Kind, "%s", i.Fault.Detail)
	}
	return Standing{Phase: Starting}
}
