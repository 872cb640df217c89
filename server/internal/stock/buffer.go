package stock

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// Patience is how long a request waits for memory to be refilled.
	Patience = 4800 * time.Millisecond
	// maxDraw bounds how many values one refill fetches for those who wait.
	maxDraw = 1 << 16
	// idleTime is how long a shelf keeps what only a refill needs.
	idleTime = time.Minute
)

// A shelf holds the values of one generator, and knows how to get more. Its buffer
// calls fetch without its lock, one call at a time, and every other method with it.
type shelf[T any] interface {
	count() int
	// take appends count values, which the shelf holds, and forgets them.
	take(count int, into []T) []T
	// dropStale burns what the node's state no longer lets it serve, as after a freeze, and reports whether there was any.
	dropStale() (burned bool)
	// fetch asks the leader for more, and sets what it gets aside. That may be some even after an error.
	fetch(demand) error
	// shelve adds what was set aside, and reports whether the next fetch may start ahead of need.
	shelve() (prefetch bool)
	// rest frees the memory that an idle shelf can do without.
	rest()
}

// A demand says how many values a shelf lacks. The counts may be negative.
type demand struct {
	first int // for its first waiter
	all   int // for all waiters
	spare int // how many it would like to hold once they are served
}

// A buffer keeps one shelf filled, and serves those who wait for it in the order of their
// arrival, so that small requests cannot use up one refill after another while a large one waits.
type buffer[T int64 | string] struct {
	stock *Stock[T]
	name  string

	mu        sync.Mutex
	shelf     shelf[T]
	waiters   []*waiter[T] // admission bounds their number
	forgotten bool         // it has left the stock, and must not be filled

	refilling  bool
	refilledAt time.Time
	refusal    error // of the last refill
	spare      int
	lowMark    int // holding fewer than this starts a refill
	idle       *time.Timer
}

type waiter[T any] struct {
	count   int
	covered bool // it arrived before the refill under way began
	done    chan struct{}
	values  []T
	err     error
}

func (b *buffer[T]) take(count int, into []T) []T {
	b.stock.flow.Issued.Add(uint64(count))
	return b.shelf.take(count, into)
}

// dropStale starts again with few spares once any were burned. A refill after that is no sign of demand, and a
// stream of recalls, as from an import, would otherwise burn a thousandth of the generator each time.
func (b *buffer[T]) dropStale() {
	burned := b.shelf.dropStale()
	if burned {
		b.spare, b.lowMark = 0, 0
	}
}

func (b *buffer[T]) await(ctx context.Context, w *waiter[T]) ([]T, error) {
	select {
	case <-w.done:
		return w.values, w.err
	case <-time.After(Patience):
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.Index(b.waiters, w)
	if at < 0 { // it was answered just now
		return w.values, w.err
	}
	b.waiters = slices.Delete(b.waiters, at, at+1)
	b.dropStale()
	b.serveWaiters()
	if problem.Is(b.refusal, problem.ArchiveBehind) {
		return nil, b.refusal
	}
	return nil, b.stock.noRefill
}

// startRefill refills until nobody waits. The work serves every caller, so no one caller's context may end it.
func (b *buffer[T]) startRefill() {
	if b.refilling {
		return
	}
	b.refilling = true
	go func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.refill()
		for len(b.waiters) > 0 {
			b.refill()
		}
		b.refilling = false
		switch {
		case b.refusal != nil && b.shelf.count() == 0: // so that mistyped names take no memory
			b.forgotten = true
			b.stock.buffers.Delete(b.name)
		case b.idle == nil:
			b.idle = time.AfterFunc(idleTime, b.rest)
		default:
			b.idle.Reset(idleTime)
		}
	}()
}

// refill makes one fetch, during which it releases the lock.
func (b *buffer[T]) refill() {
	d, firstCount := b.plan()
	b.mu.Unlock()
	err := b.shelf.fetch(d)
	if problem.Is(err, problem.OutcomeUnknown) {
		err = b.stock.noRefill // whatever was granted is burned
	}
	b.mu.Lock()

	prefetch := b.shelf.shelve()
	b.answerCovered(err, firstCount)
	b.dropStale()
	b.serveWaiters()
	b.refilledAt, b.refusal, b.lowMark = time.Now(), err, 0
	if prefetch && err == nil {
		b.lowMark = b.shelf.count() / 2
	}
}

// plan sizes the next fetch, and returns how many values the first waiter asks for.
func (b *buffer[T]) plan() (d demand, firstCount int) {
	b.spare = b.stock.nextSpare(b.spare, time.Since(b.refilledAt))
	d = demand{all: -b.shelf.count(), spare: b.spare}
	for i, w := range b.waiters {
		w.covered = i == 0 || d.all < maxDraw
		if w.covered {
			d.all += w.count
		}
		if i == 0 {
			d.first, firstCount = d.all, w.count
		}
	}
	return d, firstCount
}

// answerCovered serves or refuses those who were waiting when a fetch began. What has gone stale since
// does not concern them. Serving them first keeps a stream of recalls, as from an import, from starving them.
func (b *buffer[T]) answerCovered(refusal error, firstCount int) {
	for len(b.waiters) > 0 && b.waiters[0].covered {
		count := b.waiters[0].count
		// A generator with too few values for the first waiter may have enough for a smaller request.
		mayFit := problem.Is(refusal, problem.Exhausted) && count < firstCount
		switch {
		case count <= b.shelf.count():
			b.answerFirst(nil)
		case refusal == nil || mayFit:
			return
		default:
			b.answerFirst(refusal)
		}
	}
}

func (b *buffer[T]) serveWaiters() {
	for len(b.waiters) > 0 && b.waiters[0].count <= b.shelf.count() {
		b.answerFirst(nil)
	}
}

// answerFirst releases the first waiter: with a refusal if there is one, and otherwise with its values.
func (b *buffer[T]) answerFirst(refusal error) {
	w := b.waiters[0]
	b.waiters[0], b.waiters = nil, b.waiters[1:]
	if refusal == nil {
		w.values = b.take(w.count, w.values)
	}
	w.err = refusal
	close(w.done)
}

func (b *buffer[T]) rest() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refilling {
		return
	}
	b.shelf.rest()
	b.lowMark, b.spare = min(b.lowMark, b.shelf.count()/2), min(b.spare, b.shelf.count())
}
