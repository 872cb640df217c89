package fsm

import "github.com/ticketd/ticketd/internal/codec"

// A horizon bounds a counter, but nothing bounds an alias, a ledger's row or a revoked token.
// So the archive's records also carry the log's entries, which a restore replays on a backup.
// That is the journal. journal_wait.go decides which replies must wait for it.

// sinceJournal is the first format whose records carry entries.
const sinceJournal Format = 3

// HasJournal reports whether the archive of a cluster at this format has a journal.
func (f Format) HasJournal() bool { return f >= sinceJournal }

// Logged is a committed entry of the log.
type Logged struct {
	Index uint64
	Data  []byte
}

// A Journal is the part of the journal that one record holds.
type Journal struct {
	// Entries are all those with an index above After, up to and including Through.
	// Raft's own are left out, so their indexes may skip.
	After, Through uint64
	Entries        []Logged
	// Needed is the index that a restore must reach to have all that clients were told,
	// apart from what horizons bound. It is below Through while there is no backup to replay on.
	Needed uint64
	// Continues marks a record that has entries alone, under the mark of the one before it.
	Continues bool
}

func (j *Journal) fields(c *codec.Codec) {
	c.Uint(&j.After)
	c.Uint(&j.Through)
	c.Uint(&j.Needed)
	c.Bool(&j.Continues)
	codec.Slice(c, &j.Entries, func(c *codec.Codec, e *Logged) {
		c.Uint(&e.Index)
		c.View(&e.Data)
	})
}

// journalled reports whether g's draws wait for the journal, so that a restore from a whole
// archive knows exactly where g stands. Any other generator is restored to its horizon.
func journalled(g generator) bool {
	switch g := g.(type) {
	case *sequence:
		return g.ledger != nil || g.partitioned && g.headroom == 0
	case *codeSpace:
		return g.lengths.drawn().ranges() == 1 // its horizon would burn all of it
	}
	return false
}
