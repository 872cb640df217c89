package fsm

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// groupSize is how many neighbouring workers share one entry in slotIndex.groups.
const groupSize = 256

// A slotIndex answers what would otherwise take a look at every slot of a
// snowflake. It follows from the slots and is not saved.
type slotIndex struct {
	byFreeAt []timed            // each worker and when it is free, soonest first
	groups   []timed            // each group's first worker and when one of the group is ready, by worker
	byNonce  map[string][]int64 // the workers of renewable leases, by nonceEnd
}

type timed struct {
	worker, atMS int64
}

func byWorker(a, b timed) int { return cmp.Compare(a.worker, b.worker) }
func byTime(a, b timed) int   { return cmp.Or(cmp.Compare(a.atMS, b.atMS), byWorker(a, b)) }

// nonceEnd is the same for a lease's secret and for the nonce that it ends with.
func nonceEnd(text string) string { return text[strings.LastIndexByte(text, '-')+1:] }

// reindex builds the index anew.
func (f *flake) reindex() {
	f.index = slotIndex{}
	for i := range f.slots {
		s := &f.slots[i]
		f.index.byFreeAt = append(f.index.byFreeAt, timed{s.Worker, s.freeAtMS()})
		f.index.addNonce(s)
		if i == 0 || s.Worker/groupSize != f.slots[i-1].Worker/groupSize {
			f.indexGroupOf(s.Worker)
		}
	}
	slices.SortFunc(f.index.byFreeAt, byTime)
}

// putSlot adds a slot, or replaces that of its worker.
func (f *flake) putSlot(s slot) {
	x := &f.index
	if i, found := f.slotPosition(s.Worker); found {
		old := &f.slots[i]
		at, _ := slices.BinarySearchFunc(x.byFreeAt, timed{old.Worker, old.freeAtMS()}, byTime)
		x.byFreeAt = slices.Delete(x.byFreeAt, at, at+1)
		x.removeNonce(old)
		*old = s
	} else {
		f.slots = slices.Insert(f.slots, i, s)
	}
	free := timed{s.Worker, s.freeAtMS()}
	at, _ := slices.BinarySearchFunc(x.byFreeAt, free, byTime)
	x.byFreeAt = slices.Insert(x.byFreeAt, at, free)
	x.addNonce(&s)
	f.indexGroupOf(s.Worker)
}

func (x *slotIndex) addNonce(s *slot) {
	if !s.renewable() {
		return
	}
	if x.byNonce == nil {
		x.byNonce = map[string][]int64{}
	}
	end := nonceEnd(s.lease)
	at, _ := slices.BinarySearch(x.byNonce[end], s.Worker)
	x.byNonce[end] = slices.Insert(x.byNonce[end], at, s.Worker)
}

func (x *slotIndex) removeNonce(s *slot) {
	end := nonceEnd(s.lease)
	if x.byNonce[end] == nil {
		return
	}
	x.byNonce[end] = slices.DeleteFunc(x.byNonce[end], func(worker int64) bool { return worker == s.Worker })
	if len(x.byNonce[end]) == 0 {
		delete(x.byNonce, end)
	}
}

// slotsOfGroup returns the slots of the group that starts with a worker.
func (f *flake) slotsOfGroup(first int64) []slot {
	from, _ := f.slotPosition(first)
	to, _ := f.slotPosition(first + groupSize)
	return f.slots[from:to]
}

func (f *flake) indexGroupOf(worker int64) {
	group := timed{worker - worker%groupSize, math.MaxInt64}
	for _, s := range f.slotsOfGroup(group.worker) {
		group.atMS = min(group.atMS, s.readyAtMS())
	}
	if at, found := slices.BinarySearchFunc(f.index.groups, group, byWorker); found {
		f.index.groups[at] = group
	} else {
		f.index.groups = slices.Insert(f.index.groups, at, group)
	}
}

// firstReady returns the slot of the lowest worker whose next window could start now, or nil.
func (f *flake) firstReady(nowMS int64) *slot {
	at := slices.IndexFunc(f.index.groups, func(group timed) bool { return group.atMS <= nowMS })
	if at < 0 {
		return nil
	}
	slots := f.slotsOfGroup(f.index.groups[at].worker)
	return &slots[slices.IndexFunc(slots, func(s slot) bool { return s.readyAtMS() <= nowMS })]
}

// heldWith returns the slot of the lowest worker that is held by a lease with this nonce, or nil.
func (f *flake) heldWith(nonce string, nowMS int64) *slot {
	for _, worker := range f.index.byNonce[nonceEnd(nonce)] {
		i, _ := f.slotPosition(worker)
		if s := &f.slots[i]; s.held(nowMS) && strings.HasSuffix(s.lease, "-"+nonce) {
			return s
		}
	}
	return nil
}
