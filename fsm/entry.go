package fsm

import (
	"github.com/ticketd/ticketd/internal/codec"
)

// Limits bound the size of the state. The leader's travel with each entry, so
// nodes with different flags still agree.
type Limits struct {
	Generators int64
	Partitions int64
	Aliases    int64 // and imported codes
	Keys       int64 // idempotency keys
	LedgerRows int64
}

// DefaultLimits returns the limits of a node that was given none.
func DefaultLimits() Limits {
	return Limits{Generators: 100_000, Partitions: 20_000_000, Aliases: 50_000_000, Keys: 5_000_000, LedgerRows: 10_000_000}
}

// Header is what the leader knew when it proposed an entry.
type Header struct {
	NowMS     int64 // its time of day, in Unix milliseconds
	SkewMS    int64 // how far that is ahead of the voters' median
	SkewKnown bool  // whether a majority of the voters' clocks were measured
	Limits    Limits

	Journalled uint64 // a restore from the archive would have every entry up to this index
	leadership uint64 // tells the entries of one Leader from those of all others
}

// An entry is one record of the log: all the commands that waited for it.
type entry struct {
	format Format
	Header
	requests [][]byte
}

func (e *entry) fields(c *codec.Codec) {
	e.format.header(c, "log entry")
	c.Int(&e.NowMS)
	c.Int(&e.SkewMS)
	c.Bool(&e.SkewKnown)
	c.Int(&e.Limits.Generators)
	c.Int(&e.Limits.Partitions)
	c.Int(&e.Limits.Aliases)
	c.Int(&e.Limits.Keys)
	c.Since(byte(sinceLedgers), func() { c.Int(&e.Limits.LedgerRows) })
	c.Since(byte(sinceJournal), func() {
		c.Uint(&e.Journalled)
		c.Uint(&e.leadership)
	})
	codec.Slice(c, &e.requests, (*codec.Codec).View)
}

func readEntry(data []byte) (Header, []decoded, error) {
	var e entry
	if err := codec.Read(data, e.fields); err != nil {
		return Header{}, nil, err
	}
	cmds := make([]decoded, len(e.requests))
	for i, request := range e.requests {
		var err error
		cmds[i], err = decode(request)
		if err != nil {
			return Header{}, nil, err
		}
	}
	return e.Header, cmds, nil
}

// CheckEntry returns the error that Apply would.
func CheckEntry(data []byte) error {
	_, _, err := readEntry(data)
	return err
}
