package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

const (
	readLimit   = 2 * time.Minute  // bounds the reading of an archive's records, and the opening of a generation
	backupLimit = 30 * time.Minute // bounds the reading of a backup

	// seemsAlive is the age of the last record up to which its cluster may be running. A leader writes one every 10 s.
	seemsAlive = 30 * time.Second
	// LookLimit is how long a leader may go on handing out snowflakes without looking for a takeover.
	// A restore starts its own so much later.
	LookLimit = 20 * time.Second
)

// An archiveSource is what an archive held when it was last read.
type archiveSource struct {
	archive.Archive
	contents *archive.Contents
	// doubt, unless empty, is why the cluster may have gone past the horizons here.
	doubt  string
	faults []string // files that are damaged or missing

	admitted string             // the cluster of the first state that was loaded
	opened   archive.Generation // by takeOver
}

func readArchive(ctx context.Context, store objectstore.Store) (*archiveSource, error) {
	a := &archiveSource{Archive: archive.Archive{Store: store}}
	err := a.read(ctx, a.Read)
	if err == nil && len(a.faults) > 0 { // a running cluster may have been writing or pruning those
		err = a.read(ctx, a.Read)
	}
	return a, err
}

func (a *archiveSource) read(ctx context.Context, read func(context.Context) (*archive.Contents, error)) error {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	contents, err := read(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", a, err)
	}
	a.contents, a.doubt, a.faults = contents, contents.Doubt, contents.Faults
	return nil
}

// newestRecord returns the last that has horizons, or nil.
func (a *archiveSource) newestRecord() *fsm.Record {
	if records := a.contents.Records; len(records) > 0 {
		return records[len(records)-1]
	}
	return nil
}

// lastRecord returns when that was written, or zero.
func (a *archiveSource) lastRecord() time.Time {
	if newest := a.newestRecord(); newest != nil {
		return time.UnixMilli(newest.NowMS)
	}
	return time.Time{}
}

// lastMark returns the mark of the owner's newest record, or zero if it has none.
func (a *archiveSource) lastMark() fsm.ArchiveMark {
	return a.contents.Last(a.contents.Owner.Number).Mark
}

// leasesEnd returns the time until which an old cluster may go on leasing, by the later of this clock and the last record's.
func (a *archiveSource) leasesEnd(now time.Time) time.Time {
	if last := a.lastRecord(); last.After(now) {
		now = last
	}
	return now.Add(LookLimit)
}

// clusters returns all that have owned the archive. If it no longer says whose it is, the saved state does.
func (a *archiveSource) clusters() []string {
	owner := a.contents.Owner
	all := append(slices.Clone(owner.Replaces), cmp.Or(owner.Cluster, a.admitted))
	return slices.DeleteFunc(all, func(id string) bool { return id == "" })
}

// loadBackup loads the newest backup that is whole. With none it returns an empty state, to which the records add
// every generator. A store that fails stops the restore: the backup that it holds may be whole.
func (a *archiveSource) loadBackup(ctx context.Context) (*Saved, archive.Base, error) {
	for _, name := range slices.Backward(a.contents.Backups) {
		saved, err := a.getBackup(ctx, name)
		if err == nil {
			named, _ := archive.ParseBackup(name)
			return saved, archive.Base{Name: name, Generation: named.Generation, Index: named.Index}, nil
		}
		if !IsDamage(err) && !errors.Is(err, fs.ErrNotExist) {
			return nil, archive.Base{}, fmt.Errorf("%s: read %s: %w", a, name, err)
		}
		a.faults = append(a.faults, fmt.Sprintf("%s cannot be read: %v", name, err))
	}
	return &Saved{State: fsm.New(), ClusterID: a.contents.Owner.Cluster}, archive.Base{}, nil
}

func (a *archiveSource) getBackup(ctx context.Context, name string) (*Saved, error) {
	ctx, cancel := context.WithTimeout(ctx, backupLimit)
	defer cancel()
	backup, err := a.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer backup.Close()
	return ReadBackup(backup)
}

// admit refuses a state that is not of one of the archive's clusters, and notes what it knows against the archive.
func (a *archiveSource) admit(saved *Saved) error {
	owner := a.contents.Owner.Cluster
	if owner != "" && !slices.Contains(a.clusters(), saved.ClusterID) {
		return fmt.Errorf("%s belongs to the cluster %.40q, and says nothing of how far the cluster %.40q has come", a, owner, saved.ClusterID)
	}
	a.admitted = cmp.Or(a.admitted, saved.ClusterID)
	if saved.ClusterID == owner {
		a.doubt = cmp.Or(a.doubt, a.doubtFrom(saved.State))
	}
	return nil
}

// doubtFrom returns what a state of the archive's owner knows against the horizons here, if anything.
func (a *archiveSource) doubtFrom(state *fsm.State) string {
	last, known := a.lastMark(), state.Archive()
	switch {
	case known.Recorded > last.Number:
		return fmt.Sprintf("it ends at record %d, and the saved state knows of record %d, so it is an old copy or has lost files",
			last.Number, known.Recorded)
	case known.Mode == fsm.ArchiveDisabled && state.HasMark(last):
		return "the saved state says that it was disabled by force, and its cluster went on without horizons"
	}
	return ""
}

// awaitSilence watches the archive for a while, and fails as soon as its cluster writes a record.
func (a *archiveSource) awaitSilence(ctx context.Context, wait time.Duration) error {
	for end := time.Now().Add(wait); time.Now().Before(end); {
		select {
		case <-time.After(min(time.Until(end), time.Second)):
		case <-ctx.Done():
			return ctx.Err()
		}
		looking, cancel := context.WithTimeout(ctx, readLimit)
		listing, err := a.Survey(looking)
		cancel()
		if err != nil {
			return fmt.Errorf("%s: %w", a, err)
		}
		if last := listing.Last(); last.Mark.Number > 0 && last != a.contents.Last(last.Generation) {
			return &Error{
				Cause:  errors.New("the archive has just got a new record: its cluster is alive, and would be stopped for good"),
				Advice: "Nothing was changed. Stop its nodes first; or to replace it while it runs, add --force.",
			}
		}
	}
	return nil
}

// takeOver opens the archive's next generation, and reads the records again. From then on no earlier cluster
// can raise a horizon, and each stops once it has seen that. It reports whether there are new records.
func (a *archiveSource) takeOver(ctx context.Context, clusterID string, unbounded bool) (changed bool, err error) {
	next := archive.Generation{Number: a.contents.Owner.Number + 1, Cluster: clusterID, Replaces: a.clusters(), Unbounded: unbounded}
	opening, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	if err := a.Open(opening, next); err != nil {
		return false, fmt.Errorf("%s: %w", a, err)
	}
	a.opened = next
	before := a.contents
	err = a.read(ctx, func(ctx context.Context) (*archive.Contents, error) { return a.ReadBefore(ctx, next.Number) })
	return !before.SameRecords(a.contents) || before.Doubt != a.contents.Doubt, err
}

// boundGeneration returns the generation whose horizons hold the new cluster from its start, or 0 if none do.
func (a *archiveSource) boundGeneration() uint64 {
	if a == nil || a.opened.Unbounded {
		return 0
	}
	return a.opened.Number
}

func (r *Restoration) reviewArchive(now time.Time) {
	a := r.archive
	hasSnowflake := slices.ContainsFunc(r.Generators, func(g Generator) bool { return g.Kind == fsm.Snowflakes })
	if !r.Exact {
		r.reviewHorizons()
	} else if hasSnowflake {
		r.Unknown = append(r.Unknown, "Whether this machine's clock is right, and whether old nodes run that cannot reach the archive. "+
			"Either could make snowflakes repeat. The clock said "+r.Clock+".")
	}
	for _, fault := range a.faults {
		r.warn("in the archive, %s", fault)
	}
	last := a.lastRecord()
	if !last.IsZero() {
		r.LastRecord = timeText(last)
	}
	if r.Drill {
		return // it stops nothing
	}
	age := max(now.Sub(last), 0)
	if age < seemsAlive && r.options.Force {
		r.warn("the archive's last record is from %s, so its cluster seems alive; --force stops it for good", r.LastRecord)
	} else if age < seemsAlive {
		r.Wait = seemsAlive - age
	}
}
