package cluster

import (
	"context"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/internal/network"
)

// A cutNetwork refuses to dial some addresses.
type cutNetwork struct {
	network.OS
	cut sync.Map
}

func (n *cutNetwork) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if _, isCut := n.cut.Load(addr); isCut {
		return nil, syscall.EHOSTUNREACH
	}
	return n.OS.Dial(ctx, addr)
}

func (r *rig) cutApart(a, b int) {
	r.configs[a].Network.(*cutNetwork).cut.Store(r.configs[b].RaftAddr, true)
	r.configs[b].Network.(*cutNetwork).cut.Store(r.configs[a].RaftAddr, true)
}

// The one that lags has the archive's last mark, and has never met the run that followed the copy.
func TestAnOldCopyFromACleanStopRepeatsNothingEvenIfItsPeerNeverMetTheNextRun(t *testing.T) {
	for name, away := range map[string]bool{"that run reaches the archive": false, "the archive is away": true} {
		t.Run(name, func(t *testing.T) {
			s := newShelf(t)
			r := startRig(t, s.option, func(c *Config) { c.Network = new(cutNetwork) })
			last := r.grant(0)
			r.warm()
			leader, followers := r.roles()
			lagging, victim := followers[0], followers[1]
			r.stop(victim)
			older := r.copyDir(victim)
			r.cutApart(lagging, victim)
			s.away.Store(away)
			r.start(victim)
			r.stop(lagging)
			s.away.Store(true) // so that no mark follows
			r.until("the two grant, or wait for the archive", func() bool {
				grant := oneBlock()
				if r.tryBriefly(leader, grant) != nil {
					return r.nodes[leader].state.Archive().Unchecked
				}
				last = grant.Block
				return true
			})
			r.kill(leader)
			r.kill(victim)
			s.away.Store(false)

			r.configs[victim].DataDir = older
			r.configs[lagging].Network, r.configs[victim].Network = network.OS{}, network.OS{}
			r.start(lagging)
			r.start(victim)
			r.until("the two grant, or have found the copy out", func() bool {
				grant := oneBlock()
				if r.tryBriefly(lagging, grant) != nil {
					return r.nodes[victim].Serving() != nil || r.nodes[lagging].state.Archive().RolledBack
				}
				if grant.Block.First <= last.Last() {
					t.Fatalf("%+v was granted after %+v", grant.Block, last)
				}
				return true
			})
		})
	}
}

func TestWithTheArchiveAwayARestartedNodeFollowsOnceTheOthersHaveMetIt(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	last := r.grant(0)
	r.warm()
	s.away.Store(true)
	_, followers := r.roles()
	for _, i := range followers {
		r.stop(i)
		r.start(i)
		r.warm()
		last = r.grantNext(i, last)
	}
}

func TestAStartThatTheArchiveLacksIsStoredEvenByAVoterThatCannotReachTheNode(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option, func(c *Config) { c.Network = new(cutNetwork) })
	_, followers := r.roles()
	distant, restarted := followers[0], followers[1]
	r.stop(restarted)
	r.cutApart(distant, restarted)
	s.away.Store(true)
	r.start(restarted)
	n := r.nodes[restarted]
	r.until("it has stored that run", func() bool {
		return slices.ContainsFunc(r.nodes[distant].store.Identity().Witnessed[n.id], n.health.run.Is)
	})

	s.away.Store(false)
	r.warm()
}
