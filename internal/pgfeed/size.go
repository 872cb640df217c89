package pgfeed

import (
	"math"
	"time"

	"github.com/ticketd/ticketd/client"
)

// DefaultReserve is how long a block should last.
const DefaultReserve = 24 * time.Hour

const (
	// moveAt is the share of its block that a sequence has left when it is moved, and so the most that is burned.
	moveAt = 0.2

	// Even an idle sequence gets a block for idleRate values a second, since a bulk load gives no warning.
	// That block is at most 1/idleShare of what is left, and no block is more than 1/busyShare.
	idleRate  = 100
	idleShare = 1000
	busyShare = 100

	// A block is at most maxGrowth times what was used of the last. A day at the rate of one bulk load would
	// carry all shards' keys past what an integer holds, and a foreign key or an ORM's field may be one.
	maxGrowth = 8

	// leastDraws is how often a sequence can fill a session's cache from a block, if the shares allow it.
	leastDraws = 1000
	// tightestBlock is in increments: one free at each end, one for the remainder, and some to count in.
	tightestBlock = 8
	// leastToShare is how many values a sequence must have before it is worth sharing out.
	leastToShare = 100_000

	// maxBlock is the max_block of a new sequence in ticketd: a day of 100,000 keys a second.
	maxBlock = 10_000_000_000
)

// plus adds b, which is not negative, and stops at the highest int64.
func plus(a, b int64) int64 { return min(a, math.MaxInt64-b) + b }

// nextOf returns the first ID that ticketd has not granted.
func nextOf(source client.Sequence) int64 {
	if source.Next == nil {
		return plus(source.Max, 1)
	}
	return *source.Next
}

// idleSize returns the size of a block for a sequence with no demand, when left IDs remain.
func (s *sequence) idleSize(reserve time.Duration, left int64) int64 {
	values := max(idleRate*reserve.Seconds(), leastDraws*float64(s.Cache))
	return int64(min(values*float64(s.Increment), float64(left/idleShare)))
}

// blockSize returns how many IDs to ask ticketd for, or 0 if too few are left.
func (s *sequence) blockSize(reserve time.Duration, source client.Sequence) int64 {
	left := min(s.limit(), source.Max) - nextOf(source) + 1
	if left/tightestBlock < s.Increment {
		return 0
	}
	used := max(float64(s.position)-float64(s.record.From), 0)
	demand := int64(min(s.rate()*reserve.Seconds(), maxGrowth*used, float64(left/busyShare)))
	size := max(demand, s.idleSize(reserve, left))
	return max(min(size, source.MaxBlock), tightestBlock*s.Increment)
}

// rate returns how far the sequence has moved in a second, on average since it was last fed.
func (s *sequence) rate() float64 {
	if !s.located || !s.record.hasBlock() || s.position <= s.record.From {
		return 0
	}
	return float64(s.position-s.record.From) * 1000 / float64(max(s.view.NowMS-s.record.SinceMS, 1))
}

// shareLeft returns how much is left at a position, of what the sequence had when it was last fed.
func (s *sequence) shareLeft(position int64) float64 {
	if plus(position, s.Increment) > s.Max {
		return 0
	}
	return min((float64(s.Max)-float64(position))/max(float64(s.Max)-float64(s.record.From), 1), 1)
}

// secondsLeft returns how long the block lasts at its rate, which is for ever if it has none.
func (s *sequence) secondsLeft() float64 {
	if s.rate() == 0 {
		return math.Inf(1)
	}
	return float64(s.Max-s.position) / s.rate()
}

// bounds returns the MINVALUE and MAXVALUE for a block. Hibernate's pooled optimisers and EF Core
// use a whole increment below or above each value, so one stays free at each end. That also keeps
// MAXVALUE below its type's highest value, where a change of type would lift it.
func (s *sequence) bounds(first, last int64) (lowest, highest int64) {
	return plus(first, max(s.Increment, 0)), last - s.Increment
}
