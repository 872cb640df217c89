package fsm

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
)

// Snapshot returns the whole state and the index that it stands at. Equal
// states give equal bytes.
func (s *State) Snapshot() (data []byte, index uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return codec.Append(nil, s.fields), s.index
}

// Restore replaces the state with a snapshot. On an error nothing has changed.
func (s *State) Restore(data []byte) error {
	restored := emptyContents()
	if err := codec.Read(data, restored.fields); err != nil {
		return err
	}
	restored.each(func(kind Kind, name string, g generator) { restored.keyHolders.add(kind, name, g.base()) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contents = restored
	return nil
}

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
	if s.format >= sinceRetryKeys {
		s.retryKeys.fields(c)
	}

	// Each kind is tagged, so a release that adds one still reads older snapshots.
	present := slices.Sorted(maps.Keys(s.generators))
	codec.Slice(c, &present, func(c *codec.Codec, kind *Kind) {
		c.String((*string)(kind))
		if r := s.generators[*kind]; r != nil {
			r.fields(c, kinds[*kind].create)
		} else {
			c.Fail(fmt.Errorf("the kind of generator %q is %w", *kind, ErrNewer))
		}
	})
}

func (r *registry) fields(c *codec.Codec, create func() generator) {
	previous := ""
	codec.Slice(c, &r.names, func(c *codec.Codec, name *string) {
		c.String(name)
		c.Require(*name > previous)
		previous = *name
		if c.Reading() {
			r.byName[*name] = create()
		}
		g := r.byName[*name]
		g.base().fields(c)
		g.state(c)
	})
}
