package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
)

// consensus is this node's instance of Raft, with the state that it feeds.
type consensus struct {
	*raft.Raft
	state *fsm.State
	logs  *logs.Logs

	reconfiguring sync.Mutex
}

// Members returns the latest configuration that this node knows.
func (c *consensus) Members() peers.Members {
	return peers.MembersOf(c.GetConfiguration().Configuration().Servers)
}

// LeaderID returns "" if this node knows no leader.
func (c *consensus) LeaderID() string {
	_, id := c.LeaderWithID()
	return string(id)
}

func (c *consensus) leads(term uint64) bool {
	return c.State() == raft.Leader && c.CurrentTerm() == term
}

// reconfigure makes changes to Raft's settings, one after the other.
func (c *consensus) reconfigure(changes ...func(*raft.ReloadableConfig)) {
	c.reconfiguring.Lock()
	defer c.reconfiguring.Unlock()
	for _, change := range changes {
		config := c.ReloadableConfig()
		change(&config)
		if err := c.ReloadConfig(config); err != nil {
			c.logs.Warn("could not change Raft's settings", "error", err)
		}
	}
}

// progress is how far a node has come, as two log indexes.
type progress struct {
	State uint64 `json:"state,omitempty"` // of the last command that it has applied
	Log   uint64 `json:"log,omitempty"`   // of the last entry that it has stored
}

// reach waits until this node has come that far, and reports whether it has.
func (c *consensus) reach(ctx context.Context, goal progress) bool {
	for c.state.Index() < goal.State || c.LastIndex() < goal.Log {
		if c.State() == raft.Shutdown || !wait.Sleep(ctx, 2*time.Millisecond) {
			return false
		}
	}
	return true
}
