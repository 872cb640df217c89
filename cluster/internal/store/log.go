package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codec"
)

// endIndex is the place of a record that says where the log ends, so that a log
// which has lost its tail cannot pass for a shorter one. Posing as the last
// entry, it is stored in the same transaction as the others, and the same page.
const endIndex = math.MaxUint64

func (s *Store) newEnd(last uint64) *raft.Log {
	return &raft.Log{Index: endIndex, Data: s.ledger.stamp(endRecord, binary.BigEndian.AppendUint64(nil, last))}
}

func (s *Store) putEnd(last uint64) error { return s.bolt.StoreLogs([]*raft.Log{s.newEnd(last)}) }

func (s *Store) getEnd() ([]byte, error) {
	var end raft.Log
	err := s.bolt.GetLog(endIndex, &end)
	return end.Data, err
}

func (s *Store) parseEnd(data []byte) error {
	if len(data) != 8 {
		return codec.ErrMalformed
	}
	s.last.Store(binary.BigEndian.Uint64(data))
	return nil
}

// checksum covers all of an entry that has a meaning. On disk it takes the
// place of the entry's extensions, which ticketd has no other use for.
func checksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	head = append(binary.BigEndian.AppendUint64(head, entry.Term), byte(entry.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data))
}

// FirstIndex is a part of raft.LogStore.
func (s *Store) FirstIndex() (first uint64, err error) {
	err = guard(func() (err error) {
		first, err = s.bolt.FirstIndex()
		return err
	})
	if first > s.last.Load() {
		first = 0
	}
	return first, err
}

// LastIndex is a part of raft.LogStore.
func (s *Store) LastIndex() (uint64, error) { return s.last.Load(), nil }

// GetLog is a part of raft.LogStore.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	err := s.readLog(index, entry)
	if errors.Is(err, raft.ErrLogNotFound) {
		return raft.ErrLogNotFound // Raft compares with ==
	} else if err != nil {
		s.config.Halt(unreadable(s.boltPath(), err))
	}
	return err
}

func (s *Store) readLog(index uint64, entry *raft.Log) error {
	err := raft.ErrLogNotFound
	if index <= s.last.Load() {
		err = guard(func() error { return s.bolt.GetLog(index, entry) })
	}
	if err == nil && (entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry))) {
		err = errChecksum
	}
	if err != nil {
		return fmt.Errorf("log entry %d: %w", index, err)
	}
	entry.Extensions = nil
	return nil
}

// checkLog reads the log backwards. It may break off only within the snapshot.
func (s *Store) checkLog() error {
	last, laterTerm := s.last.Load(), uint64(math.MaxUint64)
	for index := last; index > 0; index-- {
		var entry raft.Log
		err := s.readLog(index, &entry)
		covered := index <= s.identity.Snapshot.Index
		switch {
		case errors.Is(err, raft.ErrLogNotFound) && covered && index < last:
			return nil
		case err != nil:
			return err
		case entry.Term > laterTerm && !covered:
			return fmt.Errorf("log entry %d is of a later term than the next", index)
		case entry.Type == raft.LogCommand && !covered:
			if err := fsm.CheckEntry(entry.Data); err != nil {
				return fmt.Errorf("log entry %d: %w", index, BlameVersion(err))
			}
		}
		laterTerm = entry.Term
	}
	return nil
}

// StoreLog is a part of raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs is a part of raft.LogStore.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	sealed := withChecksums(entries)
	s.write(func() error { return s.putLogs(sealed) })
	return nil
}

// withChecksums returns copies of the entries to store, with room for the record of the log's end.
func withChecksums(entries []*raft.Log) []*raft.Log {
	sealed := make([]*raft.Log, len(entries), len(entries)+1)
	for i, entry := range entries {
		sealed[i] = new(*entry)
		sealed[i].Extensions = checksum(entry)
	}
	return sealed
}

func (s *Store) putLogs(sealed []*raft.Log) error {
	last := s.last.Load()
	for _, entry := range sealed {
		last = max(last, entry.Index)
	}
	err := s.bolt.StoreLogs(append(sealed, s.newEnd(last)))
	if err == nil {
		s.last.Store(last)
	}
	return err
}

// New entries wait while old ones are deleted, and the log behind a large state's
// snapshot is long. So its head is deleted in steps, with a pause after each.
const (
	deleteStep  = 1024 // entries
	deletePause = 5 * time.Millisecond
)

// DeleteRange is a part of raft.LogStore. Raft deletes only a head or a tail.
func (s *Store) DeleteRange(from, to uint64) error {
	for to < s.last.Load() {
		first, err := s.FirstIndex()
		if err != nil || first < max(from, 1) || first+deleteStep > to {
			break
		}
		s.deleteAtOnce(first, first+deleteStep-1)
		time.Sleep(deletePause)
	}
	s.deleteAtOnce(from, to)
	return nil
}

// pageIn reads entries that are about to be deleted. Bolt reads their pages to delete them, and those of old
// entries may have left the page cache. It would fetch them from the disk one by one, while new entries wait.
func (s *Store) pageIn(from, to uint64) {
	first, err := s.FirstIndex()
	if err != nil || first == 0 {
		return
	}
	for index := max(from, first); index <= min(to, first+deleteStep); index++ {
		_ = s.readLog(index, new(raft.Log)) // nothing needs the entry any more
	}
}

func (s *Store) deleteAtOnce(from, to uint64) {
	if to < s.last.Load() {
		s.pageIn(from, to)
	}
	s.write(func() error {
		last := s.last.Load()
		if from > last {
			return nil
		}
		if to >= last {
			last = max(from, 1) - 1
			if errors.Is(s.readLog(last, new(raft.Log)), raft.ErrLogNotFound) {
				from, last = 0, 0 // whatever lies before a gap is within the snapshot
			}
		}
		return s.cut(last, from, to)
	})
}

// cut makes last the end of the log, then deletes entries. If a crash comes in
// between, those past the end count as deleted already.
func (s *Store) cut(last, from, to uint64) error {
	s.ledger.countUnstamped()
	if err := s.putEnd(last); err != nil {
		return err
	}
	s.last.Store(last)
	return s.bolt.DeleteRange(from, min(to, endIndex-1))
}

// Commands calls visit with each command in the log that the snapshot lacks, in order.
func (s *Store) Commands(visit func(*raft.Log) error) error {
	for index := s.Identity().Snapshot.Index + 1; index <= s.last.Load(); index++ {
		var entry raft.Log
		err := s.readLog(index, &entry)
		if err == nil && entry.Type == raft.LogCommand {
			err = visit(&entry)
		}
		if err != nil {
			return unreadable(s.boltPath(), err)
		}
	}
	return nil
}
