package cluster

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
)

func (r *rig) backup(i int) *Saved {
	r.Helper()
	file, _, err := r.nodes[i].Backup(r.Context())
	if err != nil {
		r.Fatal(err)
	}
	saved, err := ReadBackup(file)
	if err != nil {
		r.Fatal(err)
	}
	return saved
}

func (r *rig) found(saved *Saved, config *Config, skip uint64) {
	r.Helper()
	saved.generation = archive.Generation{Number: 2, Unbounded: true} // as after a takeover
	r.foundOnProbation(saved, config, skip)
}

func (r *rig) foundOnProbation(saved *Saved, config *Config, skip uint64) {
	r.Helper()
	defer saved.Close()
	saved.State.SkipAll(func(fsm.Kind, string) fsm.Skip { return fsm.Skip{Count: skip} })
	if _, _, err := saved.Found(config.DataDir, config.Name); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) readDataDir(i int) *Saved {
	r.Helper()
	saved, err := ReadDataDir(r.configs[i].DataDir)
	if err != nil {
		r.Fatal(err)
	}
	return saved
}

func (r *rig) killAll() {
	for i := range r.nodes {
		r.kill(i)
	}
}

// startSucceeded starts a node, and checks that it halts in favour of a cluster.
func (r *rig) startSucceeded(i int, successor string) {
	r.Helper()
	halted := make(chan error, 1)
	r.configs[i].Halt = func(err error) {
		select {
		case halted <- err:
		default:
		}
	}
	r.start(i)
	r.until("the node has halted", func() bool { return len(halted) > 0 })
	if err := <-halted; !strings.Contains(err.Error(), successor) || strings.Contains(err.Error(), "empty") {
		r.Errorf("it halted with %v", err)
	}
	r.kill(i)
}

func TestARecoveryCoversWhatTheLeaderServedFromMemory(t *testing.T) {
	r := startRig(t)
	leader, _ := r.roles()
	last := r.reserve(leader)
	r.killAll()

	r.found(r.readDataDir(leader), &r.configs[leader], 0)
	r.start(leader)
	r.grantAbove(leader, last)
}

func TestARecoveryNeverReplaysAGrantThatMayNotHaveBeenCommitted(t *testing.T) {
	r := startRig(t)
	leader, followers := r.roles()
	committed := &fsm.Grant{Name: "s", Size: 10, Key: "committed"}
	r.do(leader, committed)

	// The leader stores one more entry, and dies before it has sent it.
	r.kill(leader)
	data, err := store.Open(store.Config{Dir: r.configs[leader].DataDir})
	if err != nil {
		t.Fatal(err)
	}
	var last raft.Log
	index, _ := data.LastIndex()
	_ = data.GetLog(index, &last)
	_ = data.StoreLog(&raft.Log{Index: index + 1, Term: last.Term, Data: entryOf(&fsm.Grant{Name: "s", Size: 10, Key: "in doubt"})})
	data.Close()
	// Its successor grants the same IDs to someone else, and is lost.
	others := r.grant(followers[0])
	r.killAll()

	r.found(r.readDataDir(leader), &r.configs[leader], 1000)
	r.start(leader)
	retry := &fsm.Grant{Name: "s", Size: 10, Key: "in doubt"}
	if r.do(leader, retry); retry.Block.First <= others.Last() {
		t.Errorf("the retry got %+v, and another client has %+v", retry.Block, others)
	}
	retry = &fsm.Grant{Name: "s", Size: 10, Key: "committed"}
	if r.do(leader, retry); retry.Block != committed.Block {
		t.Errorf("a committed key gave %+v, and now %+v", committed.Block, retry.Block)
	}
}

func TestNodesThatJoinARestoredClusterGetItsState(t *testing.T) {
	r := startRig(t)
	_, followers := r.roles()
	last := r.grant(0)
	saved := r.backup(followers[0])
	for i := range r.nodes {
		r.wipe(i)
	}

	r.found(saved, &r.configs[0], 0)
	for i := range r.nodes {
		r.start(i) // with their first flags
	}
	r.ready()
	want, _ := saved.State.Snapshot()
	for i, n := range r.nodes {
		if got, _ := n.state.Snapshot(); !bytes.Equal(got, want) || n.clusterID() == saved.ClusterID {
			t.Errorf("n%d has another state, or the old cluster's ID", i+1)
		}
	}
	r.kill(0)
	last = r.grantAbove(1, last)
	r.killAll()
	r.start(0)
	r.start(2)
	r.grantAbove(0, last)
}

func TestAnOldNodeStopsForGoodEvenTwoRecoveriesLater(t *testing.T) {
	r := startRig(t)
	r.killAll()
	for range 2 {
		r.kill(0)
		r.found(r.readDataDir(0), &r.configs[0], 1000)
		r.start(0)
		r.grant(0)
	}

	r.startSucceeded(1, r.nodes[0].clusterID())
	if _, err := Open(r.configs[1]); err == nil || !strings.Contains(err.Error(), "was replaced") {
		t.Errorf("it started again: %v", err)
	}
	saved := r.readDataDir(1)
	defer saved.Close()
	if _, _, err := saved.Found(r.configs[1].DataDir, "n2"); err == nil || !strings.Contains(err.Error(), "was replaced") {
		t.Errorf("it was recovered: %v", err)
	}
}

func TestANodeThatJoinedARecoveredClusterStopsOldNodesToo(t *testing.T) {
	r := startRig(t)
	r.killAll()
	r.found(r.readDataDir(0), &r.configs[0], 1000)
	r.wipe(1)
	r.start(0)
	r.start(1)
	r.ready()
	r.killAll()

	r.start(1)
	r.startSucceeded(2, r.nodes[1].clusterID())
}

func TestARestoredClusterStopsNoOtherByCallingIt(t *testing.T) {
	r := startRig(t)
	last, saved := r.grant(0), r.backup(0)
	// By mistake, the trial is even given the real cluster's --join.
	drill := r.add(func(c *Config) { r.found(saved, c, 1_000_000) })
	r.grant(drill)

	for _, n := range slices.Backward(r.nodes) {
		n.discovery.joinAll()
		n.health.refresh(r.Context())
	}
	for i, n := range r.nodes[:drill] {
		if last = r.grantAbove(i, last); last.First > 1_000_000 || len(n.members()) != 3 {
			t.Errorf("n%d has mingled with the drill", i+1)
		}
	}
}
