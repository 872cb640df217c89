package fsm

import (
	"sync"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A sequence is busy, and gets a reservation, from this many plain grants in
// one window. The reservation is as large as what the window has used.
const (
	busyGrants   = 100
	busyWindowMS = 1000
)

// A Leader answers what it can from memory during one term: queries, and blocks
// out of its reservations. It builds the log entries for the rest.
//
// Its user must keep three rules.
//
//   - Call Serve only once an entry of this term has been applied.
//   - Release a result of Serve only on learning, after the request arrived,
//     that a majority is still in this term.
//   - Have one entry under way at a time. If its fate is unknown, drop the Leader.
type Leader struct {
	state  *State
	holder Holder

	mu           sync.Mutex
	reservations map[string]*reservation // at most one for each sequence
}

// A reservation is the leader's private view of a sequence.
type reservation struct {
	cursor uint64 // the position after the last block served from memory
	// While the cursor is on its way into the log, which will grant from there,
	// serving from memory would hand out the same IDs.
	paused bool

	windowMS  int64
	grants    int
	ids       uint64
	idsBefore uint64 // of the window before, if that was busy
}

// A counterCommand reads or moves the counter of the sequence that it names.
type counterCommand interface{ counter() string }

// countersOf names the sequences whose counters a command reads or moves.
func countersOf(cmd Command) (names []string) {
	switch cmd := cmd.(type) {
	case counterCommand:
		names = append(names, cmd.counter())
	case *GrantAll:
		for _, d := range cmd.Draws {
			names = append(names, d.Name)
		}
	}
	return names
}

// Lead returns the Leader of a new term. No holder may be used twice.
func (s *State) Lead(holder Holder) *Leader {
	return &Leader{state: s, holder: holder, reservations: map[string]*reservation{}}
}

// Serve answers a request from memory, or reports that it needs the log.
func (l *Leader) Serve(request []byte, nowMS int64) (result []byte, ok bool) {
	d, err := decode(request)
	if err != nil {
		// It must not reach the log, where it would halt every node.
		return refusal(problem.New(problem.Invalid, "the leader cannot read the request: %v", err)), true
	}
	grant, isGrant := d.cmd.(*Grant)
	isQuery := !isGrant && ReadOnly(d.cmd)
	if !isQuery && (!isGrant || !grant.plain()) {
		// A request in a later format than the cluster's could halt an older node.
		if format := l.state.Format(); d.format > format {
			return refusal(upgradePending(format)), true
		}
		return nil, false
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.mu.RLock()
	defer l.state.mu.RUnlock()
	if l.state.incomplete {
		return nil, false // another node leads, so the log will refuse it
	}
	t := &txn{contents: &l.state.contents, Header: Header{NowMS: nowMS}, leader: l}
	if _, isPing := d.cmd.(*Ping); isQuery && !isPing && t.archive.Refusal() != nil {
		return refusal(t.archive.Refusal()), true // the state may be an old one
	}
	if isQuery || d.format > t.format {
		return d.run(t), true
	}
	ok, err = l.slice(t, grant)
	if !ok {
		return nil, false
	}
	if err != nil && t.journalling() {
		return t.hold(roleDraws, d.result(err), err), true
	}
	return d.result(err), true
}

// plain reports whether nothing about the grant has to be remembered but the counter.
func (g *Grant) plain() bool { return g.Key == "" && g.Partition == "" }

// slice answers a grant out of the reservation, if it can.
func (l *Leader) slice(t *txn, g *Grant) (answered bool, err error) {
	s, err := g.sequence(t)
	if err != nil {
		return true, err
	}
	r := l.reservations[g.Name]
	if r == nil || r.paused || s.holder != l.holder {
		return false, nil
	}
	if t.journalling() && s.stamps.bounded > t.archive.Journalled {
		return false, nil // the grant may have to wait for the journal
	}
	end, err := g.cut(l.state.format, s, s.position(t, g.Name, ""))
	if err != nil {
		return true, err
	}
	if end > s.ceiling {
		return false, nil
	}
	r.cursor = end
	r.count(uint64(g.Block.Size), t.NowMS)
	return true, nil
}

func (l *Leader) cursor(name string) uint64 {
	if r := l.reservations[name]; r != nil {
		return r.cursor
	}
	return 0
}

// Propose returns the log entry for requests that Serve has passed on. Once it
// has been applied, give its results to applied, which returns the requests'.
func (l *Leader) Propose(header Header, requests [][]byte) (data []byte, applied func(results [][]byte) [][]byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	names := l.pause(requests, header.NowMS)
	header.leadership = l.holder.Nonce ^ l.holder.Term
	e := entry{format: l.state.Format(), Header: header, requests: make([][]byte, 0, len(names)+len(requests))}
	for _, name := range names {
		r := l.reservations[name]
		e.requests = append(e.requests, Encode(&reserve{name: name, holder: l.holder, cursor: r.cursor, ahead: r.ahead(header.NowMS)}))
	}
	e.requests = append(e.requests, requests...)

	return codec.Append(nil, e.fields), func(results [][]byte) [][]byte {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, name := range names {
			l.reservations[name].paused = false
		}
		return results[len(names):]
	}
}

// pause stops serving the sequences whose counters the requests touch, and
// returns the names of those that have a reservation or deserve one.
func (l *Leader) pause(requests [][]byte, nowMS int64) (names []string) {
	l.state.mu.RLock()
	defer l.state.mu.RUnlock()
	for _, request := range requests {
		d, _ := decode(request)
		cmd := d.cmd
		if guarded, ok := cmd.(*IfUnchanged); ok {
			cmd = guarded.Change
		}
		for _, name := range countersOf(cmd) {
			if l.pauseSequence(name, cmd, nowMS) {
				names = append(names, name)
			}
		}
	}
	return names
}

// pauseSequence counts a command's demand on a sequence, and reports whether it has paused it just now.
func (l *Leader) pauseSequence(name string, cmd Command, nowMS int64) bool {
	s, ok := l.state.generators[Sequences].byName[name].(*sequence)
	if !ok || s.partitioned {
		return false
	}
	r := l.reservations[name]
	if r == nil {
		r = new(reservation)
		l.reservations[name] = r
	}
	if g, ok := cmd.(*Grant); ok && g.plain() {
		// A size that will be refused is no demand, and may be huge.
		if _, err := g.cut(l.state.format, s, s.next); err == nil {
			r.count(uint64(g.size(l.state.format, s)), nowMS)
		}
	}
	if !r.paused && (s.holder == l.holder || r.ahead(nowMS) > 0) {
		r.paused = true
		return true
	}
	return false
}

// Unserved returns how many reserved IDs would be burned if the term ended now.
func (l *Leader) Unserved() (count uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.mu.RLock()
	defer l.state.mu.RUnlock()
	for name, r := range l.reservations {
		if s, ok := l.state.generators[Sequences].byName[name].(*sequence); ok && s.holder == l.holder {
			count += s.ceiling - max(s.next, r.cursor)
		}
	}
	return count
}

func (r *reservation) count(ids uint64, nowMS int64) {
	r.roll(nowMS)
	r.grants++
	r.ids = addPositions(r.ids, ids)
}

func (r *reservation) ahead(nowMS int64) uint64 {
	r.roll(nowMS)
	if r.grants < busyGrants {
		return r.idsBefore
	}
	return max(r.ids, r.idsBefore)
}

func (r *reservation) roll(nowMS int64) {
	age := nowMS - r.windowMS
	if age >= 0 && age < busyWindowMS {
		return
	}
	r.idsBefore = 0
	if r.grants >= busyGrants && age >= 0 && age < 2*busyWindowMS {
		r.idsBefore = r.ids
	}
	r.windowMS, r.grants, r.ids = nowMS, 0, 0
}
