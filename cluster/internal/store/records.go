package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/disk"
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("wrong checksum")
)

// A record is one of the values that are written over and over.
type record int

const (
	identityRecord record = iota
	voteRecord
	endRecord
	records
)

// A ledger says which of Bolt's transactions last wrote each record, and each
// record carries a copy. The file's free pages are full of older versions with
// good checksums, and one wrong bit in a page number can bring one back, with
// the log or the vote as they were a moment before. The copies then disagree,
// and loadRecords refuses the file.
type ledger struct {
	commit  uint64 // the file's last transaction; not stored
	written [records]uint64
}

// stamp returns a record as it is to be stored by the next transaction.
func (l *ledger) stamp(r record, value []byte) []byte {
	l.commit++
	l.written[r] = l.commit
	return seal(codec.Append(nil, func(c *codec.Codec) { l.fields(c, &value) }))
}

// countUnstamped counts a transaction that can carry no copy of the ledger, such as
// a deletion. Call it before that transaction and before a write of a record. The
// record then bears the later number of the two, so no write seems to be missing.
func (l *ledger) countUnstamped() { l.commit++ }

func (l *ledger) fields(c *codec.Codec, value *[]byte) {
	for r := range l.written {
		c.Uint(&l.written[r])
	}
	c.View(value)
}

// openDB opens a database for writing, and goes on counting its transactions.
func (s *Store) openDB(path string) (err error) {
	var commit disk.Commit
	s.bolt, commit, err = s.disk().OpenDB(path, false)
	s.ledger.commit = commit.Number
	return err
}

func (s *Store) loadRecords(commit disk.Commit) error {
	if err := s.loadFormat(); err != nil {
		return err
	}
	var own [records]uint64
	for r, kind := range [records]struct {
		name  string
		get   func() ([]byte, error)
		parse func([]byte) error
	}{
		identityRecord: {"the node's identity", func() ([]byte, error) { return s.bolt.Get(identityKey) }, s.parseIdentity},
		voteRecord:     {"the node's vote", func() ([]byte, error) { return s.bolt.Get(voteKey) }, s.parseVote},
		endRecord:      {"the end of the log", s.getEnd, s.parseEnd},
	} {
		var found ledger
		value, err := unseal(kind.get())
		if err == nil {
			err = codec.Read(value, func(c *codec.Codec) { found.fields(c, &value) })
		}
		if err == nil {
			err = kind.parse(value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", kind.name, err)
		}
		own[r] = found.written[r]
		for other, written := range found.written {
			s.ledger.written[other] = max(s.ledger.written[other], written)
		}
	}
	if own != s.ledger.written || slices.Max(own[:]) < commit.Number && !commit.Empty {
		return errors.New("a recent write is missing from it")
	}
	return nil
}

// seal adds a checksum, since Bolt has none for the values that it holds.
func seal(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func unseal(sealed []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	end := len(sealed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != crc32.Checksum(sealed[:end], castagnoli) {
		return nil, errChecksum
	}
	return sealed[:end], nil
}
