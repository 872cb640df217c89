package cluster

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/cluster/archive"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// grantNext checks that the next block follows an earlier one without a gap.
func (r *rig) grantNext(i int, earlier fsm.Block) fsm.Block {
	r.Helper()
	block := r.grant(i)
	if block.First != earlier.Last()+1 {
		r.Fatalf("%+v was granted after %+v", block, earlier)
	}
	return block
}

// warm waits until every running node has caught up with a leader.
func (r *rig) warm() {
	r.until("every node has caught up", func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *Node) bool { return n != nil && n.electors.caughtUpIn.Load() == 0 })
	})
}

func TestDisksThatLoseTheirLastMomentsInACrashRepeatNothing(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s, func(c *Config) { c.Halt = func(err error) { t.Error(err) } })
	r.do(0, &fsm.PutSnowflake{Name: "s", Definition: fsm.SnowflakeDefinition{
		Bits: "time:41,worker:10,sequence:12", EpochMS: 1735689600000, TickMS: 1, MaxTTLMS: 600_000,
	}})
	r.do(0, &fsm.TakeLease{Name: "s", Nonce: "kept"})
	r.grant(0)

	// The copy is of the running node, whose archive gets no record from then on.
	s.away.Store(true)
	var older string
	r.nodes[0].store.Update(func(*store.Identity) { older = r.copyDir(0) })
	last := r.grant(0)
	lost := &fsm.TakeLease{Name: "s", Nonce: "lost"}
	r.do(0, lost)
	r.rollBack(0, older)
	s.away.Store(false)

	r.start(0)
	r.grantAbove(0, last)
	again := &fsm.TakeLease{Name: "s", Nonce: "again"}
	if err := r.nodes[0].Do(t.Context(), again); !problem.Is(err, problem.NoFreeWorker) || !says(err, "a crash of most nodes") {
		t.Errorf("while a lost lease may still run, another gets %v: %+v", err, again)
	}
}

func TestOnlyACrashOfMostNodesBurnsIDs(t *testing.T) {
	r := startRig(t, newShelf(t).option)
	last := r.grant(0)
	r.warm()

	leader, followers := r.roles()
	r.kill(leader)
	last = r.grantNext(followers[0], last)

	r.start(leader)
	r.warm()
	for range r.nodes[1:] { // each hands over, and the second is the new leader's only other elector
		leader, followers = r.roles()
		r.stop(leader)
	}
	r.stop(followers[0])
	for i := range r.nodes {
		r.start(i)
	}
	last = r.grantNext(0, last)

	// A clean stop does not hide the crash before it.
	r.killAll()
	for i := range r.nodes {
		r.start(i)
		r.stop(i)
	}
	for i := range r.nodes {
		r.start(i)
	}
	if block := r.grant(0); block.First < last.Last()+1000 {
		t.Errorf("after a crash of all nodes, %+v follows %+v", block, last)
	}
}

func TestWhatTheElectorsAnswersAddUpTo(t *testing.T) {
	replies := map[string]response{"warm": {Vouched: true, Clean: true}, "released": {Vouched: true}, "clean": {Clean: true}, "crashed": {}}
	for _, c := range []struct {
		voters string // one that is slow answers "warm" after a second
		want   archive.Electors
		took   time.Duration
	}{
		{"warm", archive.KeptRunning, 0},
		{"clean", archive.StoppedCleanly, 0},
		{"crashed", archive.Crashed, 0},
		{"warm released slow", archive.KeptRunning, 0},
		{"crashed warm warm", archive.KeptRunning, 0},
		{"clean clean slow", archive.StoppedCleanly, 0},
		{"warm clean slow", archive.StoppedCleanly, warmLimit},
		{"warm crashed slow", archive.KeptRunning, time.Second},
		{"clean crashed slow", archive.StoppedCleanly, time.Second},
		{"warm crashed crashed", archive.Crashed, 0},
		{"crashed crashed slow", archive.Crashed, 0},
		{"warm warm crashed crashed crashed", archive.Crashed, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			voters := strings.Fields(c.voters)
			answers := make(chan response, len(voters))
			for _, voter := range voters {
				if voter == "slow" {
					time.AfterFunc(time.Second, func() { answers <- replies["warm"] })
				} else {
					answers <- replies[voter]
				}
			}
			began := time.Now()
			if got := tally(answers, len(voters), len(voters)/2+1); got != c.want || time.Since(began) != c.took {
				t.Errorf("%s: %v after %v", c.voters, got, time.Since(began))
			}
		})
	}
}

// The one that stopped cleanly has the archive's last mark, and the old copy says that it stopped cleanly too.
func TestAnOldCopyFromACleanStopElectsNobodyThatLags(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.grant(0)
	leader, lagging, victim, older := r.copyAFollower()
	r.start(victim)
	r.ready()
	r.stop(lagging)
	s.away.Store(true) // so that no mark follows
	r.grant(leader)
	r.kill(leader)
	r.kill(victim)
	s.away.Store(false)

	r.configs[victim].DataDir = older
	r.start(lagging)
	r.start(victim)
	r.until("the copy has stopped, or the two grant", func() bool {
		if grant := oneBlock(); r.tryBriefly(lagging, grant) == nil {
			t.Fatalf("they have granted %+v again", grant.Block)
		}
		return r.nodes[victim].Serving() != nil
	})
	r.stopsFor(victim, FaultCopied)
}
