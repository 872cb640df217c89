package faults

import (
	"fmt"
	"strings"
	"sync"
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
	return b.cutOff(split(alone, b.Others(alone...)))
}

func halves(b *blow) error {
	few := b.victims(len(b.Nodes) / 2)
	return b.cutOff(split(few, b.Others(few...)))
}

func oneWay(b *blow) error {
	listeners := b.victims(1)
	speakers := b.Others(listeners...)
	if b.rand.IntN(2) == 0 {
		listeners, speakers = speakers, listeners
	}
	return b.cutOff(cut{}.deafen(listeners, speakers))
}

func bridge(b *blow) error {
	near := b.victims(len(b.Nodes) / 2)
	far := b.shuffled(b.Others(near...))[1:]
	return b.hamper(split(near, far), 100)
}

func loss(b *blow) error {
	lossy := b.victims(1)
	return b.hamper(split(lossy, b.Others(lossy...)), 10+b.rand.IntN(41))
}

// cutOff makes a cut that the majority must get over.
func (b *blow) cutOff(c cut) error {
	if err := b.sever(c, 100); err != nil {
		return err
	}
	defer b.linger(300 * time.Millisecond)
	return b.awaitService()
}

// hamper makes a cut that may leave the leader in place. It lasts long enough for an election to be tried.
func (b *blow) hamper(c cut, percent int) error {
	defer b.linger(1500 * time.Millisecond)
	return b.sever(c, percent)
}

// sever drops a share of the packets across the cut. Each blow has an nftables
// table of its own, so that two can overlap.
func (b *blow) sever(c cut, percent int) error {
	table := fmt.Sprint("ip jepsen_", b.serial)
	b.cut = c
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
		mend := sync.OnceValue(func() error {
			listing, err := hosts.Run(n.Host, "nft list table "+table+"\nnft delete table "+table)
			dropped = dropped || err == nil && !strings.Contains(listing, "counter packets 0 ")
			return err
		})
		b.onHeal(mend)
		b.cleanups = append(b.cleanups, mend)
	}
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
