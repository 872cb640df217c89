package archive

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	objects "github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
)

const (
	scanInterval = time.Second // between searches for generators near their horizons
	backoff      = 250 * time.Millisecond
	// glanceLimit bounds a look at the archive for which requests wait, and which they can do without.
	glanceLimit = time.Second
	// giveWayPause keeps the lead from circling if nodes pass their try and then fail to write records.
	giveWayPause = time.Minute
)

// A Term is the keeper's work within one leadership.
type Term struct {
	*Keeper
	ctx context.Context // ends with the leadership
	// apply runs a command in the leader's own log. It never passes one on to a later leader.
	apply func(fsm.Command) error

	journal  journal
	wanted   chan struct{} // a request waits for a record
	switches chan operatorsSwitch

	failure                    atomic.Pointer[failure] // of the last try to write a record; nil if that succeeded
	backupTrouble, tidyTrouble atomic.Pointer[string]
	progress                   atomic.Pointer[progress]
	chores                     chan struct{}

	// Only Run uses these.
	joined     bool // false until the archive has been listed, and again after any failure
	owesFull   bool // a new journal begins with a full record; see objects.RecordName
	at         progress
	placed     *fsm.PlaceMark // the latest; nil before the first
	listLimit  time.Duration
	recorded   time.Time // when the last record with horizons was stored
	generators int       // in the last full record
}

type failure struct {
	text  string
	since time.Time // when the first of the tries that have failed in a row began
}

// progress is how far a term has come in the archive.
type progress struct {
	owner objects.Generation
	last  objects.Link       // the last record
	full  objects.RecordName // the last full record of this term that the state has taken in
	wrote bool               // the term has stored a record

	members []string // their IDs, from before the last record's mark
}

// Lead begins a term, once the state holds all that earlier leaders committed. The leader
// must call Prepare before each entry, Committed after it, and pass every result through Release.
func (k *Keeper) Lead(ctx context.Context, apply func(fsm.Command) error) *Term {
	t := &Term{
		Keeper: k, ctx: ctx, apply: apply, listLimit: CallLimit,
		wanted: make(chan struct{}, 1), switches: make(chan operatorsSwitch), chores: make(chan struct{}, 1),
	}
	t.journal.open(k.state.Index(), k.state.Archive().Journalled)
	return t
}

// Run keeps the archive until the term ends.
func (t *Term) Run() {
	t.term.Store(t)
	defer t.term.Store(nil)
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(t.keepHouse)
	beside.Go(t.watchReplies)
	beside.Go(t.giveWay)

	scan := time.NewTicker(scanInterval)
	defer scan.Stop()
	for scope := fsm.RecordDue; t.ctx.Err() == nil; {
		began := time.Now()
		t.noteOutcome(began, t.keepUp(scope))
		select {
		case <-scan.C:
			scope = fsm.RecordDue
		case <-t.wanted:
			scope = fsm.RecordWanted
		case s := <-t.switches:
			s.done <- t.flip(s.on)
		case <-t.ctx.Done():
		}
	}
}

func (t *Term) noteOutcome(began time.Time, err error) {
	if err == nil {
		t.failure.Store(nil)
	} else if t.ctx.Err() == nil {
		if earlier := t.failure.Load(); earlier != nil {
			began = earlier.since
		}
		t.failure.Store(&failure{err.Error(), began})
		t.config.Logs.WarnOfKind("archive", "cannot keep the archive: "+err.Error())
		wait.Sleep(t.ctx, backoff)
	}
	if state := t.state.Archive(); t.journal.due() && state.Stopped() == nil {
		wait.Signal(t.wanted)
	}
}

func (t *Term) trouble() *string {
	if f := t.failure.Load(); f != nil {
		return &f.text
	}
	return cmp.Or(t.backupTrouble.Load(), t.tidyTrouble.Load())
}

// keepUp writes a record if one is due.
func (t *Term) keepUp(scope fsm.RecordScope) error {
	state, journalling := t.state.Archive(), t.state.Journalling()
	if !journalling {
		t.journal.forget()
	}
	switch unusable := t.unusable(); {
	case state.Stopped() != nil, state.Mode == fsm.ArchiveDisabled && !state.Untold, state.Mode == fsm.ArchiveUnused && t.absent() != nil:
		return nil
	case unusable != nil:
		return unusable
	case state.Mode == fsm.ArchiveDisabled:
		return t.turnOff()
	case !t.joined, state.Mode == fsm.ArchiveUnused, time.Since(t.recorded) >= Beat, journalling && t.journal.needsStart(state):
		return t.record(fsm.RecordDue, false)
	case t.state.NewRecord(scope, t.nowMS()).Generators() > 0:
		return t.record(scope, false)
	case t.journal.due():
		return t.recordEntries()
	case scope == fsm.RecordDue && t.journal.holds(t.state.Unjournalled()):
		// No entry has followed to say so, and the next leader would not know.
		return t.apply(&fsm.NoteArchive{Event: fsm.ArchiveCaughtUp})
	}
	return nil
}

// Electors is the best that a majority of the voters can say of the disks with which they elected a leader.
type Electors int

const (
	Crashed        Electors = iota // their logs may have lost their last entries
	StoppedCleanly                 // their logs are whole, unless they are copies from an earlier stop
	KeptRunning                    // they have caught up with an earlier leader since they started
)

// Admit returns what a new leader must commit before it serves anything, or nil. If disks may have been rolled
// back, that stops all issuing until the archive has been asked. It goes into the state, so that it holds
// for the next leader too.
//
// An error means that the node must stop. If a restore has taken over, it is a *Replaced.
func (t *Term) Admit(ask func() Electors) (fsm.Command, error) {
	state := t.state.Archive()
	inUse := state.Mode == fsm.ArchiveEnabled || state.Mode == fsm.ArchiveUnused && t.unusable() == nil
	switch {
	case !inUse && state.Unchecked:
		return &fsm.NoteArchive{Event: fsm.ArchiveAbsent}, nil
	case !inUse && t.absent() != nil, state.Stopped() != nil, state.Crashed:
		return nil, nil
	}
	switch electors := ask(); {
	case electors == Crashed && t.state.Journalling():
		return &fsm.NoteArchive{Event: fsm.ArchiveJumpDue}, nil
	case electors == KeptRunning, state.Unchecked:
		return nil, nil
	case inUse:
		return &fsm.NoteArchive{Event: fsm.ArchiveCheckDue}, nil
	}

	// The state has the archive disabled, or its format has none. The disks may have been rolled back to such a time, and
	// the archive would then show it. But such a cluster was promised that it needs no archive, so it goes on if that is silent.
	ctx, cancel := context.WithTimeout(t.ctx, glanceLimit)
	defer cancel()
	listing, owner, _ := t.look(ctx, state)
	switch {
	case t.replacedBy(owner):
		return nil, &Replaced{owner.Cluster}
	case owner.Cluster != t.clusterID() || t.state.HasMark(listing.LastMark()):
		return nil, nil
	case t.state.Format() == fsm.FirstFormat: // whose log cannot say so
		return nil, (&fsm.ArchiveState{RolledBack: true}).Stopped()
	}
	return &fsm.PlaceMark{Last: listing.LastMark()}, nil
}

// Replaced says that a restore has handed the archive to another cluster.
type Replaced struct {
	Successor string
}

func (r *Replaced) Error() string {
	return (&fsm.ArchiveState{Successor: r.Successor}).Stopped().Error()
}

// Prepare completes an entry's header, and returns a command that must go before its requests, or nil.
//
// Snowflakes have no horizon to hold back a cluster that has been replaced. So a leader that
// was paused must look for a takeover before it hands any out.
func (t *Term) Prepare(header *fsm.Header, requests []fsm.Request) fsm.Command {
	if t.config.Store == nil {
		return nil
	}
	header.Journalled = t.journal.held.Load()
	state := t.state.Archive()
	overdue := header.NowMS-max(t.lookedMS.Load(), state.RecordedMS) > restore.LookLimit.Milliseconds()
	if state.Mode != fsm.ArchiveEnabled || !overdue || !slices.ContainsFunc(requests, fsm.HandsOutTime) {
		return nil
	}
	ctx, cancel := context.WithTimeout(t.ctx, glanceLimit)
	defer cancel()
	if _, owner, _ := t.look(ctx, state); t.replacedBy(owner) {
		return &fsm.NoteArchive{Event: fsm.ArchiveTakenOver, Successor: owner.Cluster}
	}
	t.lookedMS.Store(header.NowMS)
	return nil
}

// Committed takes an entry that the state has applied, before its results are released.
func (t *Term) Committed(index uint64, data []byte) {
	if t.config.Store == nil {
		return
	}
	t.journal.add(fsm.Logged{Index: index, Data: data})
	if t.state.AwaitsArchive() || t.journal.due() {
		wait.Signal(t.wanted)
	}
}

// giveWay hands the lead to a voter that can keep the archive, once requests are refused because
// this node cannot. It may be the only one that lacks the flag, a mount or a route.
func (t *Term) giveWay() {
	for wait.Sleep(t.ctx, scanInterval) {
		state, failure := t.state.Archive(), t.failure.Load()
		refusing := state.Mode == fsm.ArchiveEnabled && cmp.Or(state.Unchecked, state.Away, t.state.AwaitsArchive())
		if failure == nil || !refusing || time.Since(t.gaveWay) < giveWayPause {
			continue
		}
		if t.host.HandOver(t.ctx) {
			t.gaveWay = time.Now()
			t.config.Logs.Warn("handed over the lead, because this node cannot keep the archive", "error", failure.text)
		}
	}
}
