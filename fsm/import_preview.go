package fsm

import (
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
)

// An import takes many log entries, and cannot be undone. These previews let it find out
// first whether all of it fits. They read this node's copy, which must have caught up
// with the leader, and they reserve nothing.

// An AdvancePreview says what an AdvancePartitions would do.
type AdvancePreview struct {
	Info  SequenceInfo
	Ahead []PartitionInfo // those that stand further on
	// Drained lists the partitions that would burn more than half of the IDs that they have left.
	Drained []PartitionInfo

	New  int64 // how many partitions it would add
	Room int64 // how many the sequence may still add
}

// PreviewAdvance changes nothing.
func (s *State) PreviewAdvance(a *AdvancePartitions, limits Limits) (preview AdvancePreview, err error) {
	if err := a.check(); err != nil {
		return preview, err
	}
	err = readActive(s, Sequences, a.Name, func(t *txn, seq *sequence) error {
		if err := seq.checkPartitioned(); err != nil {
			return err
		}
		preview.Info = seq.info(t, a.Name, "")
		preview.Room = t.partitionQuota(limits).room(int64(seq.partitions.Len()))
		for _, last := range a.Past {
			if err := seq.checkKnowable(last.Partition); err != nil {
				return err
			}
			preview.add(t, seq, last)
		}
		return nil
	})
	return preview, err
}

func (p *AdvancePreview) add(t *txn, seq *sequence, last LastID) {
	target, position := seq.positionAfter(last.ID), seq.partitionPosition(last.Partition)
	if target < position {
		p.Ahead = append(p.Ahead, seq.partitionInfo(t, last.Partition))
	}
	if target <= position {
		return
	}
	if _, known := seq.partitions.Get(last.Partition); !known {
		p.New++
	}
	if burned := seq.left(position) - seq.left(target); burned > seq.left(target) {
		p.Drained = append(p.Drained, seq.partitionInfo(t, last.Partition))
	}
}

// LongestCodec returns the codec of the longest codes that the space can grow to.
func (i *CodeSpaceInfo) LongestCodec() (*codetext.Codec, error) {
	return i.Format.codecAt(max(i.Format.Length, i.MaxLength))
}

// A CodesPreview says what an ImportCodes would find.
type CodesPreview struct {
	Used []bool // for each code
	Room int64  // how many aliases and imported codes the space may still add
}

// PreviewCodes looks up a batch of up to MaxImportBatch codes.
func (s *State) PreviewCodes(name string, codes []string, limits Limits) (preview CodesPreview, err error) {
	err = readActive(s, CodeSpaces, name, func(t *txn, space *codeSpace) error {
		preview.Room = t.aliasQuota(limits).room(int64(space.claimed))
		for _, code := range codes {
			canonical, err := space.canonical(t.format, code)
			if err != nil {
				return err
			}
			preview.Used = append(preview.Used, space.isUsed(canonical))
		}
		return nil
	})
	return preview, err
}

// readActive calls read with the state locked. findActive will not do here, since it prepares the generator for a change.
func readActive[G generator](s *State, kind Kind, name string, read func(*txn, G) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.incomplete {
		return errIncomplete
	}
	g, ok := s.generators[kind].byName[name].(G)
	if !ok {
		return notFound(kind, name)
	}
	if g.base().retired {
		return problem.New(problem.Retired, "the %s %q is retired; a PUT of its definition resumes it", kinds[kind].noun, name)
	}
	return read(&txn{contents: &s.contents}, g)
}
