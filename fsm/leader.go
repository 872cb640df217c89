package fsm

import (
	"sync"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// maxTracked bounds a Leader's table of sequences. Beyond it, each newcomer pushes another out.
const maxTracked = 100_000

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
	state      *State
	holder     Holder
	maxTracked int

	mu sync.Mutex
	// reservations has a row for each sequence that had a plain grant lately. Only the row knows how
	// much of a reservation is served, so it must stay for as long as the state names this holder.
	reservations map[string]*reservation
	due          map[string]bool // the rows whose reservations are to be given back
	surrenders   int             // while there are any, nothing more is reserved
	scattered    window          // the grants of sequences that are not busy themselves
}

// A reservation is the leader's private view of a sequence.
type reservation struct {
	cursor uint64 // the position after the last block served from memory
	// While the cursor is on its way into the log, which will grant from there,
	// serving from memory would hand out the same IDs.
	paused bool
	usage
}

// A Request is an encoded command that a leader has read, once for all that it does with it.
type Request struct {
	data []byte
	decoded
	err error
}

// Parse reads a request. If that fails, a Leader refuses it.
func Parse(data []byte) Request {
	d, err := decode(data)
	return Request{data, d, err}
}

// ParseAll reads several requests.
func ParseAll(data ...[]byte) []Request {
	requests := make([]Request, len(data))
	for i := range data {
		requests[i] = Parse(data[i])
	}
	return requests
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
	return &Leader{
		state: s, holder: holder, maxTracked: maxTracked,
		reservations: map[string]*reservation{}, due: map[string]bool{}, scattered: window{lengthMS: windowMS},
	}
}

// Serve answers a request from memory, or reports that it needs the log.
func (l *Leader) Serve(request Request, nowMS int64) (result []byte, ok bool) {
	if request.err != nil {
		// It must not reach the log, where it would halt every node.
		return refusal(problem.New(problem.Invalid, "the leader cannot read the request: %v", request.err)), true
	}
	d := request.decoded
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
	ok, err := l.slice(t, grant)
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
	l.count(r, g, uint64(g.Block.Size), t.NowMS)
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
func (l *Leader) Propose(header Header, requests []Request) (data []byte, applied func(results [][]byte) [][]byte) {
	defer l.lock()()
	header.leadership = l.holder.Nonce ^ l.holder.Term
	e := entry{format: l.state.format, Header: header, requests: make([][]byte, 0, len(requests))}
	returned := l.pauseDue()
	if len(returned) > 0 {
		e.requests = append(e.requests, Encode(&giveBack{holder: l.holder, cursors: returned}))
	}
	names := l.pause(requests, header.NowMS)
	for _, name := range names {
		r := l.reservations[name]
		ahead := l.ahead(r, l.sequence(name), header.NowMS)
		e.requests = append(e.requests, Encode(&reserve{name: name, holder: l.holder, cursor: r.cursor, ahead: ahead}))
	}
	own := len(e.requests)
	for _, request := range requests {
		e.requests = append(e.requests, request.data)
	}

	return codec.Append(nil, e.fields), func(results [][]byte) [][]byte {
		defer l.lock()()
		for _, name := range names {
			l.reservations[name].paused = false
		}
		for _, c := range returned {
			l.reservations[c.name].paused = false
			l.letGo(c.name)
		}
		return results[own:]
	}
}

// lock takes the Leader's lock, and the state's for reading.
func (l *Leader) lock() (unlock func()) {
	l.mu.Lock()
	l.state.mu.RLock()
	return func() {
		l.state.mu.RUnlock()
		l.mu.Unlock()
	}
}

// sequence returns nil if there is none of that name.
func (l *Leader) sequence(name string) *sequence {
	s, _ := l.state.generators[Sequences].byName[name].(*sequence)
	return s
}

// pause stops serving the sequences whose counters the requests touch, and
// returns the names of those that have a reservation or deserve one.
func (l *Leader) pause(requests []Request, nowMS int64) (names []string) {
	for _, request := range requests {
		cmd := request.cmd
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
	s := l.sequence(name)
	if s == nil || s.partitioned || s.ledger != nil {
		return false
	}
	if g, ok := cmd.(*Grant); ok && g.plain() {
		// A size that will be refused is no demand, and may be huge.
		_, err := g.cut(l.state.format, s, s.next)
		if err == nil && l.track(name, nowMS) {
			l.count(l.reservations[name], g, uint64(g.size(l.state.format, s)), nowMS)
		}
	}
	r := l.reservations[name]
	if r != nil && !r.paused && (s.holder == l.holder || l.ahead(r, s, nowMS) > 0) {
		r.paused = true
		return true
	}
	return false
}

// track gives a sequence a row, and reports whether it has one. If the table is full,
// it lets go of any one row. That may take an entry, and the sequence then gets its row at a later grant.
func (l *Leader) track(name string, nowMS int64) bool {
	if l.reservations[name] != nil {
		return true
	}
	if len(l.reservations) >= l.maxTracked {
		for other := range l.reservations {
			l.letGo(other)
			break
		}
	}
	if len(l.reservations) >= l.maxTracked {
		return false
	}
	l.reservations[name] = &reservation{usage: newUsage(nowMS)}
	return true
}

// Unserved returns how many reserved IDs would be burned if the term ended now.
func (l *Leader) Unserved() (count uint64) {
	defer l.lock()()
	for name, r := range l.reservations {
		if s := l.sequence(name); s != nil && s.holder == l.holder {
			count += s.ceiling - max(s.next, r.cursor)
		}
	}
	return count
}
