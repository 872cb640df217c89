package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
)

// A follower installs a snapshot, stores the entry after it, and dies before it
// can say so. It is sent that entry again, and the cluster needs it for a majority.
func TestTheFirstEntryAfterASnapshotMayComeTwice(t *testing.T) {
	r := startRig(t, calm, func(c *Config) { c.SnapshotEntries = 8 })
	leader, followers := r.roles()
	n, away, other := r.nodes[leader], followers[0], followers[1]
	left := r.nodes[away].raft.LastIndex()
	r.kill(away)
	r.compactPast(leader, left+64)
	r.snapshot(leader)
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
	r.changeLog(away, func(s *store.Store) error { return s.StoreLog(&entry) })

	r.start(away)
	r.kill(other)
	r.grantAbove(leader, block)
}

// A follower's log ends in entries that were never committed, and a snapshot
// overtakes it. If it then led and sent them to a newcomer, that would apply them.
func TestEntriesThatASnapshotOvertookAreNotPassedOn(t *testing.T) {
	r := startRig(t, calm, func(c *Config) { c.SnapshotEntries = 8 })
	leader, followers := r.roles()
	n, away := r.nodes[leader], followers[0]
	r.kill(away)
	const stray = 32 // it ends a whole message
	r.changeLog(away, func(s *store.Store) (err error) {
		last, _ := s.LastIndex()
		for index := last + 1; index <= stray && err == nil; index++ {
			err = s.StoreLog(&raft.Log{Index: index, Term: n.raft.CurrentTerm(), Type: raft.LogNoop})
		}
		return err
	})
	r.compactPast(leader, stray+64)
	r.configs[away].SnapshotEntries = DefaultSnapshotEntries
	r.start(away)
	r.ready()
	testkit.Eventually(r, func() error {
		_, err := n.Transfer(t.Context(), r.configs[away].Name)
		return err
	})

	newcomer := r.add(calm)
	r.ready()
	for _, i := range []int{away, newcomer} {
		if r.nodes[i].store.GetLog(stray, new(raft.Log)) == nil {
			t.Errorf("n%d holds an entry that was never committed", i+1)
		}
	}
}

// compactPast fills a node's log until it starts after an index.
func (r *rig) compactPast(i int, index uint64) {
	r.Helper()
	r.until("the log is compacted", func() bool {
		r.do(i, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
		first, _ := r.nodes[i].store.FirstIndex()
		return first > index
	})
}

// changeLog works on the store of a node that is stopped.
func (r *rig) changeLog(i int, change func(*store.Store) error) {
	r.Helper()
	s, err := store.Open(store.Config{Dir: r.configs[i].DataDir, Halt: r.configs[i].Halt})
	if err != nil {
		r.Fatal(err)
	}
	defer s.Close()
	if err := change(s); err != nil {
		r.Fatal(err)
	}
}

// A dead leader's uncommitted entries end before, at or past the index of the
// snapshot that it is sent when it returns. The cluster needs it for a majority.
func TestAFollowerGoesOnFromASnapshotWhateverItsLogEndsIn(t *testing.T) {
	for _, length := range []uint64{1, 2, 3, 5} {
		t.Run(fmt.Sprint(length), func(t *testing.T) {
			options := []func(*Config){calm, func(c *Config) { c.SnapshotEntries = 64 }}
			r := startRig(t, options...)
			a, _ := r.roles()
			r.compactPast(a, 4)
			r.nodes[a].Settle(t.Context())
			term := r.nodes[a].raft.CurrentTerm()
			r.kill(a)
			var stray uint64
			r.changeLog(a, func(s *store.Store) (err error) {
				last, _ := s.LastIndex()
				for stray = last + 1; last < stray+length-1 && err == nil; last++ {
					err = s.StoreLog(&raft.Log{Index: last + 1, Term: term, Type: raft.LogNoop})
				}
				return err
			})
			b, _ := r.roles() // its first two entries take the places of the stray ones
			r.snapshot(b)
			newcomer := r.add(options...) // it gets that snapshot, and so has no log before it
			r.ready()
			testkit.Eventually(r, func() error {
				_, err := r.nodes[b].Transfer(t.Context(), r.configs[newcomer].Name)
				return err
			})
			r.grant(newcomer)

			r.start(a)
			r.kill(b)
			r.grantsWithin(newcomer, 20*time.Second)
			var entry raft.Log
			if r.nodes[a].store.GetLog(stray, &entry) == nil && entry.Term == term {
				t.Error("it has kept an entry that was never committed")
			}
		})
	}
}

// A follower has come further than its leader knows, as when another node brought it
// up to date. It is sent a snapshot that is older than its own, and is needed for the majority.
func TestAFollowerGoesOnAfterASnapshotOlderThanItsOwn(t *testing.T) {
	r := startRig(t, calm)
	leader, followers := r.roles()
	away, other := followers[0], followers[1]
	r.kill(away)
	r.leaveBehind(leader)
	block := r.grant(leader)
	r.until("the other follower has a later snapshot", func() bool {
		return r.snapshot(other).Index > r.nodes[leader].store.Identity().Snapshot.Index
	})

	later, state, err := r.nodes[other].store.Snapshots().Open(r.snapshot(other).Name)
	if err != nil {
		t.Fatal(err)
	}
	defer state.Close()
	r.changeLog(away, func(s *store.Store) error {
		sink, err := s.Snapshots().Create(later.Version, later.Index, later.Term, later.Configuration, later.ConfigurationIndex, nil)
		if err != nil {
			return err
		}
		_, err = io.Copy(sink, state)
		return errors.Join(err, sink.Close())
	})

	r.kill(other)
	r.start(away)
	r.grantsWithin(leader, 10*time.Second)
	r.grantAbove(away, block)
}

// The same, but what the follower has past the snapshot is in its log, and adds a member.
// With the snapshot's members it would count majorities among the wrong nodes.
func TestASnapshotDoesNotUndoALaterChangeOfMembers(t *testing.T) {
	r := startRig(t, calm)
	leader, followers := r.roles()
	n, away := r.nodes[leader], followers[0]
	r.kill(away)
	r.leaveBehind(leader)
	newcomer := r.add(calm)
	r.ready()
	other := r.nodes[followers[1]]
	r.until("the other follower knows the newcomer", func() bool { return other.raft.Members().Has(r.nodes[newcomer].id) })
	r.changeLog(away, func(s *store.Store) (err error) {
		last, _ := s.LastIndex()
		for ; last < other.raft.LastIndex() && err == nil; last++ {
			var entry raft.Log
			err = errors.Join(other.store.GetLog(last+1, &entry), s.StoreLog(&entry))
		}
		return err
	})

	r.start(away)
	r.grantAbove(away, r.grant(leader))
	end := n.raft.LastIndex()
	r.until("the follower has applied the log", func() bool { return r.nodes[away].raft.AppliedIndex() >= end })
	if !r.nodes[away].raft.Members().Has(r.nodes[newcomer].id) {
		t.Error("the follower has forgotten the newcomer")
	}
}

// leaveBehind has the leader go on and drop its whole log, so that it will send its snapshot to a follower that is away.
func (r *rig) leaveBehind(leader int) {
	r.Helper()
	for range 3 * 32 { // more than the message that is waiting for the follower
		r.do(leader, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
	}
	config := r.nodes[leader].raft.ReloadableConfig()
	config.TrailingLogs = 0
	if err := r.nodes[leader].raft.ReloadConfig(config); err != nil {
		r.Fatal(err)
	}
	r.snapshot(leader)
}

// snapshot has a node take a snapshot, and returns its newest.
func (r *rig) snapshot(i int) store.Snapshot {
	r.Helper()
	if err := r.nodes[i].raft.Snapshot().Error(); err != nil {
		r.Fatal(err)
	}
	return r.nodes[i].store.Identity().Snapshot
}

// A follower has stored a snapshot of its own and is still deleting the one before, which takes seconds
// if that is large, when the leader's arrives. Were Raft left with the older of the two as its newest,
// the node would seem to have lost entries, and as leader could bring no follower up to date.
func TestAFollowersOwnSnapshotDoesNotEndAfterTheLeaders(t *testing.T) {
	r, disks := startOnDisks(t, calm, func(c *Config) { c.Disk = new(slowToRemove) })
	leader, followers := r.roles()
	f, files := r.nodes[followers[0]], r.configs[followers[0]].Disk.(*slowToRemove)
	r.grant(followers[0])
	r.until("the follower has a snapshot", func() bool { return r.snapshot(followers[0]).Name != "" })

	held, goOn := context.WithCancel(t.Context())
	defer goOn()
	files.once.Store(new(func() { <-held.Done() }))
	own := f.raft.Snapshot()
	r.until("the follower is deleting its old snapshot", func() bool { return files.once.Load() == nil })
	disks.delay(followers[0], hung)
	r.leaveBehind(leader)
	disks.free()
	sent := r.nodes[leader].store.Identity().Snapshot.Index
	r.until("the follower has stored the leader's snapshot", func() bool { return f.store.Identity().Snapshot.Index == sent })
	r.until("the install has ended, or is held back", func() bool {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		return f.raft.Stats()["last_snapshot_index"] == fmt.Sprint(sent) || waitingInstall.MatchString(stacks.String())
	})
	goOn()
	if err := own.Error(); err != nil {
		t.Fatal(err)
	}

	r.grantAbove(followers[0], r.grant(leader))
	r.until("the follower has gone on", func() bool { return f.raft.LastIndex() > sent })
	if got := f.raft.Stats()["last_snapshot_index"]; got != fmt.Sprint(sent) {
		t.Errorf("Raft's newest snapshot is at %s, and the store's at %d", got, sent)
	}
}

var waitingInstall = regexp.MustCompile(`Mutex\)\.Lock.*\n.*\(\*machine\)\.Restore`)

// slowToRemove is a disk that calls a function before its next deletion.
type slowToRemove struct {
	store.OSDisk
	once atomic.Pointer[func()]
}

func (d *slowToRemove) RemoveAll(path string) error {
	if wait := d.once.Swap(nil); wait != nil {
		(*wait)()
	}
	return d.OSDisk.RemoveAll(path)
}
