package archive

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Retention says what a leader's archive must keep.
type Retention struct {
	Backups int
	Every   time.Duration // between scheduled backups
	Last    Link          // the leader's last record
	// Full is a full record that the cluster's state has taken in, so that no later one leads back past it. It may be zero.
	Full RecordName
	// Members are those of now, and those from before the last record's mark: a log that has that mark knows of no others.
	// Unless it is empty, other nodes' starts are pruned.
	Members []string
}

// Prune deletes the backups and records that a restore no longer needs, and old starts.
func (a Archive) Prune(ctx context.Context, r Retention) error {
	l, err := a.Survey(ctx)
	if err != nil || !l.has(r.Last.object) || r.Last.Generation != l.Generation {
		return err // a record will find out what is wrong
	}
	kept := r.keptBackups(l.Backups)
	for _, name := range l.Backups {
		if slices.Contains(kept, name) {
			continue
		}
		if err := a.Delete(ctx, name); err != nil {
			return err
		}
	}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(callsAtOnce)
	for _, name := range r.staleRecords(l.records, kept) {
		all.Go(func() error { return a.deleteRecord(ctx, name) })
	}
	if l.LastMark() != r.Last.Mark {
		r.Members = nil // a later leader may have admitted others
	}
	for _, name := range staleStarts(l.names, r.Members) {
		all.Go(func() error { return a.Delete(ctx, name) })
	}
	return all.Wait()
}

// keptBackups returns the newest. A busy journal causes backups between the scheduled ones.
// Only the last two of those are kept, or they would soon push out all that are older.
func (r Retention) keptBackups(names []string) (kept []string) {
	var previous Backup
	for i, text := range names {
		name, _ := ParseBackup(text)
		early := name.Generation == previous.Generation && name.Time.Sub(previous.Time).Abs() < r.Every*9/10
		if !early || name.Index == 0 || i >= len(names)-2 {
			kept, previous = append(kept, text), name
		}
	}
	return kept[max(len(kept)-r.Backups, 0):]
}

// staleRecords returns those whose horizons a full record has replaced, and whose entries
// the second-newest backup holds. So a restore can do without the newest backup.
func (r Retention) staleRecords(names []RecordName, backups []string) (stale []RecordName) {
	var base Backup
	if len(backups) > 0 {
		base, _ = ParseBackup(backups[max(len(backups)-2, 0)])
	}
	for i, name := range names {
		if name.Generation == r.Last.Generation && name.Mark.Number >= r.Last.Mark.Number {
			break
		}
		horizonsCount := !name.Continues && name.compare(r.Full) >= 0
		followsBase := name.Generation > base.Generation || name.Generation == base.Generation && name.Through > base.Index
		entriesCount := name.Through > 0 && followsBase
		// The last record of a generation says how much that one told its clients.
		isLast := i+1 < len(names) && names[i+1].Generation > name.Generation
		endsGeneration := isLast && base.Index > 0 && name.Generation >= base.Generation
		if !horizonsCount && !entriesCount && !endsGeneration {
			stale = append(stale, name)
		}
	}
	return stale
}
