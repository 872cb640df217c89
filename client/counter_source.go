package client

import (
	"errors"
	"fmt"
	"time"
)

const (
	// defaultReserve outlasts an election.
	defaultReserve = 2 * time.Second
	minBlock       = 16
	// A refill that has failed is tried again once 1/retriesPerBlock more of the block is gone.
	retriesPerBlock = 16
	// maxGrowth keeps a short burst from being taken for a lasting rate: a block
	// is at most this many times the IDs drawn from the one before.
	maxGrowth = 16
	// A block is at most 1/spareShare of what the sequence has left, so that
	// restarts cannot eat a small sequence.
	spareShare = 1000
	// limitsLife is how long it takes to notice a raised max or max_block.
	limitsLife = time.Minute
)

// demand returns the size of block that suits a caller who drew so many IDs in
// so much time. The next is asked for when half is left, so that half is the reserve.
func demand(drawn int64, elapsed, reserve time.Duration) int64 {
	factor := min(maxGrowth, 2*float64(reserve)/float64(max(elapsed, 1)))
	return max(minBlock, int64(min(float64(drawn)*factor, 1<<62)))
}

// blockSource takes one sequence's blocks, each above the last.
type blockSource struct {
	client *Client
	name   string
	seen   bool  // the sequence is known to have existed
	last   Block // zero before the first

	maxBlock, max int64
	left          uint64
	limitsRead    time.Time
}

// take returns a block of want IDs, or fewer if the sequence cannot spare them.
// create, if set, defines the sequence in case it is missing.
func (s *blockSource) take(want int64, create *SequenceConfig) (Block, error) {
	for {
		if err := s.readLimits(create); err != nil {
			return Block{}, err
		}
		size := max(1, min(want, s.maxBlock, int64(s.left/spareShare)))
		block, err := s.client.Block(s.client.open, s.name, BlockRequest{Size: size})
		switch {
		case size > 1 && (errors.Is(err, ErrExhausted) || errors.Is(err, ErrInvalid) || errors.Is(err, ErrOverBudget)):
			// Others took what was left, max_block was lowered, or the token's budget has less.
			want, s.limitsRead = size/2, time.Time{}
		case err != nil:
			return Block{}, err
		case s.last.Size > 0 && block.First <= s.last.Last:
			return Block{}, fmt.Errorf("%w: a block from %d came after one up to %d; check that every address is of one cluster, "+
				"and that its data was not rolled back", ErrWentBack, block.First, s.last.Last)
		default:
			s.last, s.left = block, uint64(max(0, s.max-block.Last)/block.Step)
			return block, nil
		}
	}
}

func (s *blockSource) readLimits(create *SequenceConfig) error {
	if time.Since(s.limitsRead) < limitsLife {
		return nil
	}
	sequence, err := s.describe(create)
	if err != nil {
		return err
	}
	s.seen = true
	s.maxBlock, s.max, s.left, s.limitsRead = sequence.MaxBlock, sequence.Max, sequence.Remaining, time.Now()
	return nil
}

func (s *blockSource) describe(create *SequenceConfig) (Sequence, error) {
	// If it goes missing later, the cluster has lost its data, and a new one would repeat its IDs.
	if create != nil && !s.seen {
		return s.client.EnsureSequence(s.client.open, s.name, *create)
	}
	return s.client.Sequence(s.client.open, s.name)
}
