package archive

import (
	"slices"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
)

// The archive counts as away once records have failed for failurePatience, or a reply has waited
// for replyPatience. With watchInterval, that stays within the time for which a node waits for its leader.
const (
	failurePatience = time.Second
	replyPatience   = 3 * time.Second
	watchInterval   = 500 * time.Millisecond

	// maxWaiting is above what all nodes together have under way.
	maxWaiting = 1 << 17
)

// A reply is a result that shows an entry which the archive lacks.
type reply struct {
	fsm.Held
	since  time.Time
	finish func(result []byte)
}

// Release calls finish once a result may be shown to a client. While the archive is away, it
// may give a refusal in its place. If the term ends first it gives nil: the outcome is then unknown.
func (t *Term) Release(held fsm.Held, finish func(result []byte)) {
	j := &t.journal
	j.mu.Lock()
	waits := !j.holds(held.Index()) && !j.away && !j.closed && len(j.waiting) < maxWaiting
	if waits {
		j.waiting = append(j.waiting, reply{held, time.Now(), finish})
	}
	closed := j.closed
	j.mu.Unlock()
	switch {
	case waits:
		wait.Signal(j.arrived)
		wait.Signal(t.wanted)
	case closed && !j.holds(held.Index()):
		finish(nil)
	default:
		finish(held.WithoutWaiting(j.held.Load()))
	}
}

// take removes the waiting replies that match, and returns them. j is locked.
func (j *journal) take(matches func(reply) bool) (taken []reply) {
	j.waiting = slices.DeleteFunc(j.waiting, func(r reply) bool {
		if !matches(r) {
			return false
		}
		taken = append(taken, r)
		return true
	})
	return taken
}

// finishAll ends the wait of every reply, after calling change with the journal locked.
func (j *journal) finishAll(change func(), result func(fsm.Held) []byte) {
	j.mu.Lock()
	change()
	all := j.waiting
	j.waiting = nil
	j.mu.Unlock()
	for _, r := range all {
		r.finish(result(r.Held))
	}
}

func (j *journal) hasOverdueReply() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.waiting) > 0 && time.Since(j.waiting[0].since) >= replyPatience
}

// watchReplies ends the waits that no record will end in time.
func (t *Term) watchReplies() {
	j := &t.journal
	for wait.Sleep(t.ctx, watchInterval) {
		state, failure := t.state.Archive(), t.failure.Load()
		switch {
		case state.Stopped() != nil:
			j.finishAll(func() {}, func(fsm.Held) []byte { return fsm.Refusal(state.Stopped()) })
		case !t.state.Journalling():
			t.releaseAll()
		case j.hasOverdueReply(), failure != nil && time.Since(failure.since) >= failurePatience:
			j.finishAll(func() { j.away = true }, func(held fsm.Held) []byte { return held.WithoutWaiting(j.held.Load()) })
			if !state.Away {
				_ = t.apply(&fsm.NoteArchive{Event: fsm.ArchiveWentAway}) // it fails only as the term ends
			}
		}
	}
	j.finishAll(func() { j.closed = true }, func(fsm.Held) []byte { return nil })
}

// releaseAll answers the replies that still wait after the operator has disabled the archive.
func (t *Term) releaseAll() {
	j := &t.journal
	j.mu.Lock()
	all := j.take(func(reply) bool { return !t.state.Journalling() }) // it may have been enabled again since
	j.mu.Unlock()
	for _, r := range all {
		r.finish(r.Result())
	}
}

// endAbsence lets requests wait for the journal again, once a record has made it whole.
func (t *Term) endAbsence() error {
	if t.state.Archive().Away && t.journal.holds(t.at.last.Through) {
		return t.apply(&fsm.NoteArchive{Event: fsm.ArchiveCaughtUp})
	}
	return nil
}
