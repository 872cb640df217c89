package fsm

import "github.com/ticketd/ticketd/internal/codec"

// A Holder names one term of one leader's process. The nonce keeps it apart
// from the same term of a cluster that this one was restored from.
type Holder struct {
	Term, Nonce uint64
}

func (h *Holder) fields(c *codec.Codec) {
	c.Uint(&h.Term)
	c.Uint(&h.Nonce)
}

// reserve sets positions of a sequence aside for the leader to serve from memory.
//
// It also tells the log how far the leader has come in what it had before. The
// commands after it in the same entry go on from there, and so leave no gap. A
// command in any other entry, or a reserve by any other holder, burns the rest
// of the reservation instead.
type reserve struct {
	name   string
	holder Holder
	cursor uint64 // the holder has served nothing at or past this position
	ahead  uint64
}

func (*reserve) reply(*codec.Codec) {}

func (r *reserve) request(c *codec.Codec) {
	c.String(&r.name)
	r.holder.fields(c)
	c.Uint(&r.cursor)
	c.Uint(&r.ahead)
}

func (r *reserve) apply(t *txn) error {
	s, err := find[*sequence](t, Sequences, r.name)
	if err != nil || s.partitioned || s.ledger != nil {
		return err
	}
	if s.holder == r.holder {
		s.next = max(s.next, min(r.cursor, s.ceiling))
	} else {
		s.next, s.holder = s.ceiling, r.holder
	}
	s.openAt = t.index
	if !s.retired && !s.frozen {
		s.ceiling = max(s.ceiling, min(s.next+min(r.ahead, s.left(s.next)/spareShare), t.horizonOf(s)))
	}
	return nil
}
