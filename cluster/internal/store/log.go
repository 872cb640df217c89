package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// checksum covers all of an entry that has a meaning. On disk it takes the
// place of the entry's extensions, which ticketd has no other use for.
func checksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	head = append(binary.BigEndian.AppendUint64(head, entry.Term), byte(entry.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data))
}

// FirstIndex is a part of raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) { return s.bolt.FirstIndex() }

// LastIndex is a part of raft.LogStore.
func (s *Store) LastIndex() (uint64, error) { return s.bolt.LastIndex() }

// GetLog is a part of raft.LogStore.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	err := s.readLog(index, entry)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		s.config.Halt(s.damagedEntry(index, err))
	}
	return err
}

func (s *Store) readLog(index uint64, entry *raft.Log) error {
	if err := s.bolt.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return errChecksum
	}
	entry.Extensions = nil
	return nil
}

func (s *Store) damagedEntry(index uint64, cause error) error {
	return damaged(s.boltPath(), fmt.Errorf("log entry %d: %w", index, cause))
}

// StoreLog is a part of raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs is a part of raft.LogStore.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		clone := *entry
		clone.Extensions = checksum(entry)
		sealed[i] = &clone
	}
	s.write(func() error { return s.bolt.StoreLogs(sealed) })
	return nil
}

// DeleteRange is a part of raft.LogStore.
func (s *Store) DeleteRange(first, last uint64) error {
	s.write(func() error { return s.bolt.DeleteRange(first, last) })
	return nil
}

// Entries calls visit with each entry of the log after an index, in order, and
// fails if one is missing or damaged.
func (s *Store) Entries(after uint64, visit func(*raft.Log) error) error {
	last, err := s.LastIndex()
	if err != nil {
		return damaged(s.boltPath(), err)
	}
	for index := after + 1; index <= last; index++ {
		var entry raft.Log
		if err := s.readLog(index, &entry); err != nil {
			return s.damagedEntry(index, err)
		}
		if err := visit(&entry); err != nil {
			return err
		}
	}
	return nil
}
