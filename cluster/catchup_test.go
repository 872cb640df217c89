package cluster

import (
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
)

// A follower installs a snapshot, stores the entry after it, and dies before it
// can say so. It is sent that entry again, and the cluster needs it for a majority.
func TestTheFirstEntryAfterASnapshotMayComeTwice(t *testing.T) {
	r := startRig(t, 3, calm, func(c *Config) { c.SnapshotEntries = 8 })
	leader, followers := r.roles()
	n, away, other := r.nodes[leader], followers[0], followers[1]
	left := r.nodes[away].raft.LastIndex()
	r.kill(away)
	r.until("the log no longer reaches back to the absent node", func() bool {
		r.do(leader, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
		first, _ := n.store.FirstIndex()
		return first > left+64
	})
	if err := n.raft.Snapshot().Error(); err != nil {
		t.Fatal(err)
	}
	end := n.raft.LastIndex()
	r.start(away)
	r.until("the follower has installed the snapshot", func() bool { return r.nodes[away].raft.LastIndex() == end })
	r.ready()
	r.kill(away)

	block := r.grant(leader)
	var entry raft.Log
	if err := n.store.GetLog(end+1, &entry); err != nil {
		t.Fatal(err)
	}
	s, err := store.Open(store.Config{Dir: r.configs[away].DataDir, Halt: r.configs[away].Halt})
	if err != nil {
		t.Fatal(err)
	}
	err = s.StoreLog(&entry)
	s.Close()
	if err != nil {
		t.Fatal(err)
	}

	r.start(away)
	r.kill(other)
	r.grantAbove(leader, block)
}
