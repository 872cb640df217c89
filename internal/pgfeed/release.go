package pgfeed

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ticketd/ticketd/client"
)

// Release lets one database count alone again. It returns the range that each sequence now counts
// in, and is safe to repeat. only names the sequences; if it is empty, all are released.
func Release(ctx context.Context, ids *client.Client, db *Database, only []string) ([]Move, error) {
	shards, err := readPrimaries(ctx, ids, db)
	if err != nil {
		return nil, err
	}
	chosen, err := choose(shards.sequences(), only)
	if err != nil {
		return nil, err
	}
	chosen = slices.DeleteFunc(slices.Clone(chosen), func(s *sequence) bool { return s.record == nil })
	if err := each(chosen, func(_ int, s *sequence) error { return s.checkRelease(ctx, ids) }); err != nil {
		return nil, err
	}

	freezeAt, err := claimFreezes(ctx, ids, chosen)
	if err != nil {
		return nil, err
	}
	// The mark comes before the freeze. A repeat can then tell its own freeze from that for another database.
	err = each(chosen, func(i int, s *sequence) (err error) {
		chosen[i], err = s.mark(ctx, freezeAt[s.record.Name])
		return err
	})
	if err != nil {
		return nil, err
	}
	var log moveLog
	err = each(chosen, func(_ int, s *sequence) error { return s.release(ctx, ids, &log) })
	return log.sorted(), err
}

// claimFreezes returns where each of ticketd's sequences must stand once it is frozen for this database.
// Each release takes one ID, so of two that run at once, only the one that took the last can count alone.
func claimFreezes(ctx context.Context, ids *client.Client, chosen []*sequence) (map[string]int64, error) {
	freezeAt := map[string]int64{}
	for _, s := range chosen {
		name := s.record.Name
		if freezeAt[name] != 0 {
			continue
		}
		block, err := ids.Block(ctx, name, client.BlockRequest{Size: 1})
		switch {
		case err == nil:
			freezeAt[name] = plus(block.Last, 1)
		case errors.Is(err, client.ErrFrozen) && s.record.FreezeAt != 0: // an earlier run may have frozen it
			freezeAt[name] = s.record.FreezeAt
		default:
			return nil, s.errorf("%w", err)
		}
	}
	return freezeAt, nil
}

// mark sets the record's FreezeAt, and returns the sequence as it then is.
func (s *sequence) mark(ctx context.Context, freezeAt int64) (*sequence, error) {
	marked := *s.record
	marked.FreezeAt = freezeAt
	c := inPlace(s.Max, &marked)
	c.pressing = true
	return s.after(c), s.alter(ctx, c, giveUpInTime)
}

func (s *sequence) checkRelease(ctx context.Context, ids *client.Client) error {
	if err := s.checkAlterable(); err != nil {
		return err
	}
	if s.record.Owner != s.owner() {
		return s.errorf("it is a copy, and its release would freeze the sequence that feeds the original. " +
			"First adopt it with a --prefix of its own, or feed it if it has replaced the original")
	}
	info, err := ids.Sequence(ctx, s.record.Name)
	if err != nil {
		return s.errorf("%w", err)
	}
	if s.record.FreezeAt != 0 && info.Frozen {
		return nil
	}
	if err := checkSource(info); err != nil {
		return s.errorf("%w", err)
	}
	if _, err := s.releasePoint(ctx, info); err != nil {
		return err
	}
	// This changes nothing, but shows that the token may freeze. To find that out later would leave a sequence marked, and unfed.
	if _, err := ids.Advance(ctx, info.Name, nextOf(info)-1); err != nil {
		return s.errorf("%w", err)
	}
	return nil
}

// releasePoint returns a MINVALUE above all that ticketd has granted, and above the sequence's rows.
func (s *sequence) releasePoint(ctx context.Context, info client.Sequence) (int64, error) {
	if s.record.hasBlock() && nextOf(info) <= s.record.Last {
		return 0, s.errorf("%w", errWentBack(info, s.record.Last))
	}
	found, err := s.scan(ctx)
	if err != nil {
		return 0, err
	}
	used := max(nextOf(info)-1, s.record.Last, found.top(s))
	if (s.limit()-used)/tightestBlock < s.Increment {
		return 0, s.errorf("%w: no keys are left above %d; widen its columns and the sequence first", client.ErrExhausted, used)
	}
	return used + 1 + s.Increment, nil
}

// release freezes ticketd's sequence, so that no other shard gets a block in what this one will count through.
func (s *sequence) release(ctx context.Context, ids *client.Client, log *moveLog) error {
	info, err := ids.FreezeSequence(ctx, s.record.Name)
	if err != nil {
		return s.errorf("%w", err)
	}
	if nextOf(info) != s.record.FreezeAt { // another release, or a feeder, took IDs after this one did
		_, err := s.mark(ctx, 0)
		return errors.Join(s.errorf("%w", errFrozen(info.Name)), err)
	}
	lowest, err := s.releasePoint(ctx, info)
	if err != nil {
		return err
	}
	c := change{restartFrom: &lowest, max: cmp.Or(s.ownMax(), largest(s.Type, 0)), reachedAtMost: lowest - 1, pressing: true}
	if err := s.alter(ctx, c, giveUpInTime); err != nil {
		return err
	}
	log.add(s, lowest, c.max)
	return nil
}
