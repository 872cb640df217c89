package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/fsm"
)

// readLimit bounds the reading of an archive's records, and the opening of a generation.
const readLimit = 2 * time.Minute

// An Archive is what an archive held when it was read. To restore from it, first
// TakeOver, then Recall it into a backup or a data directory, skip, and Found.
type Archive struct {
	ClusterID  string    // of its latest owner; empty if that cannot be read
	LastRecord time.Time // zero if it has none
	// Doubt, unless empty, is why the cluster may have gone past the horizons here. Recall may find one.
	Doubt string
	// Faults name the files that are damaged or missing. LoadBackup adds to them.
	Faults []string

	config   Config
	archive  archive.Archive
	contents *archive.Contents
	opened   archive.Generation // by TakeOver
	recalled string             // the cluster whose state Recall was last given
}

// ReadArchive reads the archive of a configuration. It changes nothing.
func (c Config) ReadArchive(ctx context.Context) (*Archive, error) {
	if err := c.Archive.check(); err != nil || c.Archive.Store == nil {
		return nil, cmp.Or(err, errors.New("the archive's URL is empty"))
	}
	a := &Archive{config: c, archive: archive.Archive{Store: c.Archive.Store}}
	err := a.read(ctx, a.archive.Read)
	if err == nil && len(a.Faults) > 0 { // a running cluster may have been writing or pruning those
		err = a.read(ctx, a.archive.Read)
	}
	return a, err
}

func (a *Archive) read(ctx context.Context, read func(context.Context) (*archive.Contents, error)) error {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	contents, err := read(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", a.archive, err)
	}
	a.contents = contents
	a.ClusterID, a.Doubt, a.Faults = a.contents.Owner.Cluster, a.contents.Doubt, a.contents.Faults
	if records := a.contents.Records; len(records) > 0 {
		a.LastRecord = timeAt(records[len(records)-1].NowMS)
	}
	return nil
}

// TakeOver opens the archive's next generation, and reads the records again. From then on
// no earlier cluster can raise a horizon, and each stops once it has seen that.
// With liftHorizons the new cluster has none until its leader has the archive. That is
// for a restore that skips by the operator's number, which alone can go on despite a Doubt.
func (a *Archive) TakeOver(ctx context.Context, liftHorizons bool) error {
	if a.Doubt != "" && !liftHorizons {
		return fmt.Errorf("%s cannot say how far its cluster has come, so a restore needs --skip N: %s", a.archive, a.Doubt)
	}
	old := a.contents.Owner
	next := archive.Generation{Number: old.Number + 1, Cluster: newClusterID(rand.Reader), Replaces: a.clusters(), Unbounded: liftHorizons}
	opening, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	if err := a.archive.Open(opening, next); err != nil {
		return fmt.Errorf("%s: %w", a.archive, err)
	}
	a.opened = next
	return a.read(ctx, func(ctx context.Context) (*archive.Contents, error) { return a.archive.ReadBefore(ctx, next.Number) })
}

// clusters returns all that have owned the archive. If it no longer says whose it is, the saved state does.
func (a *Archive) clusters() []string {
	owner := a.contents.Owner
	return slices.DeleteFunc(append(slices.Clone(owner.Replaces), cmp.Or(owner.Cluster, a.recalled)), func(id string) bool { return id == "" })
}

// LoadBackup loads the newest backup that is whole. With none it returns an empty state,
// since records alone are enough for a restore.
func (a *Archive) LoadBackup(ctx context.Context) (*Saved, error) {
	for _, name := range slices.Backward(a.contents.Backups) {
		saved, err := a.loadBackup(ctx, name)
		switch {
		case err == nil:
			saved.disk = a.config.Disk
			return saved, nil
		case errors.Is(err, fsm.ErrNewer) || ctx.Err() != nil:
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		a.Faults = append(a.Faults, fmt.Sprintf("%s cannot be read: %v", name, err))
	}
	if len(a.contents.Records) == 0 {
		return nil, fmt.Errorf("%s has no whole record and no whole backup, so there is nothing to restore", a.archive)
	}
	return &Saved{State: fsm.New(), ClusterID: a.ClusterID, disk: a.config.Disk}, nil
}

func (a *Archive) loadBackup(ctx context.Context, name string) (*Saved, error) {
	ctx, cancel := context.WithTimeout(ctx, choreLimit)
	defer cancel()
	backup, err := a.archive.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer backup.Close()
	return ReadBackup(backup)
}

// Recall adds the records to a saved state of one of the archive's clusters. After
// TakeOver, Found then makes that state the archive's new generation.
func (a *Archive) Recall(saved *Saved) error {
	if a.ClusterID != "" && !slices.Contains(a.clusters(), saved.ClusterID) {
		return fmt.Errorf("%s belongs to the cluster %.40q, and says nothing of how far the cluster %.40q has come", a.archive, a.ClusterID, saved.ClusterID)
	}
	if a.recalled = saved.ClusterID; saved.ClusterID == a.ClusterID {
		a.Doubt = cmp.Or(a.Doubt, a.doubtFrom(saved.State))
	}
	if err := saved.State.Recall(a.contents.Records); err != nil {
		return fmt.Errorf("%s: %w", a.archive, err)
	}
	saved.generation = a.opened
	return nil
}

// doubtFrom returns what a state of the archive's owner knows against the horizons here, if anything.
func (a *Archive) doubtFrom(state *fsm.State) string {
	var last fsm.ArchiveMark
	if records := a.contents.Records; len(records) > 0 && records[len(records)-1].Generation == a.contents.Owner.Number {
		last = records[len(records)-1].Mark
	}
	switch known := state.Archive(); {
	case known.Recorded > last.Number:
		return fmt.Sprintf("it ends at record %d, and the saved state knows of record %d, so it is an old copy or has lost files", last.Number, known.Recorded)
	case known.Mode == fsm.ArchiveDisabled && state.HasMark(last):
		return "the saved state says that it was disabled by force, and its cluster went on without horizons"
	}
	return ""
}

// Skip takes a generator to its horizon. A snowflake has none, so it goes past the time for
// which an old cluster may go on leasing, by the later of this clock and the last record's.
func (a *Archive) Skip(kind fsm.Kind, now time.Time) fsm.Skip {
	skip := fsm.Skip{NowMS: now.UnixMilli(), ToHorizon: true, CheckHorizon: true}
	if kind == fsm.Snowflakes {
		skip.NowMS = max(skip.NowMS, a.LastRecord.UnixMilli()) + lookLimit.Milliseconds()
	}
	return skip
}
