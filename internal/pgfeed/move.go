package pgfeed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketd/ticketd/client"
)

// sequencesAtOnce bounds how many sequences are worked on side by side. Most of them wait: for ticketd, a connection or a lock.
const sequencesAtOnce = 32

// each does work for every item, several at a time, and returns all the errors in the items' order.
func each[T any](items []T, work func(i int, item T) error) error {
	errs := make([]error, len(items))
	var workers errgroup.Group
	workers.SetLimit(sequencesAtOnce)
	for i, item := range items {
		workers.Go(func() error {
			errs[i] = work(i, item)
			return nil
		})
	}
	return errors.Join(workers.Wait(), errors.Join(errs...))
}

// A Move is a block that a sequence was given.
type Move struct {
	Database string `json:"database"`
	Sequence string `json:"sequence"`
	First    int64  `json:"first,string"`
	Last     int64  `json:"last,string"`
}

// A mover takes blocks from ticketd and gives them to sequences.
type mover struct {
	ids     *client.Client
	reserve time.Duration
	blocked obstacle
	moved   func(s *sequence, first, last int64) // called from many goroutines
}

// A moveLog collects moves. It is read only while none is under way.
type moveLog struct {
	mu    sync.Mutex
	moves []Move
	moved map[sequenceID]bool
}

// A sequenceID names a sequence from one view to the next.
type sequenceID struct {
	db  *Database
	oid uint32
}

func (s *sequence) id() sequenceID { return sequenceID{s.view.db, s.OID} }

func (l *moveLog) add(s *sequence, first, last int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.moved == nil {
		l.moved = map[sequenceID]bool{}
	}
	l.moved[s.id()] = true
	l.moves = append(l.moves, Move{Database: s.view.db.name, Sequence: s.Quoted, First: first, Last: last})
}

func (l *moveLog) has(s *sequence) bool { return l.moved[s.id()] }

func (l *moveLog) sorted() []Move {
	slices.SortStableFunc(l.moves, func(a, b Move) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Database, b.Database))
	})
	return append([]Move{}, l.moves...)
}

// source describes ticketd's sequence, and checks that it can feed a database.
func source(ctx context.Context, ids *client.Client, name string) (client.Sequence, error) {
	info, err := ids.Sequence(ctx, name)
	if errors.Is(err, client.ErrNotFound) {
		return info, fmt.Errorf("%w; if this is the right cluster, run 'ticketd postgres adopt' with every shard", err)
	}
	if err != nil {
		return info, err
	}
	return info, checkSource(info)
}

func checkSource(info client.Sequence) error {
	switch {
	case info.Retired:
		return fmt.Errorf("%w: ticketd's sequence %q was deleted", client.ErrRetired, info.Name)
	case info.Step != 1 || info.Partitioned || info.Ledger:
		return fmt.Errorf("ticketd's sequence %q has a step, partitions or a ledger; adopt with another --prefix", info.Name)
	case info.Frozen:
		return errFrozen(info.Name)
	default:
		return nil
	}
}

func errFrozen(name string) error {
	return fmt.Errorf("%w: ticketd's sequence %q is frozen, as it is once a database was released and counts alone; "+
		"if none does, run 'ticketd sequence resume %s'", client.ErrFrozen, name, name)
}

func errWentBack(info client.Sequence, held int64) error {
	return fmt.Errorf("%w: ticketd's sequence %q stands at %d, but a database holds a block up to %d; "+
		"if this is the right cluster, run 'ticketd postgres adopt' with every shard", client.ErrWentBack, info.Name, nextOf(info), held)
}

// topUp gives the next block to a sequence that is near the end of its own.
func (m mover) topUp(ctx context.Context, shards fleet, s *sequence) error {
	if err := s.checkAlterable(); err != nil {
		return err
	}
	info, err := source(ctx, m.ids, s.record.Name)
	if err != nil {
		return s.errorf("%w", err)
	}
	held := max(s.record.Last, shards.highestOwned(info.Name))
	if nextOf(info) <= held {
		return s.errorf("%w", errWentBack(info, held))
	}
	next, err := m.take(ctx, s, info, held)
	if err != nil {
		return err
	}
	c := s.restartIn(&next)
	if next.First == s.record.Last+1 { // nothing need be burned
		next.First, next.From = s.record.First, s.position
		c = inPlace(c.max, &next)
	}
	return m.give(ctx, s, c)
}

// A renewal moves sequences that take from one of ticketd's to fresh blocks, above all their rows.
type renewal struct {
	name    string
	leaving []*sequence
	floor   int64 // the blocks lie above this too
	vacate  int64 // see record.Vacate
	partial bool  // a shard could not be read, so nobody knows how far ticketd's sequence would have to be advanced
}

// renew scans every sequence before it moves any, so that no shard's block meets another's rows.
func (m mover) renew(ctx context.Context, r renewal) error {
	tops := make([]int64, len(r.leaving))
	err := each(r.leaving, func(i int, s *sequence) error {
		if err := s.checkAlterable(); err != nil {
			return err
		}
		found, err := s.scan(ctx)
		tops[i] = max(found.top(s), s.record.Last)
		if s.Max > s.record.Last && plus(found.Position, s.Increment) > s.record.Last { // it has left its block, and is still counting
			tops[i] = plus(tops[i], s.idleSize(m.reserve, s.limit()-min(tops[i], s.limit())))
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, top := range tops {
		r.floor = max(r.floor, top)
	}
	info, err := m.passFloor(ctx, &r)
	if err != nil {
		return r.leaving[0].errorf("%w", err)
	}
	return each(r.leaving, func(_ int, s *sequence) error {
		next, err := m.take(ctx, s, info, r.floor)
		if err != nil {
			return err
		}
		next.Vacate = max(next.Vacate, r.vacate)
		c := s.restartIn(&next)
		c.pressing = true
		return m.give(ctx, s, c)
	})
}

// passFloor advances ticketd's sequence if it is not above the renewal's floor. The keys then came
// from elsewhere, as when staging is refreshed from production, and any block below may hold some.
func (m mover) passFloor(ctx context.Context, r *renewal) (client.Sequence, error) {
	info, err := source(ctx, m.ids, r.name)
	if err != nil || nextOf(info) > r.floor {
		return info, err
	}
	if r.partial {
		return info, fmt.Errorf("ticketd's sequence %q must be advanced past every shard's keys, and a shard does not answer", r.name)
	}
	if r.floor >= info.Max {
		return info, fmt.Errorf("%w: its keys reach %d, and ticketd's sequence %q ends at %d",
			client.ErrExhausted, r.floor, r.name, info.Max)
	}
	r.vacate = max(r.vacate, r.floor)
	info, err = m.ids.Advance(ctx, r.name, r.floor)
	if err != nil {
		return info, fmt.Errorf("advance ticketd's sequence %q past %d, which takes an admin token: %w", r.name, r.floor, err)
	}
	return info, nil
}

// take returns the sequence's record with a new block, which lies above floor.
//
// It sends no idempotency key. A key made from the old record would hand the same block to a copy that has the same record.
func (m mover) take(ctx context.Context, s *sequence, info client.Sequence, floor int64) (record, error) {
	next := *s.record
	tooFew := s.errorf("%w: too few keys are left below %d; widen its columns and the sequence, and run 'ticketd postgres adopt'",
		client.ErrExhausted, min(s.limit(), info.Max))
	size := s.blockSize(m.reserve, info)
	if size == 0 {
		return next, tooFew
	}
	block, err := m.ids.Block(ctx, next.Name, client.BlockRequest{Size: size})
	switch {
	case err != nil:
		return next, s.errorf("%w", err)
	case block.Step != 1 || block.First <= floor:
		return next, s.errorf("%w", errWentBack(info, floor))
	case block.Last > s.limit():
		return next, tooFew
	}
	next.Owner, next.OwnMax, next.FreezeAt = s.owner(), s.ownMax(), 0
	next.First, next.Last = block.First, block.Last
	next.From, next.SinceMS = block.First+s.Increment, s.view.NowMS
	return next, nil
}

// restartIn returns the change that moves the sequence to the start of a record's block.
func (s *sequence) restartIn(next *record) change {
	lowest, highest := s.bounds(next.First, next.Last)
	return change{restartFrom: &lowest, max: highest, reachedAtMost: next.First - 1, record: next}
}

func (m mover) give(ctx context.Context, s *sequence, c change) error {
	if err := s.alter(ctx, c, m.blocked); err != nil {
		return err
	}
	m.moved(s, c.record.First, c.record.Last)
	return nil
}
