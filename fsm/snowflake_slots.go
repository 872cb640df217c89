package fsm

import (
	"cmp"
	"crypto/subtle"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A slot is a worker's latest window. Its end is the worker's ceiling: the next
// window starts at or after it.
type slot struct {
	snowflake.Window
	lease    string // its holder's secret; empty after a restore
	ttlMS    int64
	released bool // the lease is kept, so that a repeated release succeeds
}

func windowFields(c *codec.Codec, w *snowflake.Window) {
	c.Int(&w.Worker)
	c.Int(&w.FromMS)
	c.Int(&w.UntilMS)
}

func (s *slot) fields(c *codec.Codec) {
	windowFields(c, &s.Window)
	c.String(&s.lease)
	c.Int(&s.ttlMS)
	c.Bool(&s.released)
}

func (s *slot) renewable() bool { return s.lease != "" && !s.released }

func (s *slot) held(nowMS int64) bool { return s.renewable() && s.UntilMS >= nowMS }

// freeAtMS returns when the worker can be leased again, if nobody renews.
func (s *slot) freeAtMS() int64 {
	if s.renewable() {
		return s.UntilMS + 1
	}
	return s.UntilMS - maxLeadMS
}

// readyAtMS returns when the worker can be leased with a window that starts at once.
func (s *slot) readyAtMS() int64 { return max(s.freeAtMS(), s.UntilMS) }

func (f *flake) freeWorkers(nowMS int64) int64 {
	if f.floorMS-maxLeadMS > nowMS {
		return 0
	}
	used := f.index.byFreeAt
	taken := len(used) - sort.Search(len(used), func(i int) bool { return used[i].atMS > nowMS })
	return f.workers.Count - int64(taken)
}

func (f *flake) slotPosition(worker int64) (int, bool) {
	return slices.BinarySearchFunc(f.slots, worker, func(s slot, worker int64) int { return cmp.Compare(s.Worker, worker) })
}

// workersInTurn is how many workers a snowflake uses before it takes one a second time.
// Each costs a slot for good, so a wider field is used further only for leases held at once.
const workersInTurn = 1024

// longestFree returns the worker whose turn it is, if its window could start now. A holder that
// gave too early a time at its release then does no harm until every other worker has had a turn.
func (f *flake) longestFree(unused, nowMS int64) (worker, ceilingMS int64, ok bool) {
	if unused < f.workers.end() && len(f.slots) < workersInTurn {
		return unused, 0, true
	}
	i, _ := f.slotPosition(f.index.byFreeAt[0].worker)
	s := &f.slots[i]
	return s.Worker, s.UntilMS, s.readyAtMS() <= nowMS
}

// vacancy picks the worker to lease and returns its ceiling. It prefers the one that has been free
// longest, then any that was used before, then a new one, then one whose window would start shortly.
func (f *flake) vacancy(t *txn) (worker, ceilingMS int64, err error) {
	name, nowMS := f.name, t.NowMS
	if waitMS := f.floorMS - maxLeadMS - nowMS; waitMS > 0 {
		return 0, 0, problem.New(problem.NoFreeWorker,
			"after %s, the snowflake %q waits for the old cluster's leases to end; try again in %v",
			t.causeOfFloor(), name, millis(waitMS))
	}
	unused := f.workers.First + int64(sort.Search(len(f.slots), func(i int) bool { return f.slots[i].Worker != f.workers.First+int64(i) }))
	if worker, ceilingMS, ok := f.longestFree(unused, nowMS); ok && t.format >= sinceWorkersInTurn {
		return worker, ceilingMS, nil
	}
	if s := f.firstReady(nowMS); s != nil {
		return s.Worker, s.UntilMS, nil
	}
	if unused < f.workers.end() && len(f.slots) < maxSlots {
		return unused, 0, nil
	}
	// None is ready, so a free worker has been released, and the first to be free has the lowest ceiling.
	first := f.index.byFreeAt[0]
	switch {
	case first.atMS <= nowMS:
		i, _ := f.slotPosition(first.worker)
		return first.worker, f.slots[i].UntilMS, nil
	case unused < f.workers.end():
		return 0, 0, problem.New(problem.LimitReached, "the snowflake %q has its limit of %d leases at once; release one, or let one expire", name, maxSlots)
	}
	return 0, 0, problem.New(problem.NoFreeWorker,
		"every worker of the snowflake %q (%v) is taken; release a lease or widen workers, or try again in %v, when the first window ends",
		name, f.workers, millis(first.atMS-nowMS))
}

// extend makes a window last for its ttl from now, in whole ticks and at least one.
func (f *flake) extend(s *slot, nowMS int64) {
	s.UntilMS = min(max(s.UntilMS, f.tickEnd(s.FromMS), f.tickEnd(nowMS+s.ttlMS-1)), f.expiresMS())
}

// slotOf returns a copy of the slot of a lease, unless its worker has gone to another.
func (f *flake) slotOf(lease string) (s slot, ok bool) {
	prefix, _, _ := strings.Cut(lease, "-")
	worker, err := strconv.ParseInt(prefix, 10, 64)
	i, found := f.slotPosition(worker)
	if err != nil || !found || subtle.ConstantTimeCompare([]byte(f.slots[i].lease), []byte(lease)) == 0 {
		return slot{}, false
	}
	return f.slots[i], true
}
