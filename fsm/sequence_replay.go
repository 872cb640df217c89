package fsm

import (
	"errors"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// ReplayGrant repeats the reply that a grant's idempotency key got, and never
// grants anything. If the key is not known, the grant is not Replayed.
type ReplayGrant struct {
	Grant *Grant
}

func (r *ReplayGrant) request(c *codec.Codec) { r.grant().request(c) }
func (r *ReplayGrant) reply(c *codec.Codec)   { r.grant().reply(c) }

func (r *ReplayGrant) grant() *Grant {
	if r.Grant == nil {
		r.Grant = new(Grant)
	}
	return r.Grant
}

func (r *ReplayGrant) apply(t *txn) error {
	g := r.grant()
	s, err := g.sequence(t)
	if err != nil {
		return err
	}
	if s.ledger != nil {
		g.Replayed, err = g.replayFromLedger(t, s)
	} else { // once keeps nothing of a request that is refused
		g.Replayed, err = t.once(&s.common, g.keyed(t.format, s), g.Block.fields, func() error { return errNewKey })
	}
	g.Block.Format, g.Block.HiddenParts = s.format, s.hiddenParts
	if errors.Is(err, errNewKey) {
		return nil
	}
	return err
}

var errNewKey = problem.New(problem.NotFound, "the key is new")
