package faults

import (
	"fmt"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	register(Fault{Name: "compact", About: "keep a node down until the log that it needs is gone, so that it gets a snapshot", Weight: 1, strike: compact})
}

// lengthenLog has a node propose some entries that change nothing, since not every workload writes much.
func (b *blow) lengthenLog(through *nodes.Node) {
	for range 25 {
		if through.Call(api.Put("/v1/sequences/log-filler", ""), time.Second, nil).Err() != nil {
			b.linger(20 * time.Millisecond)
			return
		}
	}
}

func compact(b *blow) error {
	victim := b.victim()
	if err := b.kill(victim); err != nil {
		return err
	}
	b.awaitSuccessor()
	return b.outrunLog()
}

// outrunLog waits until the leader has dropped the entries that a node which is down would need.
func (b *blow) outrunLog() error {
	leader, _ := b.Leader()
	if leader == nil {
		b.miss("there was no leader")
		return nil
	}
	status, err := leader.Status()
	if err != nil {
		return err
	}
	// A node keeps SnapshotEntries of the log behind its snapshot. The rest is slack.
	goal := status.Applied + nodes.SnapshotEntries*5/4
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline) && b.ctx.Err() == nil; {
		if index, err := leader.SnapshotIndex(); err != nil || index > goal {
			return err
		}
		b.lengthenLog(leader)
	}
	b.miss(fmt.Sprintf("%s took no snapshot past index %d", leader.Name, goal))
	return nil
}
