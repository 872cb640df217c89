package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/httpserver"
)

// audit logs a request of a route that has an action, and any whose token was refused.
func (c *call) audit(outcome error) {
	if c.route.action == "" && (outcome == nil || !access.IsDenial(outcome) || c.bearer() == "") {
		return
	}
	if errors.Is(c.conn.Body().Err(), httpserver.ErrBodyNotSent) { // the request comes again
		return
	}
	act := access.Act{
		Action: cmp.Or(c.route.action, c.route.pattern),
		Target: fmt.Sprintf("%.200s", cmp.Or(c.segment("{name}"), c.segment("{node}"))),
		Remote: c.conn.RemoteAddr().String(),
	}
	// Until it has worked, a token's name may be a secret that was given in its place.
	if outcome == nil {
		act.Target = cmp.Or(act.Target, c.segment("{token}"))
	}
	var given []string
	for _, p := range c.params {
		if slices.Contains(c.route.accepted, p.name) {
			given = append(given, fmt.Sprintf("%s=%.100s", p.name, strings.Trim(p.value, `"`)))
		}
	}
	act.Detail = fmt.Sprintf("%.1000s", strings.Join(given, " "))
	c.caller.Audit(act, outcome)
}
