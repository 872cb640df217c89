package httpapi

import (
	"encoding/hex"
	"math"
	"net/http"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/auth"
)

func init() {
	for _, kind := range []fsm.Kind{fsm.Sequences, fsm.Snowflakes} {
		path, p := "/v1/"+string(kind)+"/{name}", publicIDs{kind}
		register(
			route{method: "POST", path: path + "/encrypt", params: []string{"ids"}, access: auth.Issue, handle: p.encrypt},
			route{method: "POST", path: path + "/decrypt", params: []string{"public_ids"}, access: auth.Issue, handle: p.decrypt},
			route{method: "GET", path: path + "/key", handle: p.key},
		)
	}
}

// publicIDs serves the public IDs of one kind of generator.
type publicIDs struct{ kind fsm.Kind }

// batch returns a list that must have 1 to maxCount items.
func (c *call) batch(name string) []param {
	c.require(name)
	items := c.list(name)
	if len(items) < 1 || len(items) > maxCount {
		c.invalid("%s must have 1 to %d values, not %d", name, maxCount, len(items))
		return nil
	}
	return items
}

func (p publicIDs) encrypt(c *call) error {
	var ids []int64
	for _, item := range c.batch("ids") {
		item.name = "each of ids"
		ids = append(ids, c.parseInteger(item, 0, math.MaxInt64))
	}
	if c.err != nil {
		return c.err
	}
	cipher, err := c.api.PublicIDs.Cipher(c.context(), p.kind, c.name)
	if err != nil {
		return err
	}
	return replyList(c, "public_ids", ids, func(body []byte, id int64) []byte {
		body, _ = cipher.Append(body, id) // none is negative
		return body
	})
}

func (p publicIDs) decrypt(c *call) error {
	items := c.batch("public_ids")
	if c.err != nil {
		return c.err
	}
	cipher, err := c.api.PublicIDs.Cipher(c.context(), p.kind, c.name)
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

func (p publicIDs) key(c *call) error {
	key, err := c.api.PublicIDs.Key(c.context(), p.kind, c.name)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, map[string]string{"key": hex.EncodeToString(key)})
}
