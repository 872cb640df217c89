package cluster

import (
	"bytes"
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/cluster/internal/overview"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/network"
	"github.com/ticketd/ticketd/internal/testkit"
)

// copyDir copies a node's data directory as it was at one moment, also if the node runs.
func (r *rig) copyDir(i int) string {
	r.Helper()
	dir := filepath.Join(r.TempDir(), "copy")
	logIn := func(dir string) []byte { return testkit.Must(os.ReadFile(filepath.Join(dir, "raft.db")))(r.T) }
	r.until("the node has written nothing during the copy", func() bool {
		r.check(os.RemoveAll(dir))
		r.check(os.CopyFS(dir, os.DirFS(r.configs[i].DataDir)))
		return bytes.Equal(logIn(dir), logIn(r.configs[i].DataDir))
	})
	return dir
}

// rollBack kills a node and gives it an older directory. The boots go on from where they
// are, as they do if the copy is of a running node, so that only the log gives it away.
func (r *rig) rollBack(i int, dir string) {
	r.Helper()
	boots := r.nodes[i].store.Identity().Boots
	r.kill(i)
	data := testkit.Must(store.Open(store.Config{Dir: dir}))(r.T)
	data.Update(func(i *store.Identity) { i.Boots = boots })
	data.Close()
	r.configs[i].DataDir = dir
}

// restartWithCopy restarts a node, and returns a copy of its directory as it was.
func (r *rig) restartWithCopy(i int) string {
	r.kill(i)
	dir := r.copyDir(i)
	r.start(i)
	r.ready()
	return dir
}

// stopsFor waits for a node to find a fault, and checks that it is out of service and says why.
func (r *rig) stopsFor(i int, fault string) {
	r.Helper()
	n := r.nodes[i]
	r.until("it has stopped", func() bool {
		select {
		case <-n.withdrawn: // Raft's state would not do: an append that is under way at its shutdown sets that to Follower
			return n.store.Identity().Fault.Kind != ""
		default:
			return false
		}
	})
	status, err := n.Status(), n.Do(r.Context(), &fsm.Grant{Name: "s", Size: 1})
	if status.Fault != fault || status.Role != overview.RoleStopped || n.Serving() == nil ||
		err == nil || !strings.Contains(err.Error(), status.FaultDetail) {
		r.Errorf("n%d has the status %+v, and answers a grant with %v", i+1, status, err)
	}
	if term := n.answerProbe("", nil); term != nil {
		r.Errorf("n%d still confirms a leader's term", i+1)
	}
}

// sound checks that no running node finds a fault, once all have traded reports.
func (r *rig) sound(nodes ...int) {
	r.Helper()
	for _, i := range slices.Concat(nodes, nodes) {
		r.nodes[i].peers.Refresh(r.Context())
	}
	for _, i := range nodes {
		if err := r.nodes[i].Serving(); err != nil {
			r.Errorf("n%d: %v", i+1, err)
		}
	}
}

func TestBothCopiesOfADataDirectoryStop(t *testing.T) {
	for name, restarts := range map[string]int{"started as often": 0, "the original more often": 2} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t)
			dir := r.restartWithCopy(2)
			for range restarts {
				r.kill(2)
				r.start(2)
			}
			last := r.grant(2)
			r.sound(0, 1, 2)
			clone := r.add(func(c *Config) { c.DataDir = dir })

			r.stopsFor(clone, FaultCopied)
			r.stopsFor(2, FaultCopied)
			r.sound(0, 1)
			r.grantAbove(0, last)
			if warnings := strings.Join(r.nodes[0].LastOverview().Warnings, "\n"); !strings.Contains(warnings, "n3 has stopped serving and voting, because another process") {
				t.Errorf("the others say %q", warnings)
			}
		})
	}
}

func TestACopyOfTheOnlyNodeIsFoundByGossip(t *testing.T) {
	r := newRig(t)
	r.add(func(c *Config) { _, _, _ = Init(c.DataDir, c.Name) })
	dir := r.restartWithCopy(0)
	clone := r.add(func(c *Config) { c.DataDir = dir })
	r.stopsFor(clone, FaultCopied)
	r.stopsFor(0, FaultCopied)
}

func TestRestartsAndMovesAreNoFault(t *testing.T) {
	r := startRig(t, func(c *Config) { c.SnapshotEntries = 4 })
	last := r.grant(0)
	for round := range 6 {
		i := round % 3
		r.kill(i)
		for range 10 {
			last = r.grantAbove((i+1)%3, last)
		}
		if round%2 == 0 {
			r.configs[i].DataDir, r.configs[i].RaftAddr, r.configs[i].GossipAddr = r.copyDir(i), r.host+":0", r.host+":0"
			r.configs[i].Join = []string{r.configs[(i+1)%3].GossipAddr}
		}
		r.start(i)
		r.ready()
		r.sound(0, 1, 2)
	}
}

func TestARolledBackNodeStopsUntilItHasANewDirectory(t *testing.T) {
	r := startRig(t)
	dir := r.restartWithCopy(2)
	last := r.grant(2)
	r.ready()
	r.sound(0, 1, 2)
	r.rollBack(2, dir)
	r.start(2)
	r.stopsFor(2, FaultRolledBack)

	r.killAll() // so that nobody remembers but the node itself
	saved := r.readDataDir(2)
	if saved.Fault != FaultRolledBack {
		t.Errorf("its directory has the fault %q", saved.Fault)
	}
	for i := range r.nodes {
		r.start(i)
	}
	r.stopsFor(2, FaultRolledBack)
	r.wipe(2)
	r.start(2)
	r.ready()
	r.grantAbove(2, last)
}

func TestTheLeaderNoticesARollbackThatNoReportShows(t *testing.T) {
	r := startRig(t, func(c *Config) { c.ElectionTimeout = 4 * DefaultElectionTimeout })
	leader, followers := r.roles()
	dir := r.restartWithCopy(followers[0])
	r.kill(followers[1]) // so that the grant needs the other's confirmation
	r.grant(leader)
	r.rollBack(followers[0], dir)
	r.nodes[leader].health.witness.NoteRun(nil, "", peers.Report{}) // with no members, it forgets all

	r.start(followers[0])
	r.stopsFor(followers[0], FaultRolledBack)
}

func TestARolledBackNodeDoesNotElectOneThatLags(t *testing.T) {
	r := startRig(t)
	leader, followers := r.roles()
	lagging, victim := followers[0], followers[1]
	dir := r.restartWithCopy(victim)
	r.kill(lagging)
	r.grant(victim)
	r.ready()
	oldTerm := r.nodes[leader].raft.CurrentTerm()
	r.kill(leader)
	r.start(lagging)
	// The victim's report shows what it has, and the victim is gone before it could pass that on.
	r.nodes[lagging].peers.Refresh(r.Context())
	r.rollBack(victim, dir)

	r.configs[victim].Network = slowDialer{} // so that the request for its vote comes before any report
	r.start(victim)
	candidate := r.nodes[lagging]
	standNow(candidate)
	r.stopsFor(victim, FaultRolledBack)
	if term, _ := r.nodes[victim].store.Vote(); term > oldTerm {
		t.Errorf("it voted in term %d", term)
	}
}

type slowDialer struct{ network.OS }

func (d slowDialer) Dial(ctx context.Context, hostPort string) (net.Conn, error) {
	wait.Sleep(ctx, peers.PollTimeout/3)
	return d.OS.Dial(ctx, hostPort)
}

// Its log may be whole, but it may have voted in the run that it has forgotten.
func TestANodeThatHasForgottenARunStops(t *testing.T) {
	r := startRig(t)
	dir := r.restartWithCopy(2)
	r.sound(0, 1, 2)
	r.kill(2)
	r.configs[2].DataDir = dir
	r.start(2)
	r.stopsFor(2, FaultCopied)
}

// corrupt changes a node's state behind the log's back, as bad memory or a bug would.
func (r *rig) corrupt(i int) {
	r.nodes[i].state.SkipAll(func(fsm.Kind, string) fsm.Skip { return fsm.Skip{Count: 5} })
}

func TestAReplicaThatDiffersFromTheMajorityStops(t *testing.T) {
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			r := startRig(t)
			odd, others := r.roles()
			if role == "follower" {
				odd, others[0] = others[0], odd
			}
			r.ready()
			r.corrupt(odd)
			r.grant(others[0])

			r.stopsFor(odd, FaultDiverged)
			r.sound(others...)
			r.grant(others[0])
		})
	}
}

func TestTwoReplicasThatDifferWarnUntilAThirdDecides(t *testing.T) {
	r := startRig(t)
	r.ready()
	r.kill(2)
	r.corrupt(1)
	r.grant(0)
	r.until("both know", func() bool {
		return strings.Contains(strings.Join(r.nodes[0].Overview(r.Context()).Warnings, ""), "n2 has applied something else")
	})
	r.sound(0, 1)

	// The difference outlasts a snapshot and a restart.
	r.ready()
	r.snapshot(1)
	r.kill(1)
	r.start(2)
	r.ready()
	r.start(1)
	r.stopsFor(1, FaultDiverged)
	r.sound(0, 2)
}
