package pgfeed

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/client"
)

const (
	// A feeder looks at a database every usualPause. It looks sooner if a block is about to end, and
	// later if the database has so many sequences that looking would take over 1/readShare of the time.
	shortestPause = 20 * time.Millisecond
	usualPause    = time.Second
	longestPause  = 10 * time.Second
	readShare     = 20

	// After a move has failed, the next waits twice as long as the last, since each may burn a block.
	firstRetry   = 100 * time.Millisecond
	longestRetry = 30 * time.Second

	// repeatWarning is how long the feeder is silent about a problem that it has logged.
	repeatWarning = 10 * time.Minute
)

// A Feeder keeps the sequences of some shards in blocks, for as long as it runs.
type Feeder struct {
	ids       *client.Client
	reserve   time.Duration
	databases []*Database
	log       *slog.Logger
	counters  counters
	// moveAt differs a little between feeders. Otherwise two would take a block for the same move, and burn one.
	moveAt float64

	mu       sync.Mutex
	shards   fleet
	up       []bool
	attempts map[sequenceID]*attempt
	warned   map[string]time.Time
}

// An attempt is a move that is under way or has just ended.
type attempt struct {
	running bool
	ended   time.Time
	backoff time.Duration // 0 after a success
}

// NewFeeder returns a feeder whose blocks last about as long as reserve.
func NewFeeder(ids *client.Client, databases []*Database, reserve time.Duration, log *slog.Logger) *Feeder {
	return &Feeder{
		ids:       ids,
		reserve:   reserve,
		databases: databases,
		log:       log,
		counters:  newCounters(databases),
		moveAt:    moveAt * (1 - rand.Float64()/8),
		shards:    make(fleet, len(databases)),
		up:        make([]bool, len(databases)),
		attempts:  map[sequenceID]*attempt{},
		warned:    map[string]time.Time{},
	}
}

// Run feeds until ctx ends. No database and no sequence waits for another.
func (f *Feeder) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for i := range f.databases {
		workers.Go(func() {
			slots := make(chan struct{}, sequencesAtOnce)
			for ctx.Err() == nil {
				pause := f.look(ctx, i, slots, &workers)
				_ = sleep(ctx, pause)
			}
		})
	}
	workers.Wait()
}

// look reads a database, starts the moves that it needs, and returns how long to wait until the next look.
func (f *Feeder) look(ctx context.Context, i int, slots chan struct{}, workers *sync.WaitGroup) time.Duration {
	db, began := f.databases[i], time.Now()
	v, err := db.read(ctx)
	if ctx.Err() != nil {
		return 0
	}
	shards := f.publish(i, v, began)
	if err != nil {
		f.warn(db.name, "cannot read a database", "error", err)
		return usualPause
	}

	pause := min(max(usualPause, readShare*time.Since(began)), longestPause)
	for _, s := range v.Sequences {
		state := shards.state(s)
		if problem := problems[state]; problem != "" && !state.mustLeave() && state != UsedUp {
			f.warn(s.String(), "a sequence is not fed", "database", db.name, "sequence", s.Quoted, "why", problem)
		}
		if state.hasOwnBlock() {
			pause = seconds(s.secondsLeft()/20, pause)
		}
		due := state.mustLeave() || state.hasOwnBlock() && s.isBelow(f.moveAt)
		if !due || !f.begin(s, began) {
			continue
		}
		slots <- struct{}{}
		workers.Go(func() { f.move(ctx, shards, s, sync.OnceFunc(func() { <-slots })) })
	}
	if f.isFailing(db) { // a block that cannot be renewed has no time left, which is no reason to look all the time
		return max(pause, firstRetry, time.Since(began))
	}
	return max(pause, shortestPause)
}

// move gives up its slot as soon as it has to wait, so that one long transaction cannot take all the slots.
func (f *Feeder) move(ctx context.Context, shards fleet, s *sequence, freeSlot func()) {
	defer freeSlot()
	m := mover{ids: f.ids, reserve: f.reserve, moved: f.moved}
	m.blocked = func(why error, waited time.Duration) error {
		freeSlot()
		if waited > complainAfter || !errors.Is(why, errLocked) {
			f.warn(s.String(), "a move has to wait", "database", s.view.db.name, "sequence", s.Quoted, "why", why)
		}
		return nil // to give up would burn the block in hand
	}
	if state := shards.state(s); state.mustLeave() {
		f.log.Warn("a sequence must leave its block", "database", s.view.db.name, "sequence", s.Quoted, "state", state)
		f.end(ctx, s, m.renew(ctx, shards.renewal(s)))
	} else {
		f.end(ctx, s, m.topUp(ctx, shards, s))
	}
}

// publish keeps the view of a database, which is nil if it could not be read, and returns the latest views of all.
func (f *Feeder) publish(i int, v *view, began time.Time) fleet {
	f.mu.Lock()
	defer f.mu.Unlock()
	if v != nil && !f.up[i] {
		f.log.Info("reading a database", "database", v.db.name, "replica", v.replica(), "sequences", len(v.Sequences))
		delete(f.warned, v.db.name)
	}
	f.up[i] = v != nil
	if v != nil {
		f.shards[i] = v
	}
	for id, a := range f.attempts {
		if id.db == f.databases[i] && !a.running && began.Sub(a.ended) > 2*a.backoff+longestPause {
			delete(f.attempts, id)
		}
	}
	for subject, at := range f.warned {
		if began.Sub(at) > repeatWarning {
			delete(f.warned, subject)
		}
	}
	return slices.Clone(f.shards)
}

// begin reports whether to move a sequence that was read at a time. A view from before the end of the last move is out of date.
func (f *Feeder) begin(s *sequence, read time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.attempts[s.id()]
	if a == nil {
		a = new(attempt)
		f.attempts[s.id()] = a
	}
	if a.running || read.Before(a.ended.Add(a.backoff)) {
		return false
	}
	a.running = true
	return true
}

func (f *Feeder) end(ctx context.Context, s *sequence, err error) {
	failed := err != nil && ctx.Err() == nil && !errors.Is(err, errChanged)
	if failed {
		f.counters.failures.WithLabelValues(s.view.db.name).Inc()
		f.log.Error("cannot move a sequence", "error", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.attempts[s.id()]
	a.running, a.ended = false, time.Now()
	switch {
	case err == nil:
		a.backoff = 0
	case errors.Is(err, client.ErrUnavailable): // which burned nothing
		a.backoff = usualPause
	default:
		a.backoff = min(max(2*a.backoff, firstRetry), longestRetry)
	}
}

func (f *Feeder) isFailing(db *Database) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, a := range f.attempts {
		if id.db == db && a.backoff > 0 {
			return true
		}
	}
	return false
}

func (f *Feeder) moved(s *sequence, first, last int64) {
	f.counters.moves.WithLabelValues(s.view.db.name).Inc()
	f.log.Info("moved a sequence", "database", s.view.db.name, "sequence", s.Quoted, "first", first, "last", last)
}

// warn logs a problem, unless one with the same subject was logged lately.
func (f *Feeder) warn(subject, message string, attributes ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, known := f.warned[subject]; !known {
		f.warned[subject] = time.Now()
		f.log.Warn(message, attributes...)
	}
}
