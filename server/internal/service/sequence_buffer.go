package service

import (
	"sync"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

// An idBuffer is what a node holds of one sequence.
type idBuffer struct {
	mu        sync.Mutex
	blocks    []fsm.Block // rising
	held      int64
	forgotten bool // it has left the table, and must not be filled

	refill   *refill // the one under way
	refillAt int64   // with fewer IDs than this, the next starts ahead of need
	refilled time.Time
	spare    int64
}

type refill struct {
	done chan struct{}
	err  error
}

func (b *idBuffer) add(grant *fsm.Grant) {
	b.blocks = append(b.blocks, grant.Block)
	b.held += grant.Block.Size
	b.refilled = time.Now()
	// Near its end a sequence gives fewer spares than were asked for. Then
	// nothing is fetched ahead, or the last IDs would be stranded in memory.
	if b.spare = grant.Block.Size - grant.Size; b.spare == grant.Spare {
		b.refillAt = b.spare / 2
	}
}

func (b *idBuffer) take(count int64, ids []int64) []int64 {
	for range count {
		ids = append(ids, b.blocks[0].First)
		b.consume(1)
	}
	return ids
}

// dropBelow burns the IDs below floor, or all, and returns how many those were.
func (b *idBuffer) dropBelow(floor int64, all bool) int64 {
	before := b.held
	for len(b.blocks) > 0 && (all || b.blocks[0].First < floor) {
		if first := b.blocks[0]; all || first.Last() < floor {
			b.consume(first.Size)
		} else {
			b.consume((floor-first.First-1)/first.Step + 1)
		}
	}
	return before - b.held
}

// consume removes count IDs from the first block, which has that many.
func (b *idBuffer) consume(count int64) {
	b.held -= count
	if first := &b.blocks[0]; count < first.Size {
		first.First, first.Size = first.First+count*first.Step, first.Size-count
	} else {
		b.blocks = b.blocks[1:]
	}
}
