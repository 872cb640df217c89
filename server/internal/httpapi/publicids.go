package httpapi

import (
	"encoding/hex"
	"math"
	"net/http"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
)

// publicIDs serves the public IDs of one kind of generator.
type publicIDs fsm.Kind

// batch returns a list that must have 1 to service.MaxCount items.
func (c *call) batch(name string) []param {
	c.require(name)
	items := c.list(name, service.MaxCount)
	if len(items) == 0 {
		c.invalid("%s must have 1 to %d values, not 0", name, service.MaxCount)
	}
	c.awaitTurnFor(len(items))
	return items
}

func (p publicIDs) encrypt(c *call, issuer service.Issuer) error {
	var ids []int64
	for _, item := range c.batch("ids") {
		item.name = "each of ids"
		ids = append(ids, c.parseInteger(item, 0, math.MaxInt64))
	}
	if c.err != nil {
		return c.err
	}
	cipher, err := issuer.Cipher(c.context(), fsm.Kind(p))
	if err != nil {
		return err
	}
	return replyList(c, "public_ids", ids, func(body []byte, id int64) []byte {
		body, _ = cipher.Append(body, id) // none is negative
		return body
	})
}

func (p publicIDs) decrypt(c *call, issuer service.Issuer) error {
	items := c.batch("public_ids")
	if c.err != nil {
		return c.err
	}
	cipher, err := issuer.Cipher(c.context(), fsm.Kind(p))
	if err != nil {
		return err
	}
	ids := make([]int64, len(items))
	for i, item := range items {
		text, ok := item.text()
		if !ok {
			return problem.New(problem.Invalid, "public_ids must be a list of strings, and %.60q is not one", item.value)
		}
		if ids[i], err = cipher.Decrypt(strings.TrimSpace(text)); err != nil {
			return problem.New(problem.Invalid, "public_ids: %v", err)
		}
	}
	return replyList(c, "ids", ids, appendID)
}

func (p publicIDs) key(c *call, admin service.Admin) error {
	key, err := admin.Key(c.context(), fsm.Kind(p))
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, map[string]string{"key": hex.EncodeToString(key)})
}
