package service

import (
	"context"
	"math"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// Transact reads and draws from several counters at one instant, and fills in the
// draws. It grants all or nothing. Before is only sure to be set if reads is.
func (c Caller) Transact(ctx context.Context, draws []fsm.Draw, reads bool) (err error) {
	var total int64
	for _, d := range draws {
		if d.Size == 0 && d.Partition == "" {
			_, err = c.Reader(d.Name)
		} else {
			_, err = c.Issuer(d.Name)
		}
		if err != nil {
			return err
		}
		total += min(d.Size, math.MaxInt64-total)
	}
	switch {
	case len(draws) == 1:
		return Issuer{c.of(draws[0].Name)}.drawOne(ctx, &draws[0], reads)
	case total == 0:
		return c.s.do(ctx, &fsm.ReadAll{Draws: draws})
	}

	if err := c.Reserve(total); err != nil {
		return err
	}
	key, _ := c.s.retryKey()
	err = c.s.do(ctx, &fsm.GrantAll{Draws: draws, RetryKey: key})
	if err == nil {
		c.s.Sequences.Issued.Add(uint64(total))
	}
	c.Settle(total, total, err)
	return err
}

// drawOne needs only commands that every format has, and that the leader may answer from memory.
func (i Issuer) drawOne(ctx context.Context, d *fsm.Draw, reads bool) (err error) {
	var info fsm.SequenceInfo
	d.Before = fsm.NoID
	if reads {
		info, err = i.sequenceInfo(ctx, d.Partition)
		if err != nil {
			return err
		}
		if info.Partitioned && d.Partition == "" {
			return problem.New(problem.Invalid, "the sequence %q is partitioned, so a key must be its redis_prefix and a partition", d.Name)
		}
	}
	if d.Size == 0 {
		if info.Used > 0 {
			d.Before = info.Start + int64(info.Used-1)*info.Step
		}
		return nil
	}
	// Others may have drawn since the read, so only the start is taken from it.
	d.Block, _, err = i.Block(ctx, BlockRequest{Size: d.Size, Partition: d.Partition, Consecutive: d.Consecutive})
	if d.Block.First > info.Start {
		d.Before = d.Block.First - d.Block.Step
	}
	return err
}
