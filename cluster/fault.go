package cluster

import (
	"errors"
	"fmt"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// A Fault is the reason for which a node has stopped itself: its data cannot be
// trusted. It neither serves nor votes, even after a restart, but stays up to say why.
type Fault string

// The faults. The first two are found in witness.go, and the third in divergence.go.
const (
	FaultCopied     Fault = "copied"      // another process has run from a copy of its data directory
	FaultRolledBack Fault = "rolled_back" // it has less of the log than it once confirmed
	FaultDiverged   Fault = "diverged"    // it has applied something else than the majority
)

// faultPrefix begins the log line of every fault.
const faultPrefix = "this node has stopped serving and voting"

func errFault(detail string) error {
	return fmt.Errorf("%s, because %s. Keep its data directory, and start it on a new one; it then joins as a new node", faultPrefix, detail)
}

// stopFor takes this node out of service for good, and reports whether it was in service.
func (r *replica) stopFor(fault Fault, detail string) bool {
	if r.removed.Load() || !r.fault.CompareAndSwap(nil, &store.Fault{Kind: string(fault), Detail: detail}) {
		return false
	}
	r.stopServing(errFault(detail))
	r.store.Update(func(i *store.Identity) { i.Fault = *r.fault.Load() })
	return true
}

// ownFault is empty unless this node has stopped itself.
func (r *replica) ownFault() store.Fault {
	if fault := r.fault.Load(); fault != nil {
		return *fault
	}
	return store.Fault{}
}

var errRemoved = errors.New("this node was removed from its cluster; use another. To bring it back, stop it, empty its data directory and start it again")

// staysOut keeps a node out of service if it was so before this start, and reports whether it was.
func (r *replica) staysOut() bool {
	switch identity := r.store.Identity(); {
	case identity.Removed:
		r.stopServing(errRemoved)
	case identity.Fault.Kind != "":
		r.stopFor(Fault(identity.Fault.Kind), identity.Fault.Detail)
	default:
		return false
	}
	<-r.withdrawn
	return true
}

// faultWarnings names the members that have stopped themselves, or differ from this node.
func (h *health) faultWarnings(all members) (warnings []string) {
	for _, m := range all {
		if p := h.peer(m.id); p.alive && p.Fault.Kind != "" {
			warnings = append(warnings, fmt.Sprintf("%s has stopped serving and voting, because %.300s", nameOf(m.id), p.Fault.Detail))
		}
	}
	for _, m := range h.differing(all) {
		warnings = append(warnings, fmt.Sprintf("%s has applied something else than this node; whichever differs from a majority of the voters will stop", nameOf(m.id)))
	}
	return warnings
}
