package service

import (
	"context"

	"golang.org/x/text/unicode/norm"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// checkSpelling refuses a new partition whose numbers could print like another's. Unicode
// can write ü as one character or as two, and each spelling would count from the start.
//
// The state does not make this check, because Unicode's tables differ between builds,
// and every node must come to the same result.
func (s *Service) checkSpelling(ctx context.Context, cmd fsm.Command) error {
	state := s.config.Log.State()
	caughtUp := false
	for c := range fsm.PartitionsOf(cmd) {
		composed, decomposed := norm.NFC.String(c.Partition), norm.NFD.String(c.Partition)
		oneSpelling := c.Partition == composed && c.Partition == decomposed
		if oneSpelling || state.HasPartition(c.Name, c.Partition) {
			continue
		}
		if !caughtUp { // the sequence, its format or the other spelling may be new
			if err := s.config.Log.CatchUp(ctx); err != nil {
				return err
			}
			caughtUp = true
		}
		switch {
		case state.SequenceFormat(c.Name) == "" || state.HasPartition(c.Name, c.Partition):
		case state.HasPartition(c.Name, decomposed):
			return problem.New(problem.Invalid,
				"the sequence %q has the partition %+q, which prints like %+q; use the one that it has", c.Name, decomposed, c.Partition)
		case c.Partition != composed:
			return problem.New(problem.Invalid,
				"the sequence %q prints its partitions, so a new one must be in Unicode's composed form (NFC): write %+q as %+q",
				c.Name, c.Partition, composed)
		}
	}
	return nil
}
