package resp

import (
	"context"
	"iter"
	"math"
	"sync"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	maxBatchIncrements = 1024
	maxBatchSequences  = 16
)

// A batch is the increments that stand side by side in a pipeline. Those of one
// sequence share one grant, and the grants of all sequences are asked for at
// once, so the batch costs one round to the leader.
type batch struct {
	draws      []fsm.Grant // one for each sequence
	increments []increment
}

// An increment is one INCR or INCRBY.
type increment struct {
	draw        int // an index into draws
	size        int64
	consecutive bool

	last int64
	err  error
}

func (b *batch) full() bool {
	return len(b.increments) == maxBatchIncrements || len(b.draws) == maxBatchSequences
}

// find returns the index of a sequence's draw, or -1.
func (b *batch) find(sequence []byte) int {
	for i := range b.draws {
		if b.draws[i].Name == string(sequence) {
			return i
		}
	}
	return -1
}

func (b *batch) open(sequence string) int {
	b.draws = append(b.draws, fsm.Grant{Name: sequence})
	return len(b.draws) - 1
}

// grant replies to every increment and empties the batch.
func (b *batch) grant(ctx context.Context, node Node, out *replies) {
	if len(b.draws) == 1 {
		b.draw(ctx, node, 0)
	} else if len(b.draws) > 1 {
		var all sync.WaitGroup
		for i := range b.draws {
			all.Go(func() { b.draw(ctx, node, i) })
		}
		all.Wait()
	}
	for _, inc := range b.increments {
		if inc.err != nil {
			out.refusal(inc.err)
		} else {
			out.integer(inc.last)
		}
	}
	b.draws, b.increments = b.draws[:0], b.increments[:0]
}

// of yields the increments that belong to a draw, in order.
func (b *batch) of(draw int) iter.Seq[*increment] {
	return func(yield func(*increment) bool) {
		for i := range b.increments {
			if inc := &b.increments[i]; inc.draw == draw && !yield(inc) {
				return
			}
		}
	}
}

// draw gives the increments of one sequence the answers that they would get one by one.
func (b *batch) draw(ctx context.Context, node Node, draw int) {
	grant, count := &b.draws[draw], 0
	for inc := range b.of(draw) {
		// A sum that saturates is above any max_block, and so is refused.
		grant.Size += min(inc.size, math.MaxInt64-grant.Size)
		grant.Consecutive = grant.Consecutive || inc.consecutive
		count++
	}
	err := node.Do(ctx, grant)
	if count > 1 && dependsOnRequest(err) {
		b.drawSingly(ctx, node, draw)
		return
	}
	var taken int64
	for inc := range b.of(draw) {
		taken += inc.size
		inc.last, inc.err = grant.Block.First+(taken-1)*grant.Block.Step, err
	}
}

func (b *batch) drawSingly(ctx context.Context, node Node, draw int) {
	var err error
	for inc := range b.of(draw) {
		// Once the cluster fails one, the rest fail with it rather than each wait in turn.
		if err == nil || dependsOnRequest(err) {
			grant := &fsm.Grant{Name: b.draws[draw].Name, Size: inc.size, Consecutive: inc.consecutive}
			err = node.Do(ctx, grant)
			inc.last = grant.Block.Last()
		}
		inc.err = err
	}
}

// dependsOnRequest reports whether a smaller or plainer grant might be spared this refusal.
func dependsOnRequest(err error) bool {
	return problem.Is(err, problem.Invalid) || problem.Is(err, problem.Exhausted)
}
