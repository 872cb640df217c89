package faults

import (
	"fmt"
	"strings"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/hosts"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	for _, f := range []Fault{
		{Name: "isolate", About: "cut one node off from the others", Weight: 3, strike: isolate},
		{Name: "halves", About: "split the nodes into a majority and a minority", Weight: 2, strike: halves},
		{Name: "bridge", About: "split the nodes in two, with one that hears both sides", Weight: 1, strike: bridge},
		{Name: "one-way", About: "let a node send but not receive, or the reverse", Weight: 2, strike: oneWay},
		{Name: "loss", About: "drop 10% to 50% of a node's packets", Weight: 1, strike: loss},
	} {
		f.Needs, f.Stacks = hosts.Firewall, true
		register(f)
	}
}

// A cut says whose packets each node drops. Clients still reach every node.
type cut map[*nodes.Node][]*nodes.Node

func (c cut) deafen(listeners, speakers []*nodes.Node) cut {
	for _, n := range listeners {
		c[n] = append(c[n], speakers...)
	}
	return c
}

func split(a, b []*nodes.Node) cut { return cut{}.deafen(a, b).deafen(b, a) }

func isolate(b *blow) error {
	alone := b.victims(1)
	return b.sever(split(alone, b.Others(alone...)), 100, electionLimit)
}

func halves(b *blow) error {
	few := b.victims(len(b.Nodes) / 2)
	return b.sever(split(few, b.Others(few...)), 100, electionLimit)
}

// bridge leaves the leader a majority, through the node in the middle. So it
// waits only as long as the far side needs to try an election.
func bridge(b *blow) error {
	near := b.victims(len(b.Nodes) / 2)
	far := b.shuffled(b.Others(near...))[1:]
	return b.sever(split(near, far), 100, time.Second)
}

func oneWay(b *blow) error {
	listeners := b.victims(1)
	speakers := b.Others(listeners...)
	if b.rand.IntN(2) == 0 {
		listeners, speakers = speakers, listeners
	}
	return b.sever(cut{}.deafen(listeners, speakers), 100, electionLimit)
}

func loss(b *blow) error {
	lossy := b.victims(1)
	return b.sever(split(lossy, b.Others(lossy...)), 10+b.rand.IntN(41), time.Second)
}

// sever drops a share of the packets across the cut. Each fault has an nftables
// table of its own, so that two can overlap.
func (b *blow) sever(c cut, percent int, limit time.Duration) error {
	table := "ip jepsen_" + strings.ReplaceAll(b.record.Fault, "-", "_")
	dropped := false
	b.onHeal(func() error {
		if !dropped {
			b.miss("no packet was dropped")
		}
		return nil
	})
	for n, unheard := range c {
		if err := n.Run("nft -f - <<'END'\n" + dropRules(table, unheard, percent) + "\nEND"); err != nil {
			return err
		}
		b.onHeal(func() error {
			listing, err := hosts.Run(n.Host, "nft list table "+table+"\nnft delete table "+table)
			dropped = dropped || err == nil && !strings.Contains(listing, "counter packets 0 ")
			return err
		})
	}
	b.awaitSuccessor(limit)
	b.linger(300 * time.Millisecond)
	return nil
}

func dropRules(table string, from []*nodes.Node, percent int) string {
	var ips []string
	for _, n := range from {
		ips = append(ips, n.Place.IP)
	}
	return fmt.Sprintf(`table %s {
		chain input {
			type filter hook input priority -1;
			ip saddr { %s } numgen random mod 100 <= %d counter drop
		}
	}`, table, strings.Join(ips, ", "), percent-1)
}
