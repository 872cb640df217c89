package httpapi

import (
	"bytes"
	"cmp"

	"github.com/ticketd/ticketd/server/internal/access"
)

const (
	// largeBytes is the size from which a body or a reply needs a slot for its memory.
	largeBytes = 16 << 10
	hugeBytes  = 256 << 10
	// largeCount is the number of IDs from which a request waits for its turn.
	largeCount = 1000
)

// slots is what a call holds of the node's resources, until it ends.
type slots struct {
	request, body, turn access.Slot
	reply               access.Slot // a large reply takes it over
}

func (s *slots) release() {
	s.request.Release()
	s.body.Release()
	s.turn.Release()
	s.reply.Release()
}

func (c *call) takeSlot(slot *access.Slot, resource access.Resource) (err error) {
	*slot, err = c.caller.Admit(c.context(), resource, cmp.Or(c.segment("{name}"), c.route.pattern))
	return err
}

// admit counts the call among the requests under way. It comes after the body, so
// that a client which never finishes one keeps nobody out.
func (c *call) admit() error {
	if c.route.always {
		return nil
	}
	if err := c.takeSlot(&c.slots.request, access.Requests); err != nil || c.route.turn == access.Requests {
		return err
	}
	return c.awaitTurn(c.route.turn)
}

// parseInTurn is parseBody for a large body, which takes milliseconds of a core.
func (c *call) parseInTurn(body []byte) error {
	memory := access.LargeBodies
	switch {
	case len(body) > maxBodyBytes:
		memory = access.LargePlans
	case len(body) > hugeBytes:
		memory = access.HugeBodies
	}
	if err := c.takeSlot(&c.slots.body, memory); err != nil {
		return err
	}
	var turn access.Slot
	if err := c.takeSlot(&turn, access.Parsing); err != nil {
		return err
	}
	defer turn.Release()
	return c.parseBody(body)
}

// awaitTurn is for a call that may have a large reply. It makes sure of room for
// that now, since a refusal afterwards would burn what was issued.
func (c *call) awaitTurn(resource access.Resource) error {
	if err := c.takeSlot(&c.slots.turn, resource); err != nil {
		return err
	}
	return c.takeSlot(&c.slots.reply, access.UnsentReplies)
}

// awaitTurnFor is awaitTurn for a call that handles so many IDs, unless it has its
// turn already. It notes a refusal in c.err.
func (c *call) awaitTurnFor(count int64) {
	if count > largeCount && c.err == nil && c.slots.turn == (access.Slot{}) {
		c.err = c.awaitTurn(access.BulkWork)
	}
}

// An unsentReply holds its slot until fasthttp has written it, or failed to, and closes it.
type unsentReply struct {
	*bytes.Reader
	slot access.Slot
}

func (r *unsentReply) Close() error {
	r.slot.Release()
	r.slot = access.Slot{}
	return nil
}

func (c *call) writeLarge(body []byte) {
	c.http.SetBodyStream(&unsentReply{bytes.NewReader(body), c.slots.reply}, len(body))
	c.slots.reply = access.Slot{}
}
