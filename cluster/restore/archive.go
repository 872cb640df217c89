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

	recalled string             // the cluster whose state the records were added to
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

// lastRecord returns when the newest record was written, or zero if there is none.
func (a *archiveSource) lastRecord() time.Time {
	records := a.contents.Records
	if len(records) == 0 {
		return time.Time{}
	}
	return time.UnixMilli(records[len(records)-1].NowMS)
}

// lastMark returns the mark of the owner's newest record, or zero if it has none.
func (a *archiveSource) lastMark() fsm.ArchiveMark {
	records := a.contents.Records
	if len(records) == 0 || records[len(records)-1].Generation != a.contents.Owner.Number {
		return fsm.ArchiveMark{}
	}
	return records[len(records)-1].Mark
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
	all := append(slices.Clone(owner.Replaces), cmp.Or(owner.Cluster, a.recalled))
	return slices.DeleteFunc(all, func(id string) bool { return id == "" })
}

// loadBackup loads the newest backup that is whole. With none it returns an empty state, to which the records add
// every generator. A store that fails stops the restore: the backup that it holds may be whole.
func (a *archiveSource) loadBackup(ctx context.Context) (*Saved, error) {
	for _, name := range slices.Backward(a.contents.Backups) {
		saved, err := a.getBackup(ctx, name)
		if err == nil {
			return saved, nil
		}
		if !IsDamage(err) && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: read %s: %w", a, name, err)
		}
		a.faults = append(a.faults, fmt.Sprintf("%s cannot be read: %v", name, err))
	}
	if len(a.contents.Records) == 0 {
		return nil, fmt.Errorf("%s has no whole record and no whole backup, so there is nothing to restore", a)
	}
	return &Saved{State: fsm.New(), ClusterID: a.contents.Owner.Cluster}, nil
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

// recall adds the records to a saved state of one of the archive's clusters.
func (a *archiveSource) recall(saved *Saved) error {
	owner := a.contents.Owner.Cluster
	if owner != "" && !slices.Contains(a.clusters(), saved.ClusterID) {
		return fmt.Errorf("%s belongs to the cluster %.40q, and says nothing of how far the cluster %.40q has come", a, owner, saved.ClusterID)
	}
	a.recalled = saved.ClusterID
	if saved.ClusterID == owner {
		a.doubt = cmp.Or(a.doubt, a.doubtFrom(saved.State))
	}
	if err := saved.State.Recall(a.contents.Records); err != nil {
		return fmt.Errorf("%s: %w", a, err)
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
		if listing.LastMark().Number > a.lastMark().Number {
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
	sameRecords := slices.EqualFunc(before.Records, a.contents.Records, func(x, y *fsm.Record) bool { return x.Mark == y.Mark })
	return !sameRecords || before.Doubt != a.contents.Doubt, err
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
	r.Unknown = []string{
		"Aliases claimed since the state was saved. Every code space is frozen: import them, then run 'ticketd codespace resume'.",
		"Idempotency keys used, rows of ledgers, and tokens made or revoked since then. A repeat with such a key gets a fresh grant.",
	}
	if a.doubt == "" {
		r.Unknown = append(r.Unknown,
			"Whether old nodes run that cannot reach the archive. Their snowflakes alone could meet the new cluster's, so stop them.")
	} else {
		r.Unknown = append(r.Unknown, "Whether --skip is enough, and which generators are missing: "+a.doubt+".",
			"Whether old nodes still run. These horizons may not hold them back, so stop every one.")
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
	owner := a.contents.Owner.Cluster
	if r.sources.Survivor && owner != "" && owner != r.saved.ClusterID {
		r.object("the archive has since gone to the cluster %.40q, which would be stopped; 'ticketd archive restore' has its aliases and tokens", owner)
	}
	age := max(now.Sub(last), 0)
	if age < seemsAlive && r.options.Force {
		r.warn("the archive's last record is from %s, so its cluster seems alive; --force stops it for good", r.LastRecord)
	} else if age < seemsAlive {
		r.Wait = seemsAlive - age
	}
}
