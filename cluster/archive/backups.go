package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	objects "github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
)

const (
	// choreLimit bounds the writing of a backup, and each pruning.
	choreLimit = 30 * time.Minute
	// uploadRate, in bytes a second, is what the first try at storing a backup must reach. Each failure doubles its time.
	uploadRate = 2 << 20
	// choreRetry is the longest pause after a chore has failed.
	choreRetry = time.Minute
)

// A chore is work that is tried again, after a growing pause, until it succeeds.
type chore struct {
	what     string
	due      bool
	failures int
	tried    time.Time
	err      error
}

func (c *chore) run(t *Term, do func(context.Context) error) (succeeded bool) {
	pause := min(backoff<<min(c.failures, 10), choreRetry, t.config.BackupEvery)
	if !c.due || c.err != nil && time.Since(c.tried) < pause {
		return false
	}
	ctx, cancel := context.WithTimeout(t.ctx, choreLimit)
	defer cancel()
	err := do(ctx)
	if err == nil || t.ctx.Err() != nil {
		*c = chore{what: c.what}
		return err == nil
	}
	c.failures, c.tried, c.err = c.failures+1, time.Now(), fmt.Errorf("cannot %s: %w", c.what, err)
	t.config.Logs.WarnOfKind(c.what, c.err.Error())
	return false
}

// keepHouse writes backups, so that no record waits for one, and has the archive pruned.
func (t *Term) keepHouse() {
	backedUp, pruned := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(pruned)
		t.keepTidy(backedUp)
	}()
	backup := chore{what: "write a backup"}
	for t.awaitChores(t.chores) {
		at := t.progress.Load()
		urgently, soon := t.journal.needsBackup()
		// A clock that has jumped back must not put the next backup off.
		age := t.config.Now().Sub(time.UnixMilli(t.state.Archive().BackupMS)).Abs()
		backup.due = at.wrote && t.failure.Load() == nil && (urgently || soon || age >= t.config.BackupEvery)
		if backup.run(t, func(ctx context.Context) error { return t.backUp(ctx, at, backup.failures) }) {
			wait.Signal(backedUp)
		}
		t.backupTrouble.Store(textOf(backup.err))
	}
	<-pruned
}

// keepTidy prunes when the term begins, and after each backup and full record. It does not wait
// for a write to succeed, since the store may be too full for one.
func (t *Term) keepTidy(backedUp <-chan struct{}) {
	prune, mend := chore{what: "prune old files", due: true}, chore{what: "mend its generation's files"}
	var seen progress
	var inspected time.Time
	for t.awaitChores(nil) {
		at := *t.progress.Load()
		select {
		case <-backedUp:
			prune.due = true
		default:
		}
		prune.due = prune.due || at.full != seen.full
		mend.due = mend.due || at.last != seen.last
		seen = at
		if at.wrote && time.Since(inspected) >= Beat {
			inspected = time.Now()
			t.lookForAnotherWriter()
		}
		mend.run(t, func(ctx context.Context) error { return t.archive.MendGeneration(ctx, at.owner, at.last) })
		prune.run(t, func(ctx context.Context) error {
			keep := objects.Retention{Backups: t.config.Backups, Every: t.config.BackupEvery, Last: at.last, Full: at.full}
			if at.wrote {
				keep.Members = append(t.host.Members(), at.members...)
			}
			return t.archive.Prune(ctx, keep)
		})
		t.tidyTrouble.Store(textOf(prune.err))
	}
}

// lookForAnotherWriter stops the cluster if the archive's last record is not from its own log. A copy of the
// nodes' disks can pass its first check between two records, and neither cluster's records would then show the other.
func (t *Term) lookForAnotherWriter() {
	ctx, cancel := context.WithTimeout(t.ctx, CallLimit)
	defer cancel()
	state := t.state.Archive()
	listing, err := t.archive.SurveyFrom(ctx, state.Generation, state.Recorded)
	if err == nil && listing.Generation == state.Generation && !t.state.HasMark(listing.LastMark()) {
		// If the record is a later leader's, this node no longer leads, and nothing is applied.
		_ = t.apply(&fsm.PlaceMark{Generation: state.Generation, Last: listing.LastMark()})
	}
}

// awaitChores waits for wake or a short while, until the archive is in use and known to be this cluster's.
// It returns false when the term is over.
func (t *Term) awaitChores(wake <-chan struct{}) bool {
	for {
		select {
		case <-wake:
		case <-time.After(scanInterval):
		case <-t.ctx.Done():
			return false
		}
		state := t.state.Archive()
		if t.progress.Load() != nil && state.Mode == fsm.ArchiveEnabled && state.Stopped() == nil {
			return true
		}
		t.backupTrouble.Store(nil)
		t.tidyTrouble.Store(nil)
	}
}

func (t *Term) backUp(ctx context.Context, at *progress, failures int) error {
	name := objects.Backup{Generation: at.owner.Number, Record: at.last.Mark.Number, Time: t.config.Now()}
	backup, err := t.host.Backup(name.Time.UnixMilli())
	if err != nil {
		return err
	}
	defer backup.Close()
	if t.state.Format().HasJournal() {
		name.Index = backup.Index
		if err := t.awaitRecord(ctx, backup.Index); err != nil {
			return err
		}
	}
	// Replies may be waiting for this backup, so an upload that goes silent must not take the chore's whole limit.
	limit := CallLimit + time.Duration(backup.Size/uploadRate)*time.Second
	ctx, cancel := context.WithTimeout(ctx, limit<<min(failures, 10))
	defer cancel()
	if err := t.archive.AddBackup(ctx, name, backup, backup.Size, at.owner); err != nil {
		return err
	}
	t.journal.backedUp(backup)
	return t.apply(&fsm.NoteArchive{Event: fsm.ArchiveBackedUp})
}

// awaitRecord returns once a record has an entry. A backup must not be ahead of the records: disks could
// be rolled back to a time in between unnoticed, and other entries would then follow the backup.
func (t *Term) awaitRecord(ctx context.Context, index uint64) error {
	for pause := time.Millisecond; !t.journal.reach(index); pause = min(2*pause, backoff) {
		wait.Signal(t.wanted)
		if !wait.Sleep(ctx, pause) || !t.state.Journalling() || t.failure.Load() != nil {
			return errors.New("no record has reached it")
		}
	}
	return nil
}
