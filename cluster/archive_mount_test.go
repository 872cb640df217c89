package cluster

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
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

func (m *mount) List(ctx context.Context) ([]string, error) { return m.now().List(ctx) }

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
	r.until("the directory below has no record, which a restore might trust", func() bool { return len(m.below.files("record-*")) == 0 })
	r.wipe(i)
	r.grantAbove(r.restoreFrom(s, r.newestBackup), last)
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

// A restored cluster's first record has no earlier one to be found beside.
func TestAnArchiveThatIsUnmountedJustAfterARestoreLosesNoHorizon(t *testing.T) {
	for calls := range int64(16) { // the first six are the node's test of the store
		t.Run(fmt.Sprint("after ", calls, " calls"), func(t *testing.T) {
			r, s := newRig(t), newShelf(t)
			r.addLone(s)
			last := r.grant(0)
			r.wipe(0)
			a, m := s.read(t), newMount(t, s, calls)
			r.check(a.TakeOver(t.Context(), false))
			restored := r.startFrom(a, r.newestBackup, m.option)
			r.until("it leads", func() bool { return r.nodes[restored].proposer.route.Load().leadership != nil })
			r.restoreAfterUnmount(restored, s, m, last)
		})
	}
}
