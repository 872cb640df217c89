package pgfeed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ticketd/ticketd/client"
)

// maxPasses bounds FeedOnce. A move may make other shards leave their blocks, or lose to another feeder's.
const maxPasses = 4

// A Round is what FeedOnce did and found.
type Round struct {
	Moves      []Move  `json:"moves"`
	NotAdopted []Entry `json:"not_adopted,omitempty"` // in any of the databases, which may be on purpose
}

// FeedOnce moves the sequences that need it, or with fresh all that were adopted. It returns an
// error if a database did not answer, or an adopted sequence is left that is not safe to write to.
func FeedOnce(ctx context.Context, ids *client.Client, databases []*Database, reserve time.Duration, fresh bool) (Round, error) {
	var log moveLog
	m := mover{ids: ids, reserve: reserve, blocked: giveUpInTime, moved: log.add}
	// Only a move of our own shows that a sequence has left the block that it was copied with.
	// Another feeder's may have just raised the cap.
	stale := func(s *sequence) bool { return fresh && !log.has(s) }

	shards, readErr := readAll(ctx, databases)
	jobs := m.jobs(shards, stale)
	var moveErr error
	for pass := 0; pass < maxPasses && len(jobs) > 0 && (moveErr == nil || errors.Is(moveErr, errChanged)); pass++ {
		moveErr = each(jobs, func(_ int, job func(context.Context) error) error { return job(ctx) })
		shards, readErr = readAll(ctx, databases)
		jobs = m.jobs(shards, stale)
	}
	if len(jobs) == 0 && readErr == nil {
		moveErr = nil // whatever failed, another feeder has done
	}

	errs := []error{readErr, moveErr, shards.checkNames(nil)}
	for _, v := range shards {
		if fresh && v != nil && v.replica() {
			errs = append(errs, fmt.Errorf("%s is a replica, and can get a block only once it is promoted", v.db))
		}
	}
	notAdopted, unsafe := shards.review()
	return Round{Moves: log.sorted(), NotAdopted: notAdopted}, errors.Join(append(errs, unsafe...)...)
}

// review returns the sequences that were left out of the adoption in every shard, and an error for each other that is not safe.
func (f fleet) review() (leftOut []Entry, unsafe []error) {
	adopted := f.adoptedNames()
	for _, s := range f.sequences() {
		switch e := f.entry(s); {
		case e.State == NotAdopted && !adopted[s.Quoted] && len(adopted) > 0:
			leftOut = append(leftOut, e)
		case e.NeedsAttention():
			unsafe = append(unsafe, s.errorf("%s", e.Reason))
		case e.State == Fed && !s.located:
			unsafe = append(unsafe, s.errorf("its position cannot be read: it is locked, or the role may not read it"))
		}
	}
	return leftOut, unsafe
}

// adoptedNames returns the names in SQL of the sequences that any shard has adopted.
func (f fleet) adoptedNames() map[string]bool {
	names := map[string]bool{}
	for _, s := range f.sequences() {
		if s.record != nil {
			names[s.Quoted] = true
		}
	}
	return names
}

// jobs returns the moves that the shards need. stale tells which sequences must leave even a block of their own.
func (m mover) jobs(shards fleet, stale func(*sequence) bool) []func(context.Context) error {
	var jobs []func(context.Context) error
	leaving := map[string][]*sequence{}
	for _, s := range shards.sequences() {
		switch state := shards.state(s); {
		case state.mustLeave() || state.hasOwnBlock() && stale(s):
			leaving[s.record.Name] = append(leaving[s.record.Name], s)
		case state.hasOwnBlock() && s.isBelow(moveAt):
			jobs = append(jobs, func(ctx context.Context) error { return m.topUp(ctx, shards, s) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(leaving)) {
		jobs = append(jobs, func(ctx context.Context) error { return m.renew(ctx, shards.renewal(leaving[name]...)) })
	}
	return jobs
}

// isBelow reports whether the sequence is known to have at most a share of its block left.
func (s *sequence) isBelow(share float64) bool { return s.located && s.shareLeft(s.position) <= share }

// renewal returns the renewal of sequences that take from the same one of ticketd's.
func (f fleet) renewal(leaving ...*sequence) renewal {
	name := leaving[0].record.Name
	r := renewal{name: name, leaving: leaving, floor: f.highestHeld(name), partial: slices.Contains(f, nil)}
	for _, s := range leaving {
		for _, other := range f.holders(name) {
			// Once s has left, nothing else would show that other's block has keys of s in it.
			if other.collidesWith(s) && s.record.overlaps(other.record) {
				r.vacate = max(r.vacate, other.record.First)
			}
		}
	}
	return r
}
