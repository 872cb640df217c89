package fsm

import (
	"github.com/ticketd/ticketd/fsm/internal/table"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// MaxAdvances is the most partitions that one AdvancePartitions moves.
const MaxAdvances = 10_000

// PartitionInfo says where one partition stands.
type PartitionInfo struct {
	Partition string
	Next      int64 // -1 if no ID is left
}

func (s *sequence) partitionInfo(t *txn, partition string) PartitionInfo {
	if position := s.position(t, s.name, partition); s.left(position) > 0 {
		return PartitionInfo{partition, s.idAt(position)}
	}
	return PartitionInfo{partition, -1}
}

func (s *sequence) checkPartitioned() error {
	if !s.partitioned {
		return problem.New(problem.Invalid, "the sequence %q is not partitioned, so it has no partitions; advance it with past alone", s.name)
	}
	return nil
}

// A LastID is the highest ID that a partition has used.
type LastID struct {
	Partition string
	ID        int64
}

// AdvancePartitions is Advance for many partitions. It moves all of them or none.
type AdvancePartitions struct {
	Name string
	Past []LastID // in rising order of their partitions, so that none is repeated

	Info  SequenceInfo
	Ahead []PartitionInfo // those that stood further on, and stay there
}

func (a *AdvancePartitions) request(c *codec.Codec) {
	c.String(&a.Name)
	codec.Slice(c, &a.Past, func(c *codec.Codec, last *LastID) {
		c.String(&last.Partition)
		c.Int(&last.ID)
	})
}

func (a *AdvancePartitions) reply(c *codec.Codec) {
	sequenceInfoFields(c, &a.Info)
	codec.Slice(c, &a.Ahead, func(c *codec.Codec, i *PartitionInfo) {
		c.String(&i.Partition)
		c.Int(&i.Next)
	})
}

func (a *AdvancePartitions) check() error {
	if len(a.Past) < 1 || len(a.Past) > MaxAdvances {
		return problem.New(problem.Invalid, "partitions must have 1 to %d members, not %d", MaxAdvances, len(a.Past))
	}
	for i, last := range a.Past {
		if size := len(last.Partition); size < 1 || size > maxPartitionLength {
			return problem.New(problem.Invalid, "a partition has 1 to %d bytes, and %.60q has %d", maxPartitionLength, last.Partition, size)
		}
		if i > 0 && last.Partition <= a.Past[i-1].Partition {
			return problem.New(problem.Invalid, "the partition %.60q is repeated or out of order", last.Partition)
		}
	}
	return nil
}

// checkRoom refuses what moveTo would refuse for any of the partitions.
func (a *AdvancePartitions) checkRoom(t *txn, s *sequence) error {
	var added int64
	var highest uint64
	for _, last := range a.Past {
		if err := s.checkKnowable(last.Partition); err != nil {
			return err
		}
		if target := s.positionAfter(last.ID); target > s.position(t, a.Name, last.Partition) {
			highest = max(highest, target)
			if _, known := s.partitions.Get(last.Partition); !known {
				added++
			}
		}
	}
	if err := t.checkNewPartitions(s, added, added); err != nil {
		return err
	}
	if highest == 0 {
		return nil
	}
	return t.checkHorizon(s, highest)
}

func (a *AdvancePartitions) apply(t *txn) error {
	if err := a.check(); err != nil {
		return err
	}
	s, err := findActive[*sequence](t, Sequences, a.Name)
	if err != nil {
		return err
	}
	if err := s.checkPartitioned(); err != nil {
		return err
	}
	if err := a.checkRoom(t, s); err != nil {
		return err
	}
	endLeap := t.beginLeap(s)
	for _, last := range a.Past {
		switch target, position := s.positionAfter(last.ID), s.position(t, a.Name, last.Partition); {
		case target > position:
			s.setPartition(t, last.Partition, target)
			s.accountForAdvance(t, last.Partition, position, target)
		case target < position:
			a.Ahead = append(a.Ahead, s.partitionInfo(t, last.Partition))
		}
	}
	endLeap()
	a.Info = s.info(t, a.Name, "")
	return nil
}

// Partitions describes a page of a sequence's partitions, in the order of their
// names' bytes. next is the After of the following page, or empty on the last.
//
// A page merges all the chunks of the table. That is why this is no query: it reads this
// node's copy, which must first have caught up with the leader, and holds the lock only
// to find the names and to look up those on the page.
func (s *State) Partitions(name string, p Page) (infos []PartitionInfo, next string, err error) {
	var keys table.Keys
	err = p.check()
	if err == nil {
		err = s.readPartitioned(name, func(_ *txn, seq *sequence) { keys = seq.partitions.Keys() })
	}
	if err != nil {
		return nil, "", err
	}
	var names []string
	lookUp := func(t *txn, seq *sequence) {
		for _, partition := range names {
			if _, live := seq.partitions.Get(partition); live {
				infos = append(infos, seq.partitionInfo(t, partition))
			}
		}
		names = names[:0]
	}
	for partition := range keys.Page(p.Prefix, p.After+"\x00") {
		names = append(names, partition)
		if len(names) <= int(p.Limit) {
			continue
		}
		if err := s.readPartitioned(name, lookUp); err != nil {
			return nil, "", err
		}
		if len(infos) > int(p.Limit) { // otherwise some have been forgotten
			break
		}
	}
	if err := s.readPartitioned(name, lookUp); err != nil {
		return nil, "", err
	}
	if len(infos) > int(p.Limit) {
		return infos[:p.Limit], infos[p.Limit-1].Partition, nil
	}
	return infos, "", nil
}

// readPartitioned calls read with the state locked.
func (s *State) readPartitioned(name string, read func(*txn, *sequence)) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.incomplete {
		return errIncomplete
	}
	seq, ok := s.generators[Sequences].byName[name].(*sequence)
	if !ok {
		return notFound(Sequences, name)
	}
	err := seq.checkPartitioned()
	if err == nil {
		read(&txn{contents: &s.contents}, seq)
	}
	return err
}
