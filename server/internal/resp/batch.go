package resp

import (
	"cmp"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/service"
)

const (
	maxBatchIncrements = 1024
	maxBatchSequences  = 16
	// shortBatch is the most increments of one sequence that count as an ordinary request.
	shortBatch = 128
)

// A batch is the increments that stand side by side in a pipeline. Those of one
// sequence share one grant, and the grants of all sequences are asked for at
// once, so the batch costs one round to the leader.
type batch struct {
	caller     service.Caller
	draws      []draw
	increments []increment
}

// A draw is one counter's part in a batch.
type draw struct {
	key     string
	counter fsm.Counter
	issuer  service.Issuer
}

// block takes a block, as one request in the metrics.
func (s *Server) block(from draw, request service.BlockRequest) (fsm.Block, error) {
	start := time.Now()
	request.Partition = from.counter.Partition
	block, _, err := from.issuer.Block(s.ctx, request)
	s.incrs.ObserveCall(start, err)
	return block, err
}

// An increment is one INCR or INCRBY.
type increment struct {
	draw        int // an index into draws
	size        int64
	consecutive bool

	last int64
	err  error
}

// hasRoomFor takes an increment whose draw is -1 if its sequence is new to the batch.
func (b *batch) hasRoomFor(inc increment) bool {
	return len(b.increments) < maxBatchIncrements && (inc.draw >= 0 || len(b.draws) < maxBatchSequences)
}

// grant replies to every increment and empties the batch.
func (b *batch) grant(server *Server, out *replies) {
	if len(b.increments) == 0 {
		return
	}
	refusal := b.drawAll(server)
	for _, inc := range b.increments {
		if err := cmp.Or(refusal, inc.err); err != nil {
			out.refusal(err)
		} else {
			out.integer(inc.last)
		}
	}
	b.draws, b.increments = b.draws[:0], b.increments[:0]
}

// drawAll returns an error if the node has no room for the batch. A large batch
// waits for its turn, which slows its client down instead of everyone else.
func (b *batch) drawAll(server *Server) error {
	resource, start := access.Requests, time.Now()
	if len(b.draws) > 1 || len(b.increments) > shortBatch {
		resource = access.BulkWork
	}
	slot, err := b.caller.Admit(server.ctx, resource, b.draws[0].counter.Name)
	if err != nil {
		server.incrs.ObserveCall(start, err)
		return err
	}
	defer slot.Release()
	if len(b.draws) == 1 {
		b.draw(server, 0)
		return nil
	}
	var all sync.WaitGroup
	for i := range b.draws {
		all.Go(func() { b.draw(server, i) })
	}
	all.Wait()
	return nil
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
func (b *batch) draw(server *Server, draw int) {
	request, count := service.BlockRequest{}, 0
	for inc := range b.of(draw) {
		// A sum that saturates is above any max_block, and so is refused.
		request.Size += min(inc.size, math.MaxInt64-request.Size)
		request.Consecutive = request.Consecutive || inc.consecutive
		count++
	}
	block, err := server.block(b.draws[draw], request)
	if count > 1 && dependsOnRequest(err) {
		b.drawSingly(server, draw)
		return
	}
	var taken int64
	for inc := range b.of(draw) {
		taken += inc.size
		inc.last, inc.err = block.First+(taken-1)*block.Step, err
	}
}

func (b *batch) drawSingly(server *Server, draw int) {
	var err error
	for inc := range b.of(draw) {
		// Once the cluster fails one, the rest fail with it rather than each wait in turn.
		if err == nil || dependsOnRequest(err) {
			var block fsm.Block
			block, err = server.block(b.draws[draw], service.BlockRequest{Size: inc.size, Consecutive: inc.consecutive})
			inc.last = block.Last()
		}
		inc.err = err
	}
}

// dependsOnRequest reports whether a smaller or plainer grant might be spared this refusal.
func dependsOnRequest(err error) bool {
	return problem.Is(err, problem.Invalid) || problem.Is(err, problem.Exhausted) || problem.Is(err, problem.OverBudget)
}
