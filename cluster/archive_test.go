package cluster

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
)

// A shelf is an archive in a directory that a test can take away, and step in on.
type shelf struct {
	objectstore.Store
	dir           string
	away          atomic.Bool
	hung          atomic.Bool            // writes wait
	slowToListAll atomic.Bool            // a listing from the start never ends
	refuses       atomic.Pointer[string] // writes of names that start so find no room
	beforeWrite   atomic.Pointer[func()]

	lists, listsOfAll, checks atomic.Int64
}

var errAway = errors.New("the archive is away")

func newShelf(t *testing.T) *shelf {
	dir := t.TempDir()
	return &shelf{Store: testkit.Must(objectstore.Open(dir))(t), dir: dir}
}

func (s *shelf) option(c *Config) { c.Archive.Store = s }

func (s *shelf) ListAfter(ctx context.Context, after string) ([]string, error) {
	if s.away.Load() {
		return nil, errAway
	}
	s.lists.Add(1)
	if after == "" && s.slowToListAll.Load() {
		s.listsOfAll.Add(1)
		<-ctx.Done()
	}
	return s.Store.ListAfter(ctx, after)
}

func (s *shelf) Has(ctx context.Context, names ...string) ([]bool, error) {
	if s.away.Load() {
		return nil, errAway
	}
	s.checks.Add(1)
	return s.Store.Has(ctx, names...)
}

func (s *shelf) Create(ctx context.Context, name string, content io.Reader, size int64) error {
	if s.away.Load() {
		return errAway
	}
	if prefix := s.refuses.Load(); prefix != nil && strings.HasPrefix(name, *prefix) {
		return syscall.ENOSPC
	}
	for s.hung.Load() && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	if hook := s.beforeWrite.Load(); hook != nil && strings.HasPrefix(name, "record-") {
		(*hook)()
	}
	return s.Store.Create(ctx, name, content, size)
}

func (s *shelf) files(pattern string) []string {
	files, _ := filepath.Glob(filepath.Join(s.dir, pattern))
	return files
}

// open returns the directory itself, which is never away.
func (s *shelf) open(t *testing.T) objectstore.Store { return testkit.Must(objectstore.Open(s.dir))(t) }

func (s *shelf) read(t *testing.T) *archive.Contents {
	return testkit.Must(archive.Archive{Store: s.open(t)}.Read(t.Context()))(t)
}

// takeOver restores from an archive, and starts no node.
func (r *rig) takeOver(s *shelf) {
	r.Helper()
	r.check(r.restoreInto(&Config{DataDir: r.TempDir(), Name: "unused"}, restore.Sources{Archive: s.open(r.T)}, restore.Options{Force: true}))
}

// restoreFrom takes an archive over, and starts the new cluster's node.
func (r *rig) restoreFrom(s *shelf, options ...func(*Config)) int {
	r.Helper()
	restored := func(c *Config) {
		c.Join = nil
		r.check(r.restoreInto(c, restore.Sources{Archive: s.open(r.T)}, restore.Options{Force: true}))
	}
	return r.add(append([]func(*Config){s.option, restored}, options...)...)
}

// behind checks that a node refuses a command for the archive's sake, and says why.
func (r *rig) behind(i int, cmd fsm.Command, why string) {
	r.Helper()
	testkit.Eventually(r, func() error {
		err := r.tryBriefly(i, cmd)
		if err == nil {
			r.Fatalf("n%d has done %+v", i+1, cmd)
		}
		status, statusErr := r.nodes[i].Archive(r.Context())
		if !problem.Is(err, problem.ArchiveBehind) || !strings.Contains(strings.Join(status.Problems, "\n"), why) {
			return errors.Join(err, statusErr, errors.New(strings.Join(status.Problems, "\n")))
		}
		return nil
	})
}

func (r *rig) tryBriefly(i int, cmd fsm.Command) error {
	ctx, cancel := context.WithTimeout(r.Context(), 300*time.Millisecond)
	defer cancel()
	return r.nodes[i].Do(ctx, cmd)
}

func oneBlock() *fsm.Grant { return &fsm.Grant{Name: "s", Size: 10} }

// countHalts lets nodes halt without ending the test.
func countHalts(halts *atomic.Int64) func(*Config) {
	return func(c *Config) {
		c.Halt = func(error) {
			halts.Add(1)
			runtime.Goexit()
		}
	}
}

func TestARestoreFromTheArchiveNeedsNoNumber(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.until("there is a backup", func() bool { return len(s.files("backup-*")) > 0 })
	r.do(1, &fsm.Advance{Name: "s", Past: 1 << 50})
	last := r.grant(2)
	young := &fsm.PutSequence{Name: "young", Start: 1, Step: 1, Max: 1 << 31, Key: [32]byte{7}}
	r.do(0, young)
	first := &fsm.Grant{Name: "young", Size: 1_000_000}
	r.do(0, first)
	r.wipeAll()

	for range 2 { // the second restore is of the same backup
		restored := r.restoreFrom(s)
		last = r.grantAbove(restored, last)
		next, info := &fsm.Grant{Name: "young"}, &fsm.GetSequence{Name: "young"}
		r.do(restored, next)
		if r.do(restored, info); next.Block.First <= first.Block.Last() || info.Info.Key != young.Key {
			t.Fatalf("got %+v after %+v, with the key %v", next.Block, first.Block, info.Info.Key)
		}
		r.wipe(restored)
		first = next
	}
}

func TestNoClusterIsFoundedOnAnArchiveThatHasOne(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.grant(0)
	r.wipeAll()
	for i := range 3 {
		r.start(i)
	}
	r.until("the nodes say why they wait", func() bool { return says(r.nodes[0].discovery.seekCluster(), "archive restore") })
	r.refuses(0, time.Second)

	lone := r.add(s.option, func(c *Config) {
		c.Join = nil
		if _, _, err := Init(c.DataDir, c.Name); err != nil {
			t.Fatal(err)
		}
	})
	r.behind(lone, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1}, "belongs to another cluster")
}

func (r *rig) copyOf(i int) (rollBack func()) {
	r.Helper()
	kept := r.copyDir(i)
	return func() {
		r.wipe(i)
		if err := os.Rename(kept, r.configs[i].DataDir); err != nil {
			r.Fatal(err)
		}
	}
}

func TestRolledBackDisksIssueNothing(t *testing.T) {
	for name, lagging := range map[string]bool{"all three": false, "one, while the leader is down and the third lags": true} {
		t.Run(name, func(t *testing.T) {
			s := newShelf(t)
			r := startRig(t, s.option)
			r.grant(0)
			var rollBacks []func()
			r.killAll()
			for i := range 3 {
				if rollBacks = append(rollBacks, r.copyOf(i)); i < 2 || !lagging {
					r.start(i)
				}
			}
			last := r.grant(0)

			r.killAll()
			for _, rollBack := range rollBacks {
				rollBack()
			}
			r.start(1)
			r.start(2)
			r.behind(1, oneBlock(), "rolled back")
			r.start(0)
			leader, _ := r.roles()
			r.stop(leader) // the next is elected by nodes that have heard a leader
			r.behind((leader+1)%3, oneBlock(), "rolled back")
			if err := r.nodes[(leader+1)%3].Ready(t.Context()); !problem.Is(err, problem.ArchiveBehind) {
				t.Errorf("it is ready: %v", err)
			}

			r.killAll()
			r.check(r.restoreInto(&r.configs[1], restore.Sources{Survivor: true, Archive: s}, restore.Options{Force: true}))
			r.start(1)
			r.grantAbove(1, last)
		})
	}
}

func TestWithTheArchiveAwayServiceGoesOnToTheHorizon(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	last := r.grant(0)
	r.allHaveCaughtUp()
	s.away.Store(true)
	leader, followers := r.roles()
	r.kill(leader)
	last = r.grantAbove(followers[0], last)
	far := &fsm.Advance{Name: "s", Past: 1 << 50}
	r.behind(followers[0], far, errAway.Error())

	// After a restart of all, nothing vouches for the disks.
	r.kill(followers[0])
	r.kill(followers[1])
	r.start(followers[0])
	r.start(followers[1])
	r.behind(followers[0], oneBlock(), "has restarted")
	s.away.Store(false)
	r.grantAbove(followers[0], last)
	r.do(followers[0], far)
}

func TestAnOldClusterThatWritesDuringATakeoverNeverUsesThatRecord(t *testing.T) {
	s := newShelf(t)
	var halts atomic.Int64
	r := startRig(t, s.option, countHalts(&halts))
	r.grant(0)
	writing, resume := make(chan struct{}, 8), make(chan struct{})
	s.beforeWrite.Store(new(func() { writing <- struct{}{}; <-resume }))
	advanced := make(chan error)
	go func() { advanced <- r.nodes[0].Do(t.Context(), &fsm.Advance{Name: "s", Past: 1 << 50}) }()
	<-writing
	s.beforeWrite.Store(nil)
	r.takeOver(s)
	close(resume)
	if err := <-advanced; err == nil {
		t.Fatal("the old cluster has passed the horizon that the restore read")
	}
	r.until("the old nodes have stopped", func() bool { return halts.Load() == 3 })
}

func TestALeaderThatIsOverdueLooksForATakeoverBeforeItLeases(t *testing.T) {
	s := newShelf(t)
	var halts, ahead atomic.Int64
	r := startRig(t, s.option, countHalts(&halts), func(c *Config) {
		c.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	})
	r.do(0, &fsm.PutSnowflake{Name: "f", Definition: fsm.SnowflakeDefinition{Bits: "time:41,worker:10,sequence:12", EpochMS: 1e12, TickMS: 1, MaxTTLMS: 1000}})
	r.do(0, &fsm.TakeLease{Name: "f", Nonce: "a"})
	r.takeOver(s)
	restoredMS := time.Now().Add(restore.LookLimit).UnixMilli()

	ahead.Store(int64(time.Minute)) // as if all had been paused
	r.until("the leader has looked", func() bool {
		lease := &fsm.TakeLease{Name: "f", Nonce: "b"}
		if r.nodes[0].Do(t.Context(), lease) == nil {
			t.Fatalf("the old cluster leased %+v, and the new one starts at %d", lease.Lease.Window, restoredMS)
		}
		return halts.Load() > 0
	})
}

func TestDisablingAndEnablingTheArchive(t *testing.T) {
	s := newShelf(t)
	r := startRig(t)
	last := r.grant(0)
	if _, err := r.nodes[0].EnableArchive(t.Context()); !problem.Is(err, problem.Conflict) || !strings.Contains(err.Error(), "without --archive") {
		t.Fatal(err)
	}
	for i := range r.nodes { // the flag alone enables it
		r.stop(i)
		s.option(&r.configs[i])
		r.start(i)
		r.ready()
	}
	r.until("it is enabled", func() bool { return r.nodes[0].state.Archive().Recorded > 0 })

	status := testkit.Must(r.nodes[1].DisableArchive(t.Context(), false))(t)
	if doubt := s.read(t).Doubt; status.State != "disabled" || !strings.Contains(doubt, "disabled") {
		t.Fatalf("%+v, and the archive says %q", status, doubt)
	}
	r.do(0, &fsm.Advance{Name: "s", Past: 1 << 50})
	if status = testkit.Must(r.nodes[1].EnableArchive(t.Context()))(t); status.State != "enabled" || status.LastRecord.IsZero() || s.read(t).Doubt != "" {
		t.Fatalf("%+v", status)
	}

	s.away.Store(true)
	if _, err := r.nodes[2].DisableArchive(t.Context(), false); !problem.Is(err, problem.Conflict) {
		t.Fatal(err)
	}
	r.behind(0, &fsm.Advance{Name: "s", Past: 1 << 60}, errAway.Error())
	if status = testkit.Must(r.nodes[2].DisableArchive(t.Context(), true))(t); status.Enabled || len(status.Problems) == 0 {
		t.Fatalf("%+v", status)
	}
	r.do(0, &fsm.Advance{Name: "s", Past: 1 << 60})
	s.away.Store(false)
	r.until("the archive has been told", func() bool { return s.read(t).Doubt != "" })

	testkit.Must(r.nodes[1].EnableArchive(t.Context()))(t)
	last = r.grantAbove(0, last)
	r.killAll()
	r.grantAbove(r.restoreFrom(s), last)
}

// Each would otherwise raise horizons in an archive of its own, and a restore from any would repeat IDs.
func TestALeaderWithAnotherDirectoryRaisesNothing(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.grant(0)
	leader, followers := r.roles()
	r.stop(followers[0])
	newShelf(t).option(&r.configs[followers[0]])
	r.start(followers[0])
	r.ready()
	r.until("all have caught up once", func() bool { return r.nodes[followers[0]].electors.caughtUpIn.Load() > 0 })
	s.away.Store(true) // or it would hand the lead back
	testkit.Must(r.nodes[leader].Transfer(t.Context(), r.configs[followers[0]].Name))(t)
	r.behind(leader, &fsm.Advance{Name: "s", Past: 1 << 50}, "lacks this cluster's last record")
}

func onlyEntries(file string) bool { return strings.Contains(file, "-more.") }

func TestNoOneFileOfTheArchiveIsNeededAndNoneIsLostInSilence(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.until("there is a backup", func() bool { return len(s.files("backup-*")) > 0 })
	for _, past := range []int64{1 << 40, 1 << 58} {
		r.do(0, &fsm.Advance{Name: "s", Past: past})
	}
	r.killAll()
	check := func(what string) {
		options := restore.Options{DataDir: t.TempDir(), Name: "n1"}
		plan, err := restore.Plan(t.Context(), restore.Sources{Archive: s.open(t)}, options)
		if err != nil {
			t.Fatalf("%s: %v", what, err)
		}
		warned := slices.ContainsFunc(plan.Warnings, func(w string) bool { return strings.HasPrefix(w, "in the archive") })
		if len(plan.Generators) != 1 || plan.Generators[0].UsedRatio < 1.0/32 || !warned && !strings.Contains(what, "without backup") {
			t.Fatalf("%s: %+v", what, plan)
		}
	}
	for _, file := range slices.DeleteFunc(s.files("[bgr]*"), onlyEntries) {
		whole := testkit.Must(os.ReadFile(file))(t)
		damaged := append([]byte(nil), whole...)
		damaged[len(damaged)/2] ^= 1
		r.check(os.WriteFile(file, damaged, 0o600))
		check("with damaged " + filepath.Base(file))
		r.check(os.Remove(file))
		check("without " + filepath.Base(file))
		r.check(os.WriteFile(file, whole, 0o600))
	}

	// With both copies of any record lost, the archive says so. Only the newest could vanish unnoticed.
	records := slices.DeleteFunc(s.files("record-*.a"), onlyEntries)
	for i, a := range records {
		b := strings.TrimSuffix(a, ".a") + ".b"
		whole := testkit.Must(os.ReadFile(a))(t)
		r.check(errors.Join(os.Remove(a), os.WriteFile(b, nil, 0o600)))
		if s.read(t).Doubt == "" {
			t.Errorf("no doubt with %s damaged", a)
		}
		if r.check(os.Remove(b)); i < len(records)-1 && s.read(t).Doubt == "" {
			t.Errorf("no doubt without %s", a)
		}
		r.check(errors.Join(os.WriteFile(a, whole, 0o600), os.WriteFile(b, whole, 0o600)))
	}
}

func TestOldRecordsArePrunedOnceAFullOneCoversThem(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option, func(c *Config) { c.MaxFormat = 2 }) // a journal would keep them for its backups' sake
	const minRecords = 100                                          // between two full ones
	r.do(0, &fsm.PutSequence{Name: "early", Start: 1, Step: 1, Max: -1})
	r.do(0, &fsm.Advance{Name: "early", Past: 1 << 50})
	r.do(0, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Headroom: 1})
	for i := range int64(minRecords + 5) {
		r.do(0, &fsm.Advance{Name: "s", Past: 1<<40 + 10*i})
	}
	r.until("the first records are gone", func() bool { return len(s.files("record-*")) < minRecords })
	r.killAll()
	for _, backup := range s.files("backup-*") {
		r.check(os.Remove(backup))
	}
	next := &fsm.Grant{Name: "early"}
	if r.do(r.restoreFrom(s), next); next.Block.First <= 1<<50 {
		t.Errorf("got %+v", next.Block)
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
