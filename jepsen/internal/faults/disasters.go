package faults

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	for _, f := range []Fault{
		{Name: "restore", About: "lose every node, and restore from the archive", strike: loseAll},
		{Name: "recover", About: "lose all but a node that lags, and recover that one with the archive", strike: loseMajority},
		{Name: "roll-back", About: "put every disk back to before the archive's last record, and then recover", strike: rollBack},
		{Name: "rewind", About: "put every disk back by under a second, and then recover", strike: rewind},
		{Name: "abandon", About: "restore on other hosts, and leave the old cluster running with its clients", strike: abandon},
	} {
		f.Weight, f.Disaster, f.NeedsArchive, f.Needs = 2, true, true, hosts.SharedFiles
		register(f)
	}
}

// aftermath is how long clients go on calling a ruined cluster before the operator acts.
const aftermath = 2 * time.Second

// A Sequel says how the next generation of a cluster comes about.
type Sequel struct {
	// Elsewhere is set if it gets other hosts, and the old cluster runs on. Otherwise that is dead.
	Elsewhere bool
	// Found prepares the directory of one of its nodes, before any starts. The others are empty.
	Found func(*nodes.Cluster) error
}

func restoreFirstNode(c *nodes.Cluster) error { return c.Nodes[0].Restore(c.Archive) }

// loseAll has a careless operator, every other time, who first starts the empty nodes as they were.
func loseAll(b *blow) error {
	b.hit(b.Nodes...)
	b.sequel = Sequel{Found: restoreFirstNode}
	if err := destroy(b.Nodes); err != nil || b.rand.IntN(2) == 0 {
		return err
	}
	if err := nodes.Each(b.Nodes, (*nodes.Node).Start); err != nil {
		return err
	}
	b.linger(aftermath)
	if founder, _ := b.Leader(); founder != nil {
		return fmt.Errorf("%s founded a new cluster on an archive that has one", founder.Name)
	}
	return destroy(b.Nodes)
}

func loseMajority(b *blow) error {
	survivor := b.lineUp()[0]
	b.hit(b.Nodes...)
	if err := survivor.Kill(); err != nil {
		return err
	}
	b.linger(time.Second) // the others issue what it never hears of
	return b.recoverFrom(survivor)
}

// rollBack copies the disks of stopped nodes. These issue nothing more until they have
// stored a record, so after one more grant the archive has a record that the copies lack.
func rollBack(b *blow) error {
	b.hit(b.Nodes...)
	if err := b.restartAll((*nodes.Node).CopyData); err != nil {
		return err
	}
	if err := b.awaitArchive("enabled"); err != nil {
		return err
	}
	b.linger(time.Second)
	if err := b.restartAll((*nodes.Node).RollBack); err != nil {
		return err
	}
	// If the cluster issues IDs in place of seeing this, the history shows them twice.
	if err := b.awaitArchive("rolled_back"); err != nil {
		return err
	}
	b.linger(aftermath)
	return b.recoverFrom(b.lineUp()[0])
}

// rewind copies the disks of running nodes, as a snapshot of them all would. The archive may have no later
// record, and then the nodes cannot tell the rollback from a power cut: they may issue, but nothing twice.
func rewind(b *blow) error {
	b.hit(b.Nodes...)
	for _, step := range []func(*nodes.Node) error{(*nodes.Node).Pause, (*nodes.Node).CopyData, (*nodes.Node).Resume} {
		if err := nodes.Each(b.Nodes, step); err != nil {
			return err
		}
	}
	b.linger(time.Second)
	if err := b.restartAll((*nodes.Node).RollBack); err != nil {
		return err
	}
	if err := b.awaitArchive("enabled", "rolled_back"); err != nil {
		return err
	}
	b.linger(aftermath)
	return b.recoverFrom(b.lineUp()[0])
}

func abandon(b *blow) error {
	b.hit(b.Nodes...)
	for _, n := range b.Nodes {
		n.AllowExit()
	}
	b.sequel = Sequel{Elsewhere: true, Found: restoreFirstNode}
	return nil
}

func destroy(lost []*nodes.Node) error {
	return errors.Join(nodes.Kill(lost...), nodes.Each(lost, (*nodes.Node).Wipe))
}

// recoverFrom ends the cluster, and keeps the data of one node for the next.
func (b *blow) recoverFrom(survivor *nodes.Node) error {
	place := slices.Index(b.Nodes, survivor)
	b.sequel = Sequel{Found: func(c *nodes.Cluster) error { return c.Nodes[place].Recover(c.Archive) }}
	return errors.Join(survivor.Kill(), destroy(b.Others(survivor)))
}

// restartAll kills every node, does something to each, and starts them again.
func (b *blow) restartAll(meanwhile func(*nodes.Node) error) error {
	if err := errors.Join(nodes.Kill(b.Nodes...), nodes.Each(b.Nodes, meanwhile)); err != nil {
		return err
	}
	return nodes.Each(b.Nodes, (*nodes.Node).Start)
}

func (b *blow) awaitArchive(want ...string) error {
	return b.Await(b.ctx, checkers.RecoveryLimit, func() error {
		state, err := b.Nodes[0].ArchiveState()
		if err == nil && !slices.Contains(want, state) {
			return fmt.Errorf("the archive's state is %q, not %q", state, want)
		}
		return err
	})
}

// playDisaster strikes, and goes on with the cluster's next generation.
func (r *round) playDisaster(f Fault) error {
	if err := r.strike(f); err != nil {
		return err
	}
	b := r.blows[0]
	b.record.Healed = r.Now()
	next, err := r.Succeed(b.sequel)
	if err != nil {
		return fmt.Errorf("after %s: %w", f.Name, err)
	}
	r.Cluster, b.record.Back = next, r.Now()
	return r.awaitVoters()
}
