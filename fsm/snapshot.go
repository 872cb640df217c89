package fsm

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// Snapshot returns the whole state and the index that it stands at. Equal
// states give equal bytes. To do without the copy, write a [View].
func (s *State) Snapshot() (data []byte, index uint64) {
	var whole bytes.Buffer
	v := s.View()
	_, _ = v.WriteTo(&whole) // during Install it writes nothing, which is no snapshot
	return whole.Bytes(), v.Index()
}

// Restore replaces the state with a snapshot. On an error nothing has changed.
func (s *State) Restore(data []byte) error { return s.Load(bytes.NewReader(data)) }

// Load is Restore from a stream, which must end with the snapshot.
func (s *State) Load(snapshot io.Reader) error {
	restored := emptyContents()
	if err := codec.ReadFrom(snapshot, restored.fields); err != nil {
		return err
	}
	if err := restored.indexRedisPrefixes(); err != nil {
		return err
	}
	for g := range restored.all() {
		restored.keyHolders.add(g.base())
	}
	restored.countLedgerRows()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contents = restored
	return nil
}

// Install is Load for a node that halts if it fails. It first lets go of the large
// tables, so that the node never holds two states. Until it has succeeded, the
// state still tells what a node must stop serving, but gives no answer and no snapshot.
func (s *State) Install(snapshot io.Reader) error {
	s.mu.Lock()
	s.incomplete, s.retryKeys = true, keyTable{}
	for g := range s.all() {
		g = s.own(g)
		g.base().keys = keyTable{}
		g.dropTables()
	}
	s.mu.Unlock()
	return s.Load(snapshot)
}

var errIncomplete = problem.New(problem.Overloaded, "this node is loading the leader's snapshot; try again shortly, or at another node")

func (s *contents) fields(c *codec.Codec) {
	s.format.header(c, "snapshot")
	c.Uint(&s.index)
	c.Int(&s.nowMS)
	c.Int(&s.totals.generators)
	c.Int(&s.totals.partitions)
	c.Int(&s.totals.aliases)
	c.Int(&s.totals.keys)
	codec.Slice(c, &s.expelled, (*codec.Codec).String)
	s.tokens.fields(c)
	if s.format >= sinceRunningHash {
		s.hash.field(c)
	}
	if s.format >= sinceRetryKeys {
		s.retryKeys.fields(c)
	}
	if s.format >= sinceArchive {
		s.archive.fields(c)
	}

	// Each kind is tagged, so a release that adds one still reads older snapshots.
	present := slices.Sorted(maps.Keys(s.generators))
	codec.Slice(c, &present, func(c *codec.Codec, kind *Kind) {
		c.String((*string)(kind))
		if r := s.generators[*kind]; r != nil {
			c.Require(len(r.sorted) == 0)
			r.fields(c, *kind)
		} else {
			c.Fail(fmt.Errorf("the kind of generator %q is %w", *kind, ErrNewer))
		}
	})
}

func (r *registry) fields(c *codec.Codec, kind Kind) {
	previous := ""
	codec.Slice(c, &r.sorted, func(c *codec.Codec, g *generator) {
		if c.Reading() {
			*g = kinds[kind].create()
		}
		b := (*g).base()
		c.String(&b.name)
		c.Require(b.name > previous)
		previous = b.name
		if c.Reading() {
			b.kind, r.byName[b.name] = kind, *g
		}
		b.fields(c)
		(*g).state(c)
	})
}
