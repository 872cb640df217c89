package cluster

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
)

// A source is a backup, or else a stopped node's own data.
type source struct {
	restore.Origin
	state  *fsm.State
	backup []byte
	drill  bool // restore it as one
}

func (r *rig) backup(i int) source {
	r.Helper()
	file, _, err := r.nodes[i].Backup(r.Context())
	r.check(err)
	backup := testkit.Must(io.ReadAll(file))(r)
	saved := testkit.Must(restore.ReadBackup(bytes.NewReader(backup)))(r)
	return source{Origin: saved.Origin(time.Now()), state: saved.State, backup: backup}
}

func (r *rig) readDataDir(i int) source {
	r.Helper()
	saved := testkit.Must(restore.ReadDataDir(r.configs[i].DataDir))(r)
	return source{Origin: saved.Origin(time.Now()), state: saved.State}
}

// found is foundOnProbation, but spares the test the probation.
func (r *rig) found(from source, config *Config, skip uint64) {
	r.Helper()
	r.foundOnProbation(from, config, skip)
	data := testkit.Must(store.Open(store.Config{Dir: config.DataDir}))(r)
	defer data.Close()
	data.Update(func(i *store.Identity) { i.Probation = false })
}

// foundOnProbation restores with --force. It skips at least 1, so that nothing is frozen.
func (r *rig) foundOnProbation(from source, config *Config, skip uint64) {
	r.Helper()
	sources := restore.Sources{Survivor: from.backup == nil}
	if from.backup != nil {
		sources.Backup = bytes.NewReader(from.backup)
	}
	options := restore.Options{Skips: restore.Skips{Usual: max(skip, 1), HasUsual: true}, Drill: from.drill, Force: true}
	r.check(r.restoreInto(config, sources, options))
}

func (r *rig) restoreInto(config *Config, sources restore.Sources, options restore.Options) error {
	options.DataDir, options.Name = config.DataDir, config.Name
	plan, err := restore.Plan(r.Context(), sources, options)
	if err != nil {
		return err
	}
	defer plan.Close()
	return restore.Commit(r.Context(), plan)
}

// entryOf returns a log entry that holds the commands.
func entryOf(cmds ...fsm.Command) []byte {
	var requests [][]byte
	for _, cmd := range cmds {
		requests = append(requests, fsm.Encode(cmd))
	}
	data, _ := fsm.New().Lead(fsm.Holder{}).Propose(fsm.Header{Limits: fsm.DefaultLimits()}, fsm.ParseAll(requests...))
	return data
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

func TestARecoveryKeepsTheKeyOfAGrantAfterWhichTheClusterWasIdle(t *testing.T) {
	r := startRig(t)
	_, followers := r.roles()
	survivor := followers[0]
	first := &fsm.Grant{Name: "s", Size: 10, Key: "last"}
	r.do(survivor, first)
	r.check(r.nodes[survivor].CatchUp(t.Context()))
	index := r.nodes[survivor].state.Index()
	r.until("the node has been idle", func() bool { return r.nodes[survivor].store.Identity().Committed >= index })
	r.killAll()

	r.found(r.readDataDir(survivor), &r.configs[survivor], 1000)
	r.start(survivor)
	retry := &fsm.Grant{Name: "s", Size: 10, Key: "last"}
	r.do(survivor, retry)
	if retry.Block != first.Block {
		t.Errorf("the key gave %+v, and now %+v", first.Block, retry.Block)
	}
}

func TestNodesThatJoinARestoredClusterGetItsState(t *testing.T) {
	r := startRig(t)
	_, followers := r.roles()
	last := r.grant(0)
	saved := r.backup(followers[0])
	r.wipeAll()

	r.found(saved, &r.configs[0], 0)
	for i := range r.nodes {
		r.start(i) // with their first flags
	}
	r.ready()
	want, _ := r.nodes[0].state.Snapshot()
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
	err := r.restoreInto(&r.configs[1], restore.Sources{Survivor: true}, restore.Options{Skips: restore.Skips{Usual: 1000, HasUsual: true}})
	if err == nil || !strings.Contains(err.Error(), "was replaced") {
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

	for _, n := range slices.Backward(r.nodes) {
		n.discovery.joinAll(peers.View{}, nil)
		n.peers.Refresh(r.Context())
	}
	for i, n := range r.nodes[:drill] {
		if last = r.grantAbove(i, last); last.First > 1_000_000 || len(n.raft.Members()) != 3 {
			t.Errorf("n%d has mingled with the drill", i+1)
		}
	}
}

func TestAGapInTheJournalIsAnObjection(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.do(0, &fsm.PutSequence{Name: "invoices", Start: 1, Step: 1, Max: -1, Ledger: true})
	var last fsm.Block
	for _, key := range []string{"a", "b", "c"} {
		grant := &fsm.Grant{Name: "invoices", Key: key}
		r.do(0, grant)
		last = grant.Block
	}
	r.kill(0)
	entriesOnly := s.files("record-*-more.a")
	s.remove(t, strings.TrimSuffix(filepath.Base(entriesOnly[len(entriesOnly)-2]), "a")+"?")

	err := r.restoreInto(&Config{DataDir: t.TempDir(), Name: "n2"}, restore.Sources{Archive: s}, restore.Options{})
	if err == nil || !strings.Contains(err.Error(), "journal has a gap") || len(s.files("generation-*2.a")) > 0 {
		t.Fatalf("a restore gives %v, or has taken over", err)
	}

	// A survivor has what the archive lacks.
	options := restore.Options{DataDir: r.configs[0].DataDir}
	plan := testkit.Must(restore.Plan(t.Context(), restore.Sources{Survivor: true, Archive: s}, options))(t)
	plan.Close()
	if !plan.Exact || len(plan.Objections) > 0 {
		t.Errorf("with the survivor, the plan is %+v", plan)
	}

	// By force, the horizons still keep the promise.
	next := &fsm.Grant{Name: "invoices", Key: "d"}
	r.do(r.restoreFrom(s), next)
	if next.Block.First <= last.Last() {
		t.Errorf("%+v was granted after %+v", next.Block, last)
	}
}
