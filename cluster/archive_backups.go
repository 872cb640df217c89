package cluster

import (
	"context"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/fsm"
)

const (
	// choreLimit bounds the writing of a backup, and each pruning.
	choreLimit = 30 * time.Minute
	// backupRetry is the longest pause after a backup has failed.
	backupRetry = time.Minute
)

// A storedRecord is one that the state has taken in, and the archive just after it.
type storedRecord struct {
	*fsm.Record
	listing *archive.Listing
}

// noteStored hands a record to keepHouse. If that is busy, a full one displaces what waits for it.
func (r *recorder) noteStored(record *fsm.Record, listing *archive.Listing) {
	r.recorded = time.Now()
	r.trouble.Store(nil)
	if record.Previous == 0 {
		r.generators = record.Generators()
		select {
		case <-r.stored:
		default:
		}
	}
	select {
	case r.stored <- storedRecord{record, listing}:
	default:
	}
}

// keepHouse prunes records and writes backups, so that no raise of a horizon waits for those.
func (r *recorder) keepHouse() {
	every := r.config.Archive.BackupEvery
	var tried time.Time
	for {
		var after storedRecord
		select {
		case after = <-r.stored:
		case <-r.leadership.ctx.Done():
			return
		}
		if after.Previous == 0 {
			r.chore("prune the archive's records", func(ctx context.Context) error { return r.archive.PruneRecords(ctx, after.listing, after.Record) })
		}
		// A clock that has jumped back must not put the next backup off.
		age := r.config.Now().Sub(time.UnixMilli(r.state.Archive().BackupMS)).Abs()
		if age >= every && time.Since(tried) >= min(every, backupRetry) {
			tried = time.Now()
			r.chore("write a backup to the archive", func(ctx context.Context) error { return r.backUp(ctx, after.Record) })
		}
	}
}

func (r *recorder) chore(what string, do func(context.Context) error) {
	ctx, cancel := context.WithTimeout(r.leadership.ctx, choreLimit)
	defer cancel()
	if err := do(ctx); err != nil && r.leadership.ctx.Err() == nil {
		r.logs.Warn("cannot "+what, "error", err)
	}
}

func (r *recorder) backUp(ctx context.Context, after *fsm.Record) error {
	now := r.config.Now()
	backup, size, err := r.saved(now.UnixMilli()).Encode()
	if err != nil {
		return err
	}
	defer backup.Close()
	if err := r.archive.Create(ctx, archive.BackupName(after, now), backup, size); err != nil {
		return err
	}
	if err := r.leadership.apply(&fsm.NoteArchive{Event: fsm.ArchiveBackedUp}); err != nil {
		return err
	}
	return r.archive.PruneBackups(ctx, r.config.Archive.Backups)
}
