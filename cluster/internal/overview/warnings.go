package overview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
)

const (
	// warnSkewMS is the clock skew from which the overview warns.
	warnSkewMS = 1000
	// unreachableAfter is how long a peer may fail to reach this node before that is a warning.
	unreachableAfter = 5 * time.Second
)

type list []string

func (l *list) add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

func warnings(v peers.View, o Overview) []string {
	w := list{}
	for _, node := range o.Nodes {
		if max(node.ClockSkewMS, -node.ClockSkewMS) >= warnSkewMS {
			w.add("the clock of %s is %+d ms from the voters' median", node.Name, node.ClockSkewMS)
		}
	}
	if o.Voters == 0 {
		w.add("this node is in no cluster yet")
	} else {
		w.ofVotes(v, o)
		w.ofUpgrade(o)
	}
	for _, m := range v.Members {
		w.ofMember(v, m)
	}
	return append(w, Unreachable(v)...)
}

func (w *list) ofVotes(v peers.View, o Overview) {
	missing := v.Members.Where(func(m peers.Member) bool { return !v.Alive(m) })
	if o.FailuresToSpare < 0 {
		w.add("the live voters are no majority, so nothing can be granted; missing: %s", missing.Names())
	} else if len(missing) > 0 {
		w.add("missing: %s", missing.Names())
	}
	if o.Voters%2 == 0 {
		w.add("%d voters survive no more failures than %d; add a node or remove one", o.Voters, o.Voters-1)
	}
	unwilling := v.Members.Voters().Where(func(m peers.Member) bool { return v.Peers[m.ID].Nonvoter })
	if len(unwilling) > 0 {
		w.add("still voting despite --nonvoter: %s; that ends once other live voters can lead, and are a majority", unwilling.Names())
	}
}

// ofUpgrade says what an upgrade has left to do.
func (w *list) ofUpgrade(o Overview) {
	newest := o.Format
	for _, node := range o.Nodes {
		newest = max(newest, node.MaxFormat)
		if err := members.CheckFormat(node.ID, node.MaxFormat, o.Format); err != nil {
			w.add("%v", err)
		}
	}
	if newest > o.Format {
		w.add("an upgrade is unfinished: the cluster is at format %d; once every node knows format %d, run `ticketd upgrade finish`",
			o.Format, newest)
	}
}

func (w *list) ofMember(v peers.View, m peers.Member) {
	p := v.Peers[m.ID]
	if p.Answers && p.Fault.Kind != "" {
		w.add("%s has stopped serving and voting, because %.300s", m.Name(), p.Fault.Detail)
	}
	if !v.Alive(m) {
		return
	}
	if p.Differs {
		w.add("%s has applied something else than this node; whichever differs from a majority of the voters will stop", m.Name())
	}
	if m.Voter && p.Lags {
		w.add("%s is more than %v behind, so it counts as no spare; if that lasts, check its disk and its network",
			m.Name(), peers.LagLimit)
	}
	if m.Voter && cannotReadArchive(v, m) {
		w.add("%s cannot read the archive, so it counts as no spare: %.300s", m.Name(), *p.ArchiveTrouble)
	}
	if failure := p.Room.SnapshotFailure; failure != "" {
		w.add("%s cannot store a snapshot, so its log grows until the disk is full and the node stops: %s", m.Name(), failure)
	}
	if p.Room.Free < p.Room.Needed {
		w.add("the disk of %s has %d MiB free, and its log and its next snapshot may need %d MiB; make room",
			m.Name(), p.Room.Free>>20, p.Room.Needed>>20)
	}
}

// Unreachable warns of the peers that answer this node, but cannot call it. One that is out of service
// calls nobody, which says nothing about the network.
func Unreachable(v peers.View) []string {
	var names []string
	for id, p := range v.Peers {
		if !p.Removed && !p.UnreachedSince.IsZero() && p.Heard.Sub(p.UnreachedSince) >= unreachableAfter {
			names = append(names, ident.NameOf(id))
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return []string{fmt.Sprintf("%s cannot reach %s at its advertised address, %s; check its --advertise, and firewalls",
		strings.Join(names, ", "), ident.NameOf(v.Self), v.Own().RaftAddr)}
}
