package httpapi

import (
	"cmp"
	"net/http"

	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/auth"
)

// These routes use no generator, and so need no quorum.
func init() {
	register(
		route{method: "POST", path: "/v1/ids/{format}", params: []string{"count"}, access: auth.Issue, key: keyRefused, handle: formatIDs},
		route{method: "GET", path: "/v1/decode/{value}", params: []string{"layout", "epoch", "tick"}, access: auth.Read, handle: decodeValue},
	)
}

func formatIDs(c *call) error {
	maker, err := formats.Lookup(c.segment("{format}"))
	if err != nil {
		return problem.New(problem.NotFound, "%v", err)
	}
	count := c.count()
	if c.err != nil {
		return c.err
	}
	ids, err := maker.Many(int(count))
	if err != nil {
		return err
	}
	return replyList(c, "ids", ids, appendText)
}

func decodeValue(c *call) error {
	decoded, err := formats.Decode(c.segment("{value}"), c.text("layout"), c.epoch(), c.text("tick"))
	if err = cmp.Or(c.err, err); err != nil {
		return problem.New(problem.Invalid, "%v", err)
	}
	return reply(c, http.StatusOK, decoded)
}
