package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/testkit"
)

// A mount is an archive that can be unmounted between any two calls, which bares the directory below it.
type mount struct {
	objectstore.Store
	below     *shelf
	callsLeft atomic.Int64
}

func newMount(t *testing.T, s *shelf, calls int64) *mount {
	m := &mount{Store: s, below: newShelf(t)}
	m.callsLeft.Store(calls)
	return m
}

func (m *mount) option(c *Config) { c.Archive.Store = m }

func (m *mount) now() objectstore.Store {
	if m.callsLeft.Add(-1) < 0 {
		return m.below
	}
	return m.Store
}

func (m *mount) ListAfter(ctx context.Context, after string) ([]string, error) {
	return m.now().ListAfter(ctx, after)
}

func (m *mount) Has(ctx context.Context, names ...string) ([]bool, error) {
	return m.now().Has(ctx, names...)
}

func (m *mount) Delete(ctx context.Context, name string) error { return m.now().Delete(ctx, name) }

func (m *mount) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return m.now().Get(ctx, name)
}

func (m *mount) Create(ctx context.Context, name string, content io.Reader, size int64) error {
	return m.now().Create(ctx, name, content, size)
}

// restoreAfterUnmount takes blocks past the horizon until the archive is unmounted, and checks that a restore goes on above them.
func (r *rig) restoreAfterUnmount(i int, s *shelf, m *mount, last fsm.Block) {
	r.Helper()
	for past, mounted := int64(1<<50), true; mounted; past *= 2 {
		mounted = m.callsLeft.Load() >= 0
		if grant := oneBlock(); r.tryBriefly(i, &fsm.Advance{Name: "s", Past: past}) == nil && r.tryBriefly(i, grant) == nil {
			last = grant.Block
		}
	}
	r.until("the directory below has nothing that a leader or a restore might trust", func() bool { return len(m.below.files("[gr]*")) == 0 })
	r.wipe(i)
	r.grantAbove(r.restoreFrom(s), last)
}

func TestAnArchiveThatIsUnmountedInTheMiddleOfARecordLosesNoHorizon(t *testing.T) {
	for calls := range int64(10) {
		t.Run(fmt.Sprint("after ", calls, " calls"), func(t *testing.T) {
			r, s := newRig(t), newShelf(t)
			m := newMount(t, s, 1<<60)
			r.addLone(s, m.option)
			last := r.grant(0)
			r.until("there is a backup", func() bool { return r.nodes[0].state.Archive().BackupMS > 0 })
			m.callsLeft.Store(calls)
			r.restoreAfterUnmount(0, s, m, last)
		})
	}
}

// One copy of a record can land below the mount while the other fails. It bears the last mark, but is no archive.
func TestAStrayRecordBelowAnUnmountedArchiveIsNotTakenForIt(t *testing.T) {
	for _, strays := range [][]string{{"record-*-more.a"}, {"record-*-more.a", "generation-*"}} {
		t.Run(fmt.Sprint(strays), func(t *testing.T) {
			r, s := newRig(t), newShelf(t)
			m := newMount(t, s, 1<<60)
			r.addLone(s, m.option)
			r.grant(0)
			past := int64(0)
			r.until("the last record has entries alone", func() bool {
				past++
				err := r.tryBriefly(0, &fsm.Advance{Name: "s", Past: past})
				names := s.files("record-*")
				return err == nil && strings.HasSuffix(names[len(names)-1], "-more.b")
			})
			r.kill(0)
			for _, pattern := range strays {
				for _, path := range s.files(pattern) {
					r.check(os.Link(path, filepath.Join(m.below.dir, filepath.Base(path))))
				}
			}
			m.callsLeft.Store(0)
			r.start(0)
			r.behind(0, oneBlock(), m.String())
		})
	}
}

// A restored cluster's first record has no earlier one to be found beside.
func TestAnArchiveThatIsUnmountedJustAfterARestoreLosesNoHorizon(t *testing.T) {
	for calls := range int64(16) { // the first six are the node's test of the store
		t.Run(fmt.Sprint("after ", calls, " calls"), func(t *testing.T) {
			r, s := newRig(t), newShelf(t)
			r.addLone(s)
			last := r.grant(0)
			r.wipe(0)
			m := newMount(t, s, calls)
			restored := r.restoreFrom(s, m.option)
			r.until("it leads", func() bool { return r.nodes[restored].proposer.route.Load().leadership != nil })
			r.restoreAfterUnmount(restored, s, m, last)
		})
	}
}

// With --skip a doubt does not stop a restore, so it must not take the directory below for the archive.
func TestATakeoverFailsIfTheArchiveIsUnmountedMeanwhile(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.grant(0)
	r.wipe(0)
	for calls := int64(0); ; calls++ {
		m := newMount(t, s, 1<<60)
		options := restore.Options{DataDir: t.TempDir(), Name: "n1", Skips: restore.Skips{Usual: 1, HasUsual: true}, Force: true}
		plan := testkit.Must(restore.Plan(t.Context(), restore.Sources{Archive: m}, options))(t)
		m.callsLeft.Store(calls)
		err := restore.Commit(t.Context(), plan)
		if unmounted := m.callsLeft.Load() < 0; unmounted != (err != nil) {
			t.Fatalf("with an unmount after %d calls, of which %d are left: %v", calls, m.callsLeft.Load(), err)
		} else if !unmounted {
			return
		}
		s.remove(t, "generation-0000000002*")
	}
}

func TestARestoreDoubtsRecordsThatStandAlone(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.grant(0)
	r.wipe(0)
	s.remove(t, "[bg]*")
	if doubt := s.read(t).Doubt; !strings.Contains(doubt, "not mounted") {
		t.Errorf("the doubt is %q", doubt)
	}
}

func TestAnArchiveMustExistApartFromTheDataDirectory(t *testing.T) {
	r := newRig(t)
	dir := filepath.Join(t.TempDir(), "archive")
	r.check(os.Mkdir(dir, 0o700))
	r.addLone(newShelf(t), func(c *Config) { c.Archive = ArchiveConfig{URL: dir} })
	r.kill(0)
	inside, link := filepath.Join(r.configs[0].DataDir, "archive"), dir+"-link"
	r.check(errors.Join(os.Mkdir(inside, 0o700), os.Symlink(inside, link)))
	refusals := map[string]string{inside: "in the data directory", link: "in the data directory", dir + " # on NFS": "does not exist"}
	for url, want := range refusals {
		config := r.configs[0]
		config.Archive.URL = url
		if n, err := Open(config); err == nil {
			n.Close()
			t.Errorf("a node has started on %q", url)
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", url, err, want)
		}
	}

	// An archive that the node has used is only away.
	r.check(os.Rename(dir, dir+"-away"))
	r.start(0)
	r.behind(0, oneBlock(), "does not exist")
	r.check(os.Rename(dir+"-away", dir))
	r.grant(0)
}
