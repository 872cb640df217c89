package cluster

import (
	"context"
	"net"
	"sync"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/network"
	"github.com/ticketd/ticketd/internal/testkit"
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
	for name, c := range map[string]struct{ runMisses, copyMisses bool }{
		"both reach the archive": {}, "that run misses the archive": {runMisses: true}, "the copy misses the archive": {copyMisses: true},
	} {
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
			s.away.Store(c.runMisses)
			r.start(victim)
			r.stop(lagging)
			s.away.Store(true) // so that no mark follows
			last = r.grantUnlessUnchecked(leader, last)
			r.kill(leader)
			r.kill(victim)
			s.away.Store(c.copyMisses)

			r.configs[victim].DataDir = older
			r.configs[lagging].Network, r.configs[victim].Network = network.OS{}, network.OS{}
			r.start(lagging)
			r.start(victim)
			if c.copyMisses {
				r.until("the two wait for the archive", func() bool {
					return r.nodes[victim].Serving() != nil || r.nodes[lagging].state.Archive().Unchecked && r.nodes[victim].CatchUp(t.Context()) == nil
				})
				s.away.Store(false)
			}
			r.repeatsNothing(lagging, victim, last)
		})
	}
}

// repeatsNothing waits until a node that lags and an old copy grant a block, or have found the copy out.
func (r *rig) repeatsNothing(lagging, copied int, last fsm.Block) {
	r.Helper()
	r.until("the two grant, or have found the copy out", func() bool {
		grant := oneBlock()
		if r.tryBriefly(lagging, grant) != nil {
			return r.nodes[copied].Serving() != nil || r.nodes[lagging].state.Archive().RolledBack
		}
		if grant.Block.First <= last.Last() {
			r.Fatalf("%+v was granted after %+v", grant.Block, last)
		}
		return true
	})
}

// The copy finds its start unclaimed. After one more restart, its count of boots is ahead of what its peer remembers.
func TestAnOldCopyRepeatsNothingEvenIfTheNextRunNeverReachedTheArchive(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.grant(0)
	leader, lagging, victim, older := r.copyAFollower()
	s.away.Store(true)
	r.start(victim)
	r.warm()
	r.stop(lagging)
	last := r.grant(leader)
	r.kill(leader)
	r.kill(victim)
	s.away.Store(false)

	r.configs[victim].DataDir = older
	r.start(victim)
	r.stop(victim)
	r.start(victim)
	r.start(lagging)
	r.repeatsNothing(lagging, victim, last)
}

// The run follows a leader that would claim its start before a jump. But the jump is made in a later term, in which nobody hears of it.
func TestAnOldCopyRepeatsNothingEvenIfALaterLeaderJumpedWithoutClaimingTheNextRun(t *testing.T) {
	s, lost := newShelf(t), newShelf(t)
	r := startRig(t, s.option, func(c *Config) { c.Network = new(cutNetwork) })
	last := r.grant(0)
	leader, lagging, victim, older := r.copyAFollower()
	r.kill(lagging)
	r.cutApart(lagging, victim)
	s.away.Store(true)
	lost.Store = s.Store
	lost.away.Store(true)
	lost.option(&r.configs[victim])
	r.start(victim)
	r.until("a jump is due", func() bool {
		return r.nodes[victim].CatchUp(t.Context()) == nil && r.nodes[victim].state.Archive().Crashed
	})

	r.kill(leader) // so that it forgets the start
	r.cutApart(leader, victim)
	s.away.Store(false)
	r.start(leader)
	r.start(lagging)
	last = r.grantAbove(leader, last)
	s.away.Store(true) // so that no mark follows
	for _, i := range []int{leader, lagging} {
		r.until("it catches up", func() bool {
			return r.nodes[i].CatchUp(t.Context()) == nil && r.nodes[i].electors.caughtUpIn.Load() > 0
		})
	}
	r.stop(lagging)

	r.grantAndPutBack(s, leader, lagging, victim, older, last)
}

// The run catches up while no jump can be due. The leader that enables the archive again has never heard of it.
func TestAnOldCopyRepeatsNothingEvenIfTheNextRunBeganWhileTheArchiveWasDisabled(t *testing.T) {
	s, lost := newShelf(t), newShelf(t)
	r := startRig(t, s.option, func(c *Config) { c.Network = new(cutNetwork) })
	last := r.grant(0)
	leader, lagging, victim, older := r.copyAFollower()
	r.until("it is disabled", func() bool {
		_, err := r.nodes[leader].DisableArchive(t.Context(), false)
		return err == nil
	})
	r.kill(lagging)
	r.cutApart(lagging, victim)
	lost.Store = s.Store
	lost.away.Store(true)
	lost.option(&r.configs[victim])
	r.start(victim)
	r.warm()

	r.kill(leader) // so that it forgets the start
	r.cutApart(leader, victim)
	r.start(leader)
	r.start(lagging)
	r.until("it is enabled", func() bool {
		_, err := r.nodes[leader].EnableArchive(t.Context())
		return err == nil
	})
	last = r.grantAbove(leader, last)
	s.away.Store(true) // so that no mark follows
	r.warm()
	r.until("it catches up", func() bool { return r.nodes[lagging].CatchUp(t.Context()) == nil })
	r.stop(lagging)

	r.grantAndPutBack(s, leader, lagging, victim, older, last)
}

// copyAFollower stops one follower of a warm cluster, the victim, and copies its data directory.
func (r *rig) copyAFollower() (leader, lagging, victim int, older string) {
	r.Helper()
	r.warm()
	leader, followers := r.roles()
	lagging, victim = followers[0], followers[1]
	r.stop(victim)
	return leader, lagging, victim, r.copyDir(victim)
}

// grantAndPutBack lets the leader and the victim meet again and grant, and kills both.
// The victim's older copy and the voter that lags must then repeat nothing.
func (r *rig) grantAndPutBack(s *shelf, leader, lagging, victim int, older string, last fsm.Block) {
	r.Helper()
	r.configs[leader].Network.(*cutNetwork).cut.Clear()
	r.configs[victim].Network.(*cutNetwork).cut.Clear()
	last = r.grantUnlessUnchecked(leader, last)
	r.kill(leader)
	r.kill(victim)
	s.away.Store(false)

	r.configs[victim].DataDir = older
	s.option(&r.configs[victim])
	r.configs[lagging].Network = network.OS{}
	r.start(lagging)
	r.start(victim)
	r.repeatsNothing(lagging, victim, last)
}

// grantUnlessUnchecked returns a new block, or the last one if the cluster waits for its archive.
func (r *rig) grantUnlessUnchecked(i int, last fsm.Block) fsm.Block {
	r.Helper()
	r.until("it grants, or waits for the archive", func() bool {
		grant := oneBlock()
		if r.tryBriefly(i, grant) != nil {
			return r.nodes[i].state.Archive().Unchecked
		}
		last = grant.Block
		return true
	})
	return last
}

// A start is claimed only at a format with a journal, and by a node that has --archive.
func TestAnOldCopyRepeatsNothingEvenIfAStartCouldNotBeClaimedAtAll(t *testing.T) {
	for name, c := range map[string]struct{ upgrades, runLacksFlag, copyLacksFlag bool }{
		"the copy is from before the upgrade": {upgrades: true},
		"the next run has no archive":         {runLacksFlag: true},
		"the copy has no archive":             {copyLacksFlag: true},
	} {
		t.Run(name, func(t *testing.T) {
			const victim = 2
			s := newShelf(t)
			r := startRig(t, s.option, func(config *Config) {
				config.Network = new(cutNetwork)
				if c.upgrades && config.Name == "n3" {
					config.MaxFormat = 2
				}
			})
			r.grant(0)
			r.warm()
			restartVictim := func(lacksFlag bool) {
				r.configs[victim].MaxFormat, r.configs[victim].Archive.Store = fsm.NewestFormat, s
				if lacksFlag {
					r.configs[victim].Archive.Store = nil
				}
				r.start(victim)
			}
			r.stop(victim)
			older := r.copyDir(victim)
			leader, followers := r.roles()
			lagging := followers[0]
			r.cutApart(lagging, victim)
			restartVictim(c.runLacksFlag)
			r.until("the archive has a journal", func() bool {
				if c.upgrades { // only a leader that reaches every member can finish
					_, _ = r.nodes[leader].Transfer(t.Context(), r.configs[leader].Name)
					_, _ = r.nodes[leader].FinishUpgrade(t.Context())
				}
				return r.nodes[leader].state.Archive().JournalSince > 0
			})
			last := r.grant(leader)
			s.away.Store(true) // so that no mark follows
			r.until("it catches up", func() bool { return r.nodes[lagging].CatchUp(t.Context()) == nil })
			r.stop(lagging)
			last = r.grantUnlessUnchecked(leader, last)
			r.kill(leader)
			r.kill(victim)
			s.away.Store(false)

			r.configs[victim].DataDir = older
			r.configs[lagging].Network, r.configs[victim].Network = network.OS{}, network.OS{}
			r.start(lagging)
			restartVictim(c.copyLacksFlag)
			r.repeatsNothing(lagging, victim, last)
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
	r.until("it has stored that run", func() bool { return r.nodes[distant].store.Identity().UnclaimedBoots[n.id] == n.health.run.Boot })

	s.away.Store(false)
	r.warm()
}

// The reports are made up, and are about a term that the cluster never reaches.
func TestWhatLetsARunFollowWhoseStartTheArchiveLacks(t *testing.T) {
	const term = 1 << 40
	s := newShelf(t)
	r := startRig(t, s.option)
	r.warm()
	first, second := r.nodes[1].id, r.nodes[2].id
	r.stop(0)
	r.kill(1)
	r.kill(2)
	s.away.Store(true)
	r.start(0)
	trace := r.nodes[0].health.trace
	knows := peers.Testimony{Runs: []peers.Run{trace.Run}}
	hear := func(from string, report peers.Report, term uint64, want bool) {
		t.Helper()
		trace.Hear(from, report)
		if trace.MayFollow(term) != want {
			t.Errorf("after %+v, it may follow: %t", report, !want)
		}
	}
	hear(first, peers.Report{AsksIn: term}, term, false)
	hear(first, peers.Report{Unclaimed: trace.Unclaimed()}, term, false)
	hear(first, peers.Report{AsksIn: term, Unclaimed: trace.Unclaimed()}, term, true)
	if trace.NoteCatchUp(term, false) {
		t.Error("a catch-up counts though the node is in another term")
	}
	hear(first, peers.Report{OfYou: knows}, term+1, false)
	hear(second, peers.Report{OfYou: knows, Untraced: true}, term+1, false)
	hear(second, peers.Report{OfYou: knows}, term+1, true)
	if !trace.NoteCatchUp(term, true) {
		t.Error("a catch-up does not count though the run has its witnesses")
	}
}

func TestALeaderThatNeedsANodeWithoutTheArchiveClaimsItsStart(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	last := r.grant(0)
	r.warm()
	leader, followers := r.roles()
	restarted, lost := followers[0], newShelf(t)
	r.stop(restarted)
	r.kill(followers[1])
	lost.Store = s.Store
	lost.away.Store(true)
	lost.option(&r.configs[restarted])
	r.start(restarted)
	r.grantAbove(leader, last)
	if starts := s.files("start-*"); len(starts) != 1 {
		t.Errorf("the archive has the starts %q", starts)
	}
}

func TestTheLeaderPrunesEarlierStarts(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	last := r.grant(0)
	for range 2 {
		r.stop(0)
		r.start(0)
		last = r.grantNext(0, last)
	}
	r.until("one start is left", func() bool { return len(s.files("start-*2")) == 1 && len(s.files("start-*")) == 1 })
}

// Its nodes owe their starts for good, so each cold start rests on the leader knowing of them.
func TestAClusterThatHasDroppedItsArchiveStillRestarts(t *testing.T) {
	r := startRig(t, newShelf(t).option)
	last := r.grant(0)
	testkit.Eventually(t, func() error { _, err := r.nodes[0].DisableArchive(t.Context(), false); return err })
	for _, voters := range []int{3, 2} {
		r.warm()
		for i := range r.nodes {
			r.stop(i)
			r.configs[i].Archive.Store = nil
		}
		for i := range voters {
			r.start(i)
		}
		last = r.grantAbove(0, last)
	}
}
