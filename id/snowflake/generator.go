package snowflake

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
)

// maxBehind is the largest step back of the clock that a generator rides out.
const maxBehind = 2 * time.Second

// ErrWindowOver means that the generator has no window, or has reached its end.
var ErrWindowOver = errors.New("the lease's window is over")

// A ClockError means that the clock is more than two seconds behind the
// earliest time that the generator may stamp. The generator works again once
// the clock has caught up.
type ClockError struct {
	Behind time.Duration
}

func (e *ClockError) Error() string {
	return fmt.Sprintf("the clock is %v behind the last ID or the start of the lease", e.Behind)
}

// A Window is the right to stamp a worker number on the Unix milliseconds from
// FromMS up to, but not including, UntilMS.
type Window struct {
	Worker  int64
	FromMS  int64
	UntilMS int64
}

// A Generator makes IDs inside a window. It never goes back in time and never
// uses a sequence number twice in one tick, so for given fields its IDs rise
// strictly. It is safe for concurrent use.
type Generator struct {
	layout *Layout
	now    func() time.Time

	mu          sync.Mutex
	worker      int64 // shifted into place
	from, until int64 // the window, in ticks
	tick        int64 // of the last ID
	used        int64 // sequence numbers spent in that tick
	carried     int64 // what the next tick goes on from; see Layout.FirstSequence
}

// NewGenerator returns a generator that reads the time from now, which is
// usually [time.Now]. It makes nothing until [Generator.Use] gives it a window.
func NewGenerator(layout *Layout, now func() time.Time) *Generator {
	// Tick 0 counts as spent, because it holds the ID 0 and IDs are positive.
	return &Generator{layout: layout, now: now, used: layout.sequence.size()}
}

// Use replaces the generator's window, with a longer one or with another
// worker's. Only the ticks that lie wholly inside it are used.
func (g *Generator) Use(w Window) error {
	l := g.layout
	if l.worker.bits == 0 {
		return fmt.Errorf("the layout %s has no worker field", l)
	}
	worker, err := l.worker.place(w.Worker)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if worker != g.worker {
		g.used = l.sequence.size() // a lower worker in the same tick would sort earlier
	}
	g.worker = worker
	g.from, g.until = l.tickAt(max(w.FromMS, 0)-1)+1, l.tickAt(w.UntilMS)
	if g.tick == 0 { // so that processes that make one ID each do not all make it with sequence 0
		g.carried = g.from % l.sequenceSpread()
	}
	return nil
}

// Stop takes the window away and returns the last Unix millisecond that was
// stamped, or the epoch if none was. The rest of the window is then safe to
// hand to another generator.
func (g *Generator) Stop() (lastMS int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.from, g.until = 0, 0
	return g.layout.startMS(g.tick)
}

// Next returns a new ID. fields has a value for each of
// [Layout.CallerFields] that is not fixed, and is nil if there are none.
//
// When a tick is full, Next waits for the next one or for the end of ctx. It
// fails with [ErrWindowOver], [ErrExpired] or a [*ClockError] rather than
// stamp a time that it has no right to. It does not allocate.
func (g *Generator) Next(ctx context.Context, fields map[string]int64) (int64, error) {
	var id [1]int64
	err := g.Fill(ctx, id[:], fields)
	return id[0], err
}

// Fill is [Generator.Next] for every element of ids, and much quicker than a
// loop. After an error, discard them all.
func (g *Generator) Fill(ctx context.Context, ids []int64, fields map[string]int64) error {
	packed, err := g.layout.pack(g.layout.callers, fields)
	if err != nil {
		return err
	}
	for len(ids) > 0 {
		n, wait, err := g.stamp(ids, packed)
		if err == nil && n == 0 {
			err = pause(ctx, wait)
		}
		if err != nil {
			return err
		}
		ids = ids[n:]
	}
	return nil
}

// stamp fills as much of ids as the current tick has room for. If that is
// nothing, it says how long the tick still lasts.
func (g *Generator) stamp(ids []int64, fields int64) (n int, wait time.Duration, err error) {
	l := g.layout
	g.mu.Lock()
	defer g.mu.Unlock()

	// Read under the lock, or a caller that was held up would see a step back.
	nowMS := g.now().UnixMilli()
	tick := max(l.tickAt(nowMS), g.from, g.tick)
	if tick >= l.ticks {
		return 0, 0, ErrExpired
	}
	if tick >= g.until {
		return 0, 0, ErrWindowOver
	}
	if startMS := l.startMS(tick); startMS-nowMS > maxBehind.Milliseconds() {
		return 0, 0, &ClockError{Behind: time.UnixMilli(startMS).Sub(time.UnixMilli(nowMS))}
	}

	if tick > g.tick {
		g.tick, g.used = tick, l.FirstSequence(g.carried, int64(len(ids)))
	}
	n = int(min(int64(len(ids)), l.sequence.size()-g.used))
	base := tick<<l.time.shift | g.worker | fields
	for i := range n {
		ids[i] = base | g.used<<l.sequence.shift
		g.used++
	}
	if n > 0 {
		g.carried = g.used
	}
	return n, time.Duration(l.startMS(tick+1)-nowMS) * time.Millisecond, nil
}

// FirstSequence returns the sequence number that a tick starts with. next is the number
// after the last one that an earlier tick used, and count is how many IDs are wanted now.
//
// If every tick started at 0, IDs that are made one at a time would share their low bits,
// and a table that is sharded by ID would get them all in one shard. So the count goes on
// from tick to tick, within the first quarter of the field. A tick starts at 0 whenever
// the rest might be too little, so a busy generator still has the whole field.
func (l *Layout) FirstSequence(next, count int64) int64 {
	size, spread := l.sequence.size(), l.sequenceSpread()
	first := next % spread
	if next > size-spread || first+count > size {
		return 0
	}
	return first
}

// sequenceSpread returns how many sequence numbers a tick may start with.
func (l *Layout) sequenceSpread() int64 {
	if l.sequence.shift > 0 { // the low bits are another field's
		return 1
	}
	return max(l.sequence.size()/4, 1)
}

// pause returns somewhat before d has passed. A timer can be a millisecond
// late, which would waste a whole tick, so the caller polls through the end.
func pause(ctx context.Context, d time.Duration) error {
	const polled = 2 * time.Millisecond
	if d <= polled {
		runtime.Gosched()
		return ctx.Err()
	}
	timer := time.NewTimer(d - polled)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
