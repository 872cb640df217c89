package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

const (
	// A replay reads so many records ahead, or fewer if they would take more memory than this.
	maxReadAhead   = 64
	readAheadBytes = 32 << 20
	// recordReadLimit bounds the reading of one record.
	recordReadLimit = 2 * time.Minute
)

// Journalled reports whether the newest record is of a format that has a journal.
func (c *Contents) Journalled() bool {
	return len(c.Records) > 0 && c.Records[len(c.Records)-1].Format.HasJournal()
}

// Last returns the name of a generation's newest record, which may be one that has only entries. It is zero if there is none.
func (c *Contents) Last(generation uint64) RecordName {
	for _, name := range slices.Backward(c.names) {
		if name.Generation == generation {
			return name
		}
	}
	return RecordName{}
}

// JournalEnd returns the index of the last entry that a record of a generation has, or 0.
func (c *Contents) JournalEnd(generation uint64) (end uint64) {
	for _, name := range c.names {
		if name.Generation == generation {
			end = max(end, name.Through)
		}
	}
	return end
}

// SameRecords reports whether two readings of an archive have found the same records.
func (c *Contents) SameRecords(other *Contents) bool { return slices.Equal(c.names, other.names) }

// A Base is a state on which the journal is replayed. It must be of a format that has one.
type Base struct {
	Name       string // for messages
	Generation uint64
	Index      uint64 // of its last entry
}

// Replay calls apply for each entry that follows a base, in order.
//
// If gap is empty, the base and those entries hold all that any client was told, apart from what horizons
// bound. Otherwise it says what is missing; the entries up to there have been applied, and only the horizons can be trusted.
func (a Archive) Replay(ctx context.Context, c *Contents, base Base, apply func(fsm.Logged) error) (gap string, err error) {
	if base.Index == 0 {
		return "it has no whole backup on which to replay its journal", nil
	}
	reached, gap, err := a.replayPieces(ctx, c.pieces(base.Generation, base.Index), base.Index, apply)
	if err != nil {
		return "", err
	}
	// The last record of each generation says how much that one has told its clients.
	told := false
	for i, name := range c.names {
		if name.Generation < base.Generation || i+1 < len(c.names) && c.names[i+1].Generation == name.Generation {
			continue
		}
		last, _, err := a.readRecord(ctx, name)
		switch {
		case err != nil:
			return "", err
		case last == nil:
			return fmt.Sprintf("no copy of %s is whole", name), nil
		case !last.Format.HasJournal() || last.Disabled:
			return fmt.Sprintf("generation %d of its cluster went on without a journal", name.Generation), nil
		case name.Generation > base.Generation && last.Needed > 0:
			return fmt.Sprintf("generation %d has no whole backup on which to replay its journal", name.Generation), nil
		case last.Needed > reached && gap != "":
			return gap, nil
		case last.Needed > reached:
			return fmt.Sprintf("its journal goes from %s to entry %d, and lacks those from there to entry %d",
				base.Name, reached, last.Needed), nil
		}
		told = told || name.Generation == base.Generation
	}
	if !told {
		return fmt.Sprintf("it has no record that follows %s", base.Name), nil
	}
	return "", nil
}

// A piece is the part of a record that a replay uses: its entries up to through.
type piece struct {
	name    RecordName
	through uint64
}

// pieces returns the records that lead on from an index, up to the first entry that none has.
//
// Where records overlap, the later one counts. A write that timed out can land after the disks were
// rolled back, and its entries then differ from those that the cluster went on with.
func (c *Contents) pieces(generation, index uint64) (pieces []piece) {
	var mark fsm.ArchiveMark
	limit := uint64(math.MaxUint64)
	for _, name := range slices.Backward(c.names) {
		stray := name.Mark.Number == mark.Number && name.Mark != mark
		if through := min(name.Through, limit); name.Generation == generation && through > max(name.After, index) && !stray {
			pieces = append(pieces, piece{name, through})
			mark, limit = name.Mark, name.After
		}
	}
	slices.Reverse(pieces)
	for i, p := range pieces {
		if p.name.After > index {
			return pieces[:i]
		}
		index = p.through
	}
	return pieces
}

type fetched struct {
	record *fsm.Record
	size   int
	err    error
}

// replayPieces returns how far it has come. It stops at a record that is lost, and names that in gap.
func (a Archive) replayPieces(ctx context.Context, pieces []piece, index uint64, apply func(fsm.Logged) error) (uint64, string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var underWay []chan fetched
	ahead := 2
	for i, p := range pieces {
		for len(underWay) < min(ahead, len(pieces)-i) {
			name, done := pieces[i+len(underWay)].name, make(chan fetched, 1)
			underWay = append(underWay, done)
			go func() {
				record, size, err := a.readRecord(ctx, name)
				done <- fetched{record, size, err}
			}()
		}
		got := <-underWay[0]
		underWay = underWay[1:]
		if got.err != nil {
			return index, "", got.err
		}
		if got.record == nil {
			return index, fmt.Sprintf("no copy of %s is whole", p.name), nil
		}
		for _, entry := range got.record.Entries {
			if entry.Index <= index || entry.Index > p.through {
				continue
			}
			if err := apply(entry); err != nil {
				return index, "", fmt.Errorf("entry %d in %s: %w", entry.Index, p.name, err)
			}
		}
		index = p.through
		ahead = max(min(ahead+1, maxReadAhead, readAheadBytes/got.size), 2)
	}
	return index, "", nil
}

// readRecord reads the first copy that is whole. It returns nil if both are missing or damaged.
func (a Archive) readRecord(ctx context.Context, name RecordName) (record *fsm.Record, size int, err error) {
	ctx, cancel := context.WithTimeout(ctx, recordReadLimit)
	defer cancel()
	for _, suffix := range copies {
		payload, getErr := a.get(ctx, name.String()+suffix)
		if getErr == nil {
			record, err = parseRecord(name, payload)
			return record, len(payload), err
		}
		if !errors.Is(getErr, fs.ErrNotExist) && !errors.Is(getErr, errDamaged) {
			err = getErr
		}
	}
	return nil, 0, err
}

func parseRecord(name RecordName, payload []byte) (*fsm.Record, error) {
	record := new(fsm.Record)
	if err := record.UnmarshalBinary(payload); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if NameOf(record) != name {
		return nil, fmt.Errorf("%s holds another record, %s; was it renamed?", name, NameOf(record))
	}
	return record, nil
}

// ReadRecord reads one record that a listing has named.
func (a Archive) ReadRecord(ctx context.Context, name RecordName) (*fsm.Record, error) {
	record, _, err := a.readRecord(ctx, name)
	if err == nil && record == nil {
		err = fmt.Errorf("both copies of %s in %s are missing or damaged", name, a)
	}
	return record, err
}
