package transport

import (
	"sync"

	"github.com/hashicorp/raft"
)

// confirmations is how much of this node's log each follower has confirmed, in the
// latest term that this node has led. Only a later leader can have a follower drop
// any of that. Raft does not notice if one does anyway, and sends it again.
type confirmations struct {
	mu      sync.Mutex
	term    uint64
	indexes map[raft.ServerID]uint64
}

// raise notes a confirmation, and returns the highest so far.
func (c *confirmations) raise(term uint64, id raft.ServerID, index uint64) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case term < c.term:
		return 0
	case term > c.term || c.indexes == nil:
		c.term, c.indexes = term, map[raft.ServerID]uint64{}
	}
	c.indexes[id] = max(c.indexes[id], index)
	return c.indexes[id]
}

// appendAndCheck sends one message, and checks that the follower still has what it has confirmed.
func (t *raftTransport) appendAndCheck(id raft.ServerID, to raft.ServerAddress, args *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	// Heartbeats run beside the entries, so only what was confirmed before the call counts.
	had := t.confirmed.raise(args.Term, id, 0)
	if err := t.NetworkTransport.AppendEntries(id, to, args, reply); err != nil || reply.Term != args.Term {
		return err
	}
	if reply.LastLog < had {
		t.config.LostEntries(id, had)
	}
	if reply.Success {
		t.confirmed.raise(args.Term, id, args.PrevLogEntry+uint64(len(args.Entries)))
	}
	return nil
}
