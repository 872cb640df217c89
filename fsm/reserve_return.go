package fsm

import "github.com/ticketd/ticketd/internal/codec"

// sinceGivingBack is the first format in which a leader can give back the rest of a reservation.
const sinceGivingBack Format = 3

// maxReturns is how many reservations one entry gives back. With the longest names that is about half a megabyte.
const maxReturns = 4096

// giveBack ends a holder's reservations, and lets the log grant what the holder has not served.
// The holder serves nothing more of them from the moment that it proposes this.
type giveBack struct {
	holder  Holder
	cursors []namedCursor
}

// A namedCursor says that the holder has served nothing of a sequence at or past a position.
type namedCursor struct {
	name     string
	position uint64
}

func (*giveBack) reply(*codec.Codec) {}

func (g *giveBack) request(c *codec.Codec) {
	g.holder.fields(c)
	codec.Slice(c, &g.cursors, func(c *codec.Codec, at *namedCursor) {
		c.String(&at.name)
		c.Uint(&at.position)
	})
}

func (g *giveBack) apply(t *txn) error {
	for _, at := range g.cursors {
		s, ok := t.lookUp(generatorID{Sequences, at.name}).(*sequence)
		if ok && s.holder == g.holder {
			t.own(s).(*sequence).endReservation(t, at.position)
		}
	}
	return nil
}

// endReservation lowers the ceiling to the holder's cursor, but not below what the log has granted or advanced past.
func (s *sequence) endReservation(t *txn, served uint64) {
	end := min(max(served, s.next, s.advanced), s.ceiling)
	if end == 0 { // a sequence that has moved must never look new: nodes trust its key, and it could be removed
		end = s.ceiling
	}
	if t.inDoubt {
		// If the entry was never committed, the next leader went on from the ceiling, so that stays. If it was,
		// its grants were cut from end. Cut from the ceiling, one of them might not fit, and would go uncounted.
		s.next, s.openAt = end, t.index
		return
	}
	s.next, s.ceiling, s.holder = end, end, Holder{}
	s.older.Distance, s.recent.Distance = min(s.older.Distance, end), min(s.recent.Distance, end)
}

// Sweep lets go of the sequences that have not needed a reservation for a minute.
func (l *Leader) Sweep(nowMS int64) {
	defer l.lock()()
	for name, r := range l.reservations {
		if age := nowMS - r.neededMS; max(age, -age) >= warmMS {
			l.letGo(name)
		}
	}
}

// Surrender lets go of every sequence, and has nothing reserved until resume is called.
func (l *Leader) Surrender() (resume func()) {
	defer l.lock()()
	l.surrenders++
	for name := range l.reservations {
		l.letGo(name)
	}
	return func() {
		defer l.lock()()
		l.surrenders--
	}
}

// Owed returns how many reservations wait to be given back. Each entry takes some along, even one with no requests.
func (l *Leader) Owed() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.due)
}

// letGo drops a sequence's row. If it has a reservation, or the entry under way may give it one, that must be given back first.
func (l *Leader) letGo(name string) {
	s := l.sequence(name)
	switch {
	case !l.reservations[name].paused && (s == nil || s.holder != l.holder):
		delete(l.reservations, name)
		delete(l.due, name)
	case l.state.format >= sinceGivingBack:
		l.due[name] = true
	}
}

// pauseDue stops serving the reservations that the next entry gives back, and returns their cursors.
func (l *Leader) pauseDue() (cursors []namedCursor) {
	for name := range l.due {
		if len(cursors) == maxReturns {
			break
		}
		r := l.reservations[name]
		r.paused = true
		cursors = append(cursors, namedCursor{name, r.cursor})
	}
	return cursors
}
