package cluster

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
)

// These tests give an archive an awkward past.

func (s *shelf) remove(t *testing.T, pattern string) {
	for _, file := range s.files(pattern) {
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
	}
}

// doubts checks that an archive, which looks whole, is not trusted beside a node's own data.
func (r *rig) doubts(s *shelf, node int, why string) {
	r.Helper()
	if doubt := s.read(r.T).Doubt; doubt != "" {
		r.Fatalf("the archive alone gives the doubt %q", doubt)
	}
	sources := restore.Sources{Survivor: true, Archive: s.open(r.T)}
	err := r.restoreInto(&r.configs[node], sources, restore.Options{Force: true})
	if err == nil || !strings.Contains(err.Error(), why) || len(s.files("generation-*2.a")) > 0 {
		r.Errorf("a restore to its horizons gives %v, want %q and no takeover", err, why)
	}
	r.check(r.restoreInto(&r.configs[node], sources, restore.Options{Force: true, Skips: restore.Skips{Usual: 1, HasUsual: true}}))
}

func TestASurvivorShowsThatAnArchiveIsAnOldCopy(t *testing.T) {
	s, old := newShelf(t), newShelf(t)
	r := startRig(t, s.option)
	r.grant(0)
	for _, file := range s.files("[gr]*") {
		r.check(os.Link(file, filepath.Join(old.dir, filepath.Base(file))))
	}
	r.do(0, &fsm.Advance{Name: "s", Past: 1 << 50})
	leader, _ := r.roles()
	r.killAll()
	r.doubts(old, leader, "old copy")
}

func TestASurvivorShowsThatAnArchiveWasDisabledByForce(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.grant(0)
	s.away.Store(true)
	testkit.Must(r.nodes[0].DisableArchive(t.Context(), true))(t)
	r.killAll()
	r.doubts(s, 0, "disabled")
}

// addLone adds a cluster of one node, with a sequence named "s".
func (r *rig) addLone(s *shelf, options ...func(*Config)) {
	r.add(append([]func(*Config){s.option, func(c *Config) {
		_, _, err := Init(c.DataDir, c.Name)
		r.check(err)
	}}, options...)...)
	r.do(0, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
}

func TestDisksThatGoBackToWhenTheArchiveWasDisabledIssueNothing(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.grant(0)
	testkit.Must(r.nodes[0].DisableArchive(t.Context(), false))(t)
	r.kill(0)
	rollBack := r.copyOf(0)
	r.start(0)
	r.grant(0) // a restart alone is no alarm
	testkit.Must(r.nodes[0].EnableArchive(t.Context()))(t)
	r.grant(0)
	rollBack()
	r.start(0)
	r.behind(0, oneBlock(), "rolled back")
}

func TestDisksThatGoBackToBeforeTheUpgradeIssueNothing(t *testing.T) {
	var reason atomic.Pointer[error]
	r := startRig(t, newShelf(t).option, func(c *Config) {
		c.MaxFormat, c.Halt = fsm.FirstFormat, func(err error) {
			reason.Store(&err)
			runtime.Goexit()
		}
	})
	r.killAll()
	var rollBacks []func()
	for i := range r.nodes {
		rollBacks, r.configs[i].MaxFormat = append(rollBacks, r.copyOf(i)), fsm.NewestFormat
		r.start(i)
	}
	r.ready() // a restart alone is no alarm
	testkit.Eventually(t, func() error { _, err := r.nodes[0].FinishUpgrade(t.Context()); return err })
	r.until("it is enabled", func() bool { return r.nodes[0].state.Archive().Recorded > 0 })
	last := r.grant(0)

	r.killAll()
	for i, rollBack := range rollBacks {
		rollBack()
		r.start(i)
	}
	r.until("a leader has stopped", func() bool {
		if grant := oneBlock(); r.tryBriefly(0, grant) == nil {
			t.Fatalf("got %+v after %+v", grant.Block, last)
		}
		return reason.Load() != nil
	})
	if err := *reason.Load(); !strings.Contains(err.Error(), "recover --archive") {
		t.Error(err)
	}
}

// A bucket's rule that expires old objects would take just these two.
func TestTheLeaderWritesLostGenerationFilesAgain(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.grant(0)
	for i, lost := range []string{"generation-*.a", "generation-*.b", "generation-*"} {
		s.remove(t, lost)
		r.do(0, &fsm.Advance{Name: "s", Past: 1 << (58 + i)})
		r.until("both copies are back", func() bool { return len(s.files("generation-*")) == 2 })
		if a := s.read(t); a.Owner.Cluster != r.nodes[0].clusterID() || len(s.files("generation-*")) != 2 {
			t.Fatalf("without %s, the owner is %q and the faults are %q", lost, a.Owner.Cluster, a.Faults)
		}
	}
}

// Its snowflakes have no horizon, so it must stop.
func TestATakeoverNamesTheOldClusterEvenIfTheArchiveDoesNot(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.until("there is a backup", func() bool { return len(s.files("backup-*")) > 0 })
	old := r.nodes[0].clusterID()
	r.kill(0)
	s.remove(t, "generation-*")
	r.takeOver(s)
	if replaces := s.read(t).Owner.Replaces; !slices.Contains(replaces, old) {
		t.Errorf("it replaces %q, and not %q", replaces, old)
	}
}

func TestALeaderThatCannotKeepTheArchiveHandsOverToOneThatCan(t *testing.T) {
	for name, other := range map[string]*shelf{"without the flag": nil, "with another directory": newShelf(t)} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t, newShelf(t).option)
			r.grant(0)
			leader, followers := r.roles()
			odd := followers[0]
			r.stop(odd)
			if r.configs[odd].Archive = (ArchiveConfig{}); other != nil {
				other.option(&r.configs[odd])
			}
			r.start(odd)
			r.ready()
			testkit.Must(r.nodes[leader].Transfer(t.Context(), r.configs[odd].Name))(t)
			r.do(leader, &fsm.Advance{Name: "s", Past: 1 << 50})
			if other != nil && len(other.files("[bgr]*")) > 0 {
				t.Errorf("the other directory has %q", other.files("*"))
			}
		})
	}
}
