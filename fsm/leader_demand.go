package fsm

// A reservation saves log entries, but a failure turns what is left of it into a gap. So a sequence gets one in two cases only:
//
//   - It is busy. It gets as much as it has used in a second.
//   - It is warm, and the leader is busy with many such sequences. It gets a minute's demand.
const (
	windowMS   = 1000
	busyGrants = 100 // plain grants in one window that make a sequence busy
	// busyLeaderGrants, of sequences that are not busy, make the leader busy. One sequence alone never comes to that many.
	busyLeaderGrants = 2 * busyGrants

	warmMS = 60_000
	// warmBlocks is the most that a sequence gets on the strength of two blocks in quick succession. For more, it must have used more.
	warmBlocks = 32
	// warmHorizonShare keeps a warm reservation to this fraction of the way to the horizon. That is raised by what
	// the log knows to be used, so it would be reached without warning at the end of a larger one.
	warmHorizonShare = 4
)

// A tally counts plain grants and their IDs.
type tally struct{ grants, ids uint64 }

// A window has a tally for the present stretch of time, and one for the stretch before.
type window struct {
	lengthMS, startMS int64
	present, before   tally
}

func (w *window) add(ids uint64, nowMS int64) {
	w.roll(nowMS)
	w.present = tally{w.present.grants + 1, addPositions(w.present.ids, ids)}
}

// busy returns a stretch's IDs if it has had so many grants, or else 0.
func (w *window) busy(grants uint64, nowMS int64) (ids uint64) {
	w.roll(nowMS)
	if w.before.grants >= grants {
		ids = w.before.ids
	}
	if w.present.grants >= grants {
		ids = max(ids, w.present.ids)
	}
	return ids
}

func (w *window) roll(nowMS int64) {
	age := nowMS - w.startMS
	switch {
	case age <= -w.lengthMS || age >= 2*w.lengthMS: // callers read the clock before they queue, so their times cross a little
		w.startMS, w.present, w.before = nowMS, tally{}, tally{}
	case age >= w.lengthMS:
		w.startMS, w.present, w.before = nowMS, tally{}, w.present
	}
}

// usage is what a leader knows of the demand on one sequence.
type usage struct {
	recent   window
	warm     window // the blocks that it took while it was not busy itself, but the leader was
	neededMS int64  // its last grant that deserved a reservation, or else its first

	lastMS   int64 // of its last block
	lastSize uint64
	// What its last two blocks suggest for a warm reservation.
	blocks, blockSize uint64
}

func newUsage(nowMS int64) usage {
	return usage{recent: window{lengthMS: windowMS}, warm: window{lengthMS: warmMS}, neededMS: nowMS}
}

// count notes a plain grant.
func (l *Leader) count(r *reservation, g *Grant, size uint64, nowMS int64) {
	r.recent.add(size, nowMS)
	if r.recent.busy(busyGrants, nowMS) > 0 {
		r.neededMS = nowMS
		return
	}
	if g.Refill { // the node that asks has fetched ahead already
		return
	}
	l.scattered.add(size, nowMS)
	r.blocks = uint64(min(warmMS/max(nowMS-r.lastMS, 1), warmBlocks))
	r.blockSize = min(size, r.lastSize) // one large block says nothing of the next
	r.lastMS, r.lastSize = nowMS, size
	if l.scattered.busy(busyLeaderGrants, nowMS) > 0 {
		r.warm.add(size, nowMS)
		r.neededMS = nowMS
	}
}

// ahead returns how many IDs of a sequence should be reserved now.
func (l *Leader) ahead(r *reservation, s *sequence, nowMS int64) uint64 {
	if l.surrenders > 0 {
		return 0
	}
	if ids := r.recent.busy(busyGrants, nowMS); ids > 0 {
		return ids
	}
	if l.state.format < sinceGivingBack || nowMS-r.lastMS >= warmMS || l.scattered.busy(busyLeaderGrants, nowMS) == 0 {
		return 0
	}
	position, horizon := max(s.next, r.cursor), l.state.horizonOf(s)
	demand := max(r.blocks*r.blockSize, r.warm.busy(warmBlocks, nowMS))
	ids := min(demand, s.left(position)/spareShare, (horizon-min(position, horizon))/warmHorizonShare)
	if ids < 2*r.blockSize { // the grant at hand takes the first block
		return 0
	}
	return ids
}
