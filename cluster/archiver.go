package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

const (
	recordInterval = 10 * time.Second // between records when no horizon needs one
	scanInterval   = time.Second      // between searches for generators near their horizons
	// archiveTimeout bounds a call to the archive. A record gets a millisecond more for each generator.
	archiveTimeout = 4 * time.Second
	archiveBackoff = 250 * time.Millisecond

	// A full record lets those before it be pruned. One is due after minRecords, or in
	// a cluster with very many generators, after one for every generatorsPerRecord.
	minRecords          = 100
	generatorsPerRecord = 200
)

// An archiver is the leader's work on the archive: it writes records, and raises
// horizons to match. Beside it are the checks for rolled-back disks and for a takeover
// (archive_checks.go), backups (archive_backups.go), operators' requests (archive_operator.go)
// and the search for a leader that can reach the archive (archive_handover.go).
type archiver struct {
	*Node
	trouble atomic.Pointer[string] // why this node, as leader, cannot keep the archive; nil if it can
	archive *archive.Archive       // nil without --archive

	wanted   chan struct{} // a request waits for a raise
	switches chan archiveSwitch

	caughtUpIn atomic.Uint64 // the term in which this process first caught up with a leader; 0 until then
	admittedIn uint64        // the last term in which this node, as leader, has decided whether to check
	lookedMS   atomic.Int64  // when the last finished look for a takeover began
	gaveWay    time.Time     // when this node last handed the lead over for the archive's sake
}

func newArchiver(n *Node) *archiver {
	a := &archiver{Node: n, wanted: make(chan struct{}, 1), switches: make(chan archiveSwitch)}
	if n.config.Archive.Store != nil {
		a.archive = &archive.Archive{Store: n.config.Archive.Store}
	}
	return a
}

// usable returns why this node writes no archive, or nil.
func (a *archiver) usable() error {
	switch {
	case a.archive == nil:
		return fmt.Errorf("the leader %s was started without --archive", ident.NameOf(a.id))
	case ident.IsDrill(a.clusterID()):
		return errors.New("a drill writes no archive")
	case a.state.Format() == fsm.FirstFormat:
		return errors.New("the archive needs a later format than the cluster's; run `ticketd upgrade finish`")
	}
	return nil
}

// A recorder is the archiver within one leadership.
type recorder struct {
	*archiver
	leadership *leadership
	recorded   time.Time // when the last record was stored
	generators int       // in the last full record
	stored     chan storedRecord
}

// serve keeps the archive ahead of the cluster for as long as a leadership lasts.
func (a *archiver) serve(l *leadership) {
	r := &recorder{archiver: a, leadership: l, stored: make(chan storedRecord, 1)}
	var beside sync.WaitGroup
	defer beside.Wait()
	defer a.trouble.Store(nil)
	beside.Go(r.keepHouse)
	beside.Go(r.giveWay)

	scan := time.NewTicker(scanInterval)
	defer scan.Stop()
	for scope := fsm.RecordDue; l.ctx.Err() == nil; {
		if err := r.keepUp(scope); err != nil && l.ctx.Err() == nil {
			a.trouble.Store(new(err.Error()))
			a.logs.WarnOfKind("archive", "cannot keep the archive: "+err.Error())
			wait.Sleep(l.ctx, archiveBackoff)
		}
		select {
		case <-scan.C:
			scope = fsm.RecordDue
		case <-a.wanted:
			scope = fsm.RecordWanted
		case s := <-a.switches:
			s.done <- r.flip(s.on)
		case <-l.ctx.Done():
		}
	}
}

// keepUp writes a record if one is due.
func (r *recorder) keepUp(scope fsm.RecordScope) error {
	state := r.state.Archive()
	switch unusable := r.usable(); {
	case state.Stopped() != nil, state.Mode == fsm.ArchiveDisabled && !state.Untold,
		state.Mode == fsm.ArchiveUnused && (r.archive == nil || ident.IsDrill(r.clusterID())):
		r.trouble.Store(nil)
		return nil
	case unusable != nil:
		return unusable
	case state.Mode == fsm.ArchiveDisabled:
		return r.turnOff()
	case time.Since(r.recorded) >= recordInterval || state.Mode == fsm.ArchiveUnused:
		return r.record(fsm.RecordDue, false)
	case r.state.NewRecord(scope, r.nowMS()).Generators() > 0:
		return r.record(scope, false)
	}
	return nil
}

func (r *recorder) turnOff() error {
	if err := r.record(fsm.RecordWanted, true); err != nil {
		return err
	}
	return r.leadership.apply(&fsm.NoteArchive{Event: fsm.ArchiveTurnedOff})
}

// record writes a record, and unless that says that the archive is being disabled,
// enables the archive and raises horizons. The order of its steps keeps the promise.
func (r *recorder) record(scope fsm.RecordScope, disabling bool) error {
	l, state := r.leadership, r.state.Archive()
	enabling := state.Mode != fsm.ArchiveEnabled && !disabling
	if enabling {
		state = fsm.ArchiveState{}
	}
	listing, err := r.ownListing(state)
	if err == nil && enabling {
		// Horizons must hold before the archive has a record, from which a restore would trust them.
		err = l.apply(&fsm.NoteArchive{Event: fsm.ArchiveTurnedOn})
	}
	if err != nil {
		return err
	}

	mark := &fsm.PlaceMark{Generation: listing.Generation, Last: listing.LastMark(), Random: randomNumber(r.config.Random)}
	if err := l.apply(mark); err != nil {
		return err
	}
	if err := new(r.state.Archive()).Stopped(); err != nil {
		r.config.Logger.Error("the disks were rolled back", "missing_record", mark.Last.Number)
		return err
	}
	previous := state.Recorded // the record that this one builds on; none if it is full
	if !disabling && listing.SinceFull() >= max(minRecords, r.generators/generatorsPerRecord) {
		previous = 0
	}
	if previous == 0 {
		scope = fsm.RecordAll
	}
	record := r.state.NewRecord(scope, r.nowMS())
	// A restore starts snowflakes after this time, so one wild clock could stop them for years.
	// Such a leader hands out none, and its record takes the voters' time.
	if skewMS, known := l.peers.Clocks().Skew(r.id); known && max(skewMS, -skewMS) > fsm.MaxSkewMS {
		record.NowMS -= skewMS
	}
	record.Generation, record.Mark, record.Previous, record.Disabled = listing.Generation, mark.Mark, previous, disabling
	ctx, cancel := context.WithTimeout(l.ctx, archiveTimeout+time.Duration(record.Generators())*time.Millisecond)
	defer cancel()
	if err := r.archive.AppendRecord(ctx, record, state.Recorded); err != nil {
		return err
	}

	// A restore opens its generation and then reads the records; this is the other
	// way round. So either the restore has read this record, or this look sees the restore.
	if listing, err = r.ownListing(fsm.ArchiveState{Generation: record.Generation, Recorded: record.Mark.Number}); err != nil || disabling {
		return err
	}
	for _, raise := range record.Raises() {
		if err := l.apply(raise); err != nil {
			return err
		}
	}
	r.noteStored(record, listing)
	return nil
}

// ownListing lists the archive, and fails unless it is this cluster's and has all that
// the state says it has. It takes an empty one for a cluster that has no generation yet.
func (r *recorder) ownListing(state fsm.ArchiveState) (*archive.Listing, error) {
	ctx, cancel := context.WithTimeout(r.leadership.ctx, archiveTimeout)
	defer cancel()
	began := r.nowMS()
	listing, owner, err := r.look(ctx)
	if slices.Contains(owner.Replaces, r.clusterID()) {
		return nil, cmp.Or(r.leadership.apply(&fsm.NoteArchive{Event: fsm.ArchiveTakenOver, Successor: owner.Cluster}), standing.Replaced(owner.Cluster).Refusal)
	}
	if r.leadership.ctx.Err() == nil {
		r.lookedMS.Store(began)
	}
	switch {
	case err != nil:
		return nil, err
	case listing.Generation == 0 && state.Generation == 0:
		listing.Generation = 1
		if err := objectstore.Check(ctx, r.archive); err != nil {
			return nil, err
		}
		return listing, r.archive.Open(ctx, archive.Generation{Number: 1, Cluster: r.clusterID(), Unbounded: true})
	case listing.Generation > 0 && owner.Cluster != r.clusterID():
		return nil, fmt.Errorf("%s belongs to another cluster, %.40q. If that one is lost, go on from it with `ticketd archive restore`; otherwise give this cluster an empty archive", r.archive, owner.Cluster)
	case listing.Generation < state.Generation || listing.LastMark().Number < state.Recorded:
		// Were records written to it, the archive that has the others would look valid and be out of date.
		return nil, fmt.Errorf("%s %w", r.archive, archive.ErrLacksLast)
	}
	return listing, nil
}

// look lists the archive, and reads whose it is.
func (a *archiver) look(ctx context.Context) (listing *archive.Listing, owner archive.Generation, err error) {
	if listing, err = a.archive.Survey(ctx); err == nil && listing.Generation > 0 {
		owner, err = a.ownerOf(ctx, listing)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", a.archive, err)
	}
	return listing, owner, err
}

// ownerOf reads the latest generation, and writes the missing copies of this cluster's own.
// They are the archive's oldest files, so whatever clears out old files takes them first.
// It goes by the listing, since a read also misses in a directory that has just been unmounted.
func (a *archiver) ownerOf(ctx context.Context, listing *archive.Listing) (archive.Generation, error) {
	owner, faults, err := a.archive.Generation(ctx, listing.Generation)
	state := a.state.Archive()
	recordedHere := listing.Generation == state.Generation && listing.HasRecord(state.Generation, state.Recorded)
	if errors.Is(err, archive.ErrNoOwner) && recordedHere && a.state.HasMark(listing.LastMark()) {
		// No other cluster's record has that mark.
		owner, err = archive.Generation{Number: state.Generation, Cluster: a.clusterID(), Replaces: a.store.Identity().Predecessors, Unbounded: true}, nil
	}
	if err == nil && len(faults) > 0 {
		a.logs.Warn("the archive lacks a whole copy of a file", "faults", faults)
		if recordedHere && owner.Cluster == a.clusterID() && !listing.HasGeneration(owner.Number) {
			_ = a.archive.Open(ctx, owner) // if that fails, the next look warns again
		}
	}
	return owner, err
}

func (a *archiver) nowMS() int64 { return a.config.Now().UnixMilli() }
