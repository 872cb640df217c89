package restore

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/testkit"
)

// failingBackups is a store that cannot deliver a backup.
type failingBackups struct {
	objectstore.Store
	midway bool
}

var errBusy = errors.New("503 Slow Down")

func (s failingBackups) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	switch {
	case !strings.HasPrefix(name, "backup-"):
		return s.Store.Get(ctx, name)
	case s.midway:
		return io.NopCloser(io.MultiReader(strings.NewReader(backupMagic+"\x02"), iotest.ErrReader(errBusy))), nil
	}
	return nil, errBusy
}

func TestAStoreThatFailsStopsARestoreBeforeTheTakeover(t *testing.T) {
	ctx := t.Context()
	a := archive.Archive{Store: testkit.Must(objectstore.Open(t.TempDir()))(t)}
	record := &fsm.Record{Generation: 1, Mark: fsm.ArchiveMark{Number: 1}}
	backup := string(smallBackup(t))
	owner := archive.Generation{Number: 1, Cluster: "old"}
	testkit.Must(0, a.Open(ctx, owner))(t)
	testkit.Must(a.Append(ctx, record, new(archive.Listing).Link(1), time.Minute))(t)
	testkit.Must(0, a.AddBackup(ctx, archive.Backup{Generation: 1, Record: 1}, strings.NewReader(backup), int64(len(backup)), owner))(t)

	for _, midway := range []bool{false, true} {
		_, err := Plan(ctx, Sources{Archive: failingBackups{a.Store, midway}}, Options{DataDir: t.TempDir(), Name: "n1", Force: true})
		if !errors.Is(err, errBusy) {
			t.Errorf("with a failure midway %t, the plan gives %v", midway, err)
		}
	}
}
