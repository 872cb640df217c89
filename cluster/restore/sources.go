package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
)

// ErrNothingToRecover follows the name of a survivor's directory.
var ErrNothingToRecover = errors.New("holds nothing to recover: its node never received any state; use another node, or a backup")

// load reads the state that the restore starts from.
func (r *Restoration) load(ctx context.Context) (err error) {
	switch {
	case r.archive != nil:
		return r.loadWithArchive(ctx)
	case r.sources.Survivor:
		err = r.openSurvivor()
		if err == nil {
			err = r.saved.applyInDoubt()
		}
	default:
		err = r.loadBackup()
	}
	if err == nil {
		r.From = r.saved.Origin(clock.Now())
	}
	return err
}

func (r *Restoration) loadBackup() (err error) {
	path := r.sources.BackupPath
	r.saved, err = ReadBackup(r.sources.Backup)
	_, named := errors.AsType[*fs.PathError](err)
	if err != nil && !named && path != "" {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err != nil || r.Drill {
		return err
	}
	r.receipt, err = readReceipt(path, r.saved.ClusterID)
	return err
}

// openSurvivor loads all that the survivor knows to be committed.
func (r *Restoration) openSurvivor() (err error) {
	r.Close()
	r.saved, r.survivor, err = openDataDir(r.options.DataDir, r.options.Disk)
	if err != nil {
		return err
	}
	if r.saved.State.Index() == 0 && r.saved.inDoubt == nil {
		return fmt.Errorf("%s %w", r.options.DataDir, ErrNothingToRecover)
	}
	r.options.Name = cmp.Or(r.options.Name, r.saved.Node)
	return nil
}

// loadWithArchive finds the state that has most of what clients were told, and adds the archive's horizons to it.
func (r *Restoration) loadWithArchive(ctx context.Context) error {
	a := r.archive
	gap, err := r.loadLatest(ctx)
	if err != nil {
		return err
	}
	r.From = r.saved.Origin(clock.Now())
	if err := a.admit(r.saved); err != nil {
		return err
	}
	if a.doubt != "" && !r.options.Skips.HasUsual {
		return &Error{
			Cause: fmt.Errorf("the archive cannot say how far its cluster has come: %s", a.doubt),
			Advice: "Nothing was restored. Put back any files that are lost, or give --skip N, more than any generator has moved since " +
				"the archive last knew. Do not use an older copy of the archive without --skip: its horizons have been passed.",
		}
	}
	// With a skip for all, the operator says that the cluster may have gone on past the archive.
	r.gap, r.Exact = gap, gap == "" && !r.options.Skips.HasUsual

	// A generator stands where the journal has left it only if its draws waited for the journal. The records
	// may add a later definition, which can end that, but cannot make up for draws that did not wait.
	r.bounded = map[string]bool{}
	r.noteBounded()
	if err := r.saved.State.Recall(a.contents.Records); err != nil {
		return fmt.Errorf("%s: %w", a, err)
	}
	r.noteBounded()
	return nil
}

func (r *Restoration) noteBounded() {
	usages, _ := r.saved.State.Usages(0)
	for _, u := range usages {
		if !u.Journalled {
			r.bounded[Path(u.Kind, u.Name)] = true
		}
	}
}

// loadLatest chooses between the survivor and the archive's backup, and replays the journal. A later generation wins.
// Within one the journal wins, and the survivor counts only if it continues the journal: the highest index will not do,
// since a log that was rolled back, or a deposed leader's, may be the longest. It never holds both states at once.
//
// gap is empty if the result has all that clients were told, apart from what horizons bound.
func (r *Restoration) loadLatest(ctx context.Context) (gap string, err error) {
	a := r.archive
	var survivor rank
	if r.sources.Survivor {
		gap, err = r.replayOnSurvivor(ctx)
		if err != nil || gap == "" {
			return "", err
		}
		survivor = a.rankOf(r.saved)
		r.saved = nil
	}

	var base archive.Base
	r.saved, base, err = a.loadBackup(ctx)
	if err == nil {
		gap, err = a.replay(ctx, r.saved, base)
	}
	switch {
	case err != nil:
		return "", err
	case !r.sources.Survivor && base.Name == "" && len(a.contents.Records) == 0:
		return "", fmt.Errorf("%s has no whole record and no whole backup, so there is nothing to restore", a)
	case !r.sources.Survivor || gap == "" || base.Name != "" && a.rankOf(r.saved).after(survivor):
		return gap, nil
	}
	_, err = r.replayOnSurvivor(ctx)
	return gap, err
}

func (r *Restoration) replayOnSurvivor(ctx context.Context) (gap string, err error) {
	if err := r.openSurvivor(); err != nil {
		return "", err
	}
	a, saved := r.archive, r.saved
	own := archive.Base{Name: r.options.DataDir, Generation: saved.State.Archive().Generation, Index: saved.State.Index()}
	gap = "the survivor does not lead to the end of the journal"
	if a.passesThrough(saved.State) {
		gap, err = a.replay(ctx, saved, own)
	}
	switch {
	case err != nil:
		return "", err
	case saved.State.Index() > own.Index: // the journal has settled the entry that was in doubt
	case gap == "" && saved.inDoubt != nil && !r.options.Skips.HasUsual:
		err = saved.State.ApplyRestrictions(saved.inDoubt.Index, saved.inDoubt.Data)
	default:
		err = saved.applyInDoubt()
	}
	if err != nil {
		return "", err
	}
	return gap, a.admit(saved)
}

// passesThrough reports whether a state is of the journal's last generation, and has its entries as far as both reach.
func (a *archiveSource) passesThrough(state *fsm.State) bool {
	known, newest := state.Archive(), a.newestRecord()
	if newest == nil || newest.Generation != known.Generation || known.RolledBack {
		return false
	}
	return state.HasRecord(a.contents.Last(known.Generation).Mark, min(a.contents.JournalEnd(known.Generation), state.Index()))
}

// replay applies the journal to a saved state.
func (a *archiveSource) replay(ctx context.Context, saved *Saved, base archive.Base) (gap string, err error) {
	if !a.contents.Journalled() {
		return noJournal, nil
	}
	gap, err = a.Replay(ctx, a.contents, base, func(entry fsm.Logged) error {
		_, err := saved.State.Apply(entry.Index, entry.Data)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("%s: %w", a, err)
	}
	return gap, nil
}

// A rank orders states that the journal cannot complete: by their cluster's place in the archive, then by their last
// mark, which a log that was rolled back never passes, and only then by their index.
type rank [3]uint64

func (a *archiveSource) rankOf(saved *Saved) rank {
	r := rank{uint64(slices.Index(a.clusters(), saved.ClusterID) + 1), saved.State.LastMark().Number}
	if !saved.State.Archive().RolledBack {
		r[2] = saved.State.Index()
	}
	return r
}

func (r rank) after(other rank) bool { return slices.Compare(r[:], other[:]) > 0 }
