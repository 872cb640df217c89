package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	objects "github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

// A full record lets those before it be pruned. One is due after minRecords, or in
// a cluster with very many generators, after one for every generatorsPerRecord.
const (
	minRecords          = 100
	generatorsPerRecord = 200
)

// record writes a record with horizons under a new mark. Unless that says that the archive is being
// disabled, it enables the archive and raises the horizons. The order of its steps keeps the promise.
func (t *Term) record(scope fsm.RecordScope, disabling bool) error {
	enabling := t.state.Archive().Mode != fsm.ArchiveEnabled && !disabling
	if enabling || !t.joined {
		if err := t.join(enabling); err != nil {
			return err
		}
	}
	t.joined = false // until this record is known to be the last
	members := t.host.Members()
	mark, err := t.placeMark()
	if err != nil {
		return err
	}
	if err := t.jumpIfCrashed(); err != nil {
		return err
	}
	record := t.compose(mark, scope, disabling)
	if err := t.store(record); err != nil || disabling {
		return err
	}
	for _, raise := range record.Raises() {
		if err := t.apply(raise); err != nil {
			return err
		}
	}
	t.recorded, t.at.wrote, t.at.members = time.Now(), true, members
	if record.Previous == 0 {
		t.at.full, t.generators, t.owesFull = objects.NameOf(record), record.Generators(), false
	}
	t.publish()
	return t.endAbsence()
}

// recordEntries writes a record that has entries alone. It needs no entry in the log, before or after.
func (t *Term) recordEntries() error {
	t.journal.gather(t.ctx)
	record := t.state.NewEmptyRecord(t.nowMS())
	record.Generation, record.Mark = t.at.owner.Number, t.at.last.Mark
	record.Journal = t.journal.cut(t.host.Entry)
	record.Continues = true
	if err := t.store(record); err != nil {
		return err
	}
	return t.endAbsence()
}

// join finds where the archive ends, and fails unless it is this cluster's. If the archive is being enabled,
// it does so, and claims an empty one.
func (t *Term) join(enabling bool) error {
	state := t.state.Archive()
	if enabling {
		state = fsm.ArchiveState{}
	}
	listing, owner, err := t.lookForTakeover(state)
	if err != nil {
		return err
	}
	if err := t.checkOwn(listing, owner, state); err != nil {
		return err
	}
	// A log that lacks the last mark was rolled back. The next step finds that, whatever the voters say.
	if enabling && t.state.HasMark(listing.LastMark()) {
		if err := t.checkShared(); err != nil {
			return err
		}
	}
	if listing.Generation == 0 {
		ctx, cancel := context.WithTimeout(t.ctx, CallLimit)
		defer cancel()
		owner = objects.Generation{Number: 1, Cluster: t.clusterID(), Unbounded: true}
		if err := t.archive.Open(ctx, owner); err != nil {
			return err
		}
	}
	t.at.owner, t.at.last = owner, listing.Link(owner.Number)
	if !enabling {
		return nil
	}
	// Horizons must hold before the archive has a record, from which a restore would trust them.
	t.at.full = objects.RecordName{}
	return t.apply(&fsm.NoteArchive{Event: fsm.ArchiveTurnedOn})
}

// lookForTakeover is look, but it stops the cluster if a restore has taken over.
func (t *Term) lookForTakeover(state fsm.ArchiveState) (*objects.Listing, objects.Generation, error) {
	began := t.nowMS()
	listing, owner, err := t.lookPatiently(state)
	if t.replacedBy(owner) {
		err = t.apply(&fsm.NoteArchive{Event: fsm.ArchiveTakenOver, Successor: owner.Cluster})
		return nil, owner, cmp.Or[error](err, &Replaced{owner.Cluster})
	}
	if t.ctx.Err() == nil {
		t.lookedMS.Store(began)
	}
	return listing, owner, err
}

// lookPatiently is look with a time limit that doubles for as long as the store answers, but is too slow to list.
// A long limit from the start would keep the leader waiting for a call that a network has lost.
func (t *Term) lookPatiently(state fsm.ArchiveState) (*objects.Listing, objects.Generation, error) {
	if t.listLimit > CallLimit {
		ctx, cancel := context.WithTimeout(t.ctx, CallLimit)
		defer cancel()
		if _, err := t.archive.HasSuccessor(ctx, state.Generation); err != nil {
			return nil, objects.Generation{}, fmt.Errorf("%s: %w", t.archive, err)
		}
	}
	ctx, cancel := context.WithTimeout(t.ctx, t.listLimit)
	defer cancel()
	listing, owner, err := t.look(ctx, state)
	if err == nil {
		t.listLimit = CallLimit
	} else if ctx.Err() != nil {
		t.listLimit = min(2*t.listLimit, maxListLimit)
	}
	return listing, owner, err
}

// checkShared fails unless the voters can read what this node writes. A directory that is not mounted,
// not shared or not readable would otherwise look sound until another node leads.
func (t *Term) checkShared() error {
	probe := objectstore.ProbeName()
	if err := t.writeProbe(t.ctx, probe); err != nil {
		return err
	}
	unread := t.host.AskVoters(t.ctx, probe)
	ctx, cancel := context.WithTimeout(t.ctx, CallLimit)
	defer cancel()
	if err := t.archive.Delete(ctx, probe); err != nil || unread == nil {
		return err
	}
	unread = fmt.Errorf("it is not used until the voters can read what the leader writes to %s: %w. "+
		"Give each the same --archive. A directory must be shared, and writable by a group that all their users are in", t.archive, unread)
	// A cluster that has been in use without an archive goes on so. A new one waits for its archive.
	if t.state.Archive().Unchecked && t.state.Totals().Generators > 0 {
		return errors.Join(unread, t.apply(&fsm.NoteArchive{Event: fsm.ArchiveAbsent}))
	}
	return unread
}

// placeMark commits the next record's mark. If the log lacks the archive's last record, that stops the cluster.
func (t *Term) placeMark() (fsm.ArchiveMark, error) {
	mark := &fsm.PlaceMark{Generation: t.at.owner.Number, Last: t.at.last.Mark, LastThrough: t.at.last.Through, Random: t.config.Random()}
	// Tries at one record share a random number, so the state knows any of them that is stored late.
	if t.placed != nil && t.placed.Last == mark.Last {
		mark.Random = t.placed.Random
	}
	t.placed = mark
	if err := t.apply(mark); err != nil {
		return mark.Mark, err
	}
	if err := new(t.state.Archive()).Stopped(); err != nil {
		return mark.Mark, err
	}
	if t.progress.Load() == nil {
		t.publish() // so that a store that is too full for a record is pruned
	}
	return mark.Mark, nil
}

// jumpIfCrashed moves the generators past all that a crashed cluster may have issued. The log has the last record's
// mark, and so has the horizons of every record before that one. It must not be followed by another until it has been read.
func (t *Term) jumpIfCrashed() (err error) {
	if !t.state.Archive().Crashed {
		return nil
	}
	// A node that cannot reach the archive may have been let follow on this promise; see package trace.
	for node, start := range t.host.Unclaimed() {
		if _, _, err := t.ClaimStart(t.ctx, objects.Start{Node: node, Number: start.Number, Nonce: start.Nonce}); err != nil {
			return err
		}
	}
	var last *fsm.Record
	if name := t.at.last.RecordName; name.Generation > 0 && !name.Continues {
		last, err = t.archive.ReadRecord(t.ctx, name)
	}
	if err != nil {
		return err
	}
	for _, jump := range fsm.Jump(last) {
		if err := t.apply(jump); err != nil {
			return err
		}
	}
	t.config.Logs.Warn("most nodes had crashed, so counters have jumped to their horizons, and snowflakes wait for their max_ttl")
	return nil
}

func (t *Term) compose(mark fsm.ArchiveMark, scope fsm.RecordScope, disabling bool) *fsm.Record {
	state, journalling := t.state.Archive(), t.state.Journalling()
	previous := state.Recorded // the record that this one builds on; none if it is full
	period := uint64(max(minRecords, t.generators/generatorsPerRecord))
	if journalling && t.journal.start(state) {
		t.owesFull = true
	}
	if t.owesFull || !disabling && mark.Number/period != previous/period {
		previous = 0
	}
	if previous == 0 {
		scope = fsm.RecordAll
	}
	record := t.state.NewRecord(scope, t.nowMS())
	record.Generation, record.Mark, record.Previous, record.Disabled = t.at.owner.Number, mark, previous, disabling
	// A restore starts snowflakes after this time, so one wild clock could stop them for years.
	// Such a leader hands out none, and its record takes the voters' time.
	if skewMS := t.host.ClockSkewMS(); max(skewMS, -skewMS) > fsm.MaxSkewMS {
		record.NowMS -= skewMS
	}
	if journalling && previous != 0 {
		record.Journal = t.journal.cut(t.host.Entry)
	} else {
		// Also if the format has just risen, and the journal is yet to start.
		record.Needed = max(t.journal.held.Load(), t.state.Archive().JournalSince)
	}
	return record
}

// store writes a record, and releases the replies that wait for its entries.
//
// A restore opens its generation and then reads the records; this is the other way round.
// So either the restore has read this record, or this sees the restore and releases nothing.
func (t *Term) store(record *fsm.Record) error {
	t.joined = false
	began, beganMS := time.Now(), t.nowMS()
	link, err := t.archive.Append(t.ctx, record, t.at.last, CallLimit)
	if errors.Is(err, objects.ErrSucceeded) {
		_, _, takeover := t.lookForTakeover(t.state.Archive())
		return cmp.Or(takeover, err)
	}
	if err != nil {
		return err
	}
	t.joined, t.at.last = true, link
	t.lookedMS.Store(beganMS)
	t.journal.stored(record.Journal, time.Since(began))
	return nil
}

// publish tells keepHouse how far the term has come.
func (t *Term) publish() {
	t.progress.Store(new(t.at))
	wait.Signal(t.chores)
}
