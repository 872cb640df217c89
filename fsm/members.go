package fsm

import (
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
)

// Ping succeeds if a leader with a majority answers.
type Ping struct {
	Index uint64 // the reply: how far the leader has applied the log
}

func (*Ping) request(*codec.Codec)   {}
func (p *Ping) reply(c *codec.Codec) { c.Uint(&p.Index) }

func (p *Ping) apply(t *txn) error {
	p.Index = t.index
	return nil
}

// Expel records that a node is removed, so that no later leader lets it back in.
type Expel struct {
	ID string
}

func (e *Expel) request(c *codec.Codec) { c.String(&e.ID) }
func (*Expel) reply(*codec.Codec)       {}

func (e *Expel) apply(t *txn) error {
	if !slices.Contains(t.expelled, e.ID) {
		t.expelled = append(t.expelled, e.ID)
	}
	return nil
}

// Expelled reports whether the node with this ID has been removed.
func (s *State) Expelled(id string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Contains(s.expelled, id)
}
