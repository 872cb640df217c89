package fsm

import (
	"errors"
	"fmt"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A Format is a version of all that nodes store and send to each other, and of
// what Apply does. A cluster's format is a part of its state. Every node keeps to
// it, whatever newer ones it knows, so that releases can run side by side.
type Format byte

// The formats that this release reads and writes.
const (
	FirstFormat  Format = 1
	NewestFormat Format = 3
)

// The format in which each field or behaviour first appears. Commands have theirs
// in the table in command.go.
//
// Any change to what Apply does belongs here, the fix of a bug too. Otherwise two
// releases would part ways on one entry, and a replay would change the past.
const (
	sinceRevisions      Format = 2 // a generator records the last change of its settings
	sinceRetryKeys      Format = 2 // the keys that nodes make up are kept apart from callers'
	sinceFairEviction   Format = 2 // at the cluster's limit, the generator with the most keys gives one up
	sinceRunningHash    Format = 2 // the state keeps a hash of what it has applied
	sinceCheckedRelease Format = 2 // a release with an impossible last stamp hands back nothing
	sinceRedisPrefixes  Format = 2 // Redis keys can name a sequence's partitions
	sinceReadableCodes  Format = 2 // code spaces have fixed characters and a check character, ignore case, and grow
	sinceBudgets        Format = 2 // a token may have a budget of IDs
	sinceExpiry         Format = 2 // a token may expire, and have the role backup
	sinceArchive        Format = 2 // horizons, and sequences that can be frozen
	sinceLedgers        Format = 2 // a sequence may have a format and a ledger

	sinceSharedQuotas   Format = 3 // the last tenth of a quota is kept for small users
	sinceSingleInvoices Format = 3 // a ledger's grant takes one ID, unless it asks for more
	sinceAddedWords     Format = 3 // a code space can be given more reserved words
	sinceEvenStamps     Format = 3 // a snowflake's sequence field does not start each tick at 0
	sinceWorkersInTurn  Format = 3 // the worker that has been free longest is leased first
)

// ErrNewer marks an entry, command or snapshot that only a later release can read.
var ErrNewer = errors.New("from a newer version of ticketd; upgrade this node")

// field codes a format's number, and fails on one that this release does not know.
func (f *Format) field(c *codec.Codec, of string) {
	c.Byte((*byte)(f))
	if *f > NewestFormat {
		c.Fail(fmt.Errorf("%s format %d is %w", of, *f, ErrNewer))
	}
	c.Require(*f >= FirstFormat)
}

// header is field for the format in which all that follows is coded.
func (f *Format) header(c *codec.Codec, of string) {
	f.field(c, of)
	c.SetFormat(byte(*f))
}

func upgradePending(format Format) error {
	return problem.New(problem.UpgradePending,
		"the cluster is at format %d, and this request needs a later one; upgrade every node, then run `ticketd upgrade finish`", format)
}

// Format returns the format of this node's copy of the state.
func (s *State) Format() Format {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.format
}

// Upgrade moves a state that no node serves yet to the newest format.
func (s *State) Upgrade() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.format = NewestFormat
}

// RaiseFormat moves the cluster to a later format, for good. A node that does not
// know that format halts on it, so first make sure that every member does.
type RaiseFormat struct {
	To Format
}

func (r *RaiseFormat) request(c *codec.Codec) { r.To.field(c, "the cluster's") }
func (*RaiseFormat) reply(*codec.Codec)       {}

func (r *RaiseFormat) apply(t *txn) error {
	if t.format < sinceJournal && r.To >= sinceJournal {
		t.archive.JournalSince = t.index
	}
	t.format = max(t.format, r.To)
	return nil
}
