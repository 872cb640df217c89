package fsm

import (
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// MaxPageLimit is the most generators that one page lists.
const MaxPageLimit = 1000

// Page selects generators of one kind, by name.
type Page struct {
	Prefix string // only names that start with it
	After  string // only names above it
	Limit  int64
}

func (p *Page) fields(c *codec.Codec) {
	c.String(&p.Prefix)
	c.String(&p.After)
	c.Int(&p.Limit)
}

// list describes the generators on a page. next is the After of the following
// page, or empty on the last.
func list[G generator, I any](t *txn, kind Kind, p Page, describe func(name string, g G) I) (infos []I, next string, err error) {
	if p.Limit < 1 || p.Limit > MaxPageLimit {
		return nil, "", problem.New(problem.Invalid, "limit must be from 1 to %d", MaxPageLimit)
	}
	r := t.generators[kind]
	from, _ := slices.BinarySearch(r.names, max(p.Prefix, p.After+"\x00"))
	for i, name := range r.names[from:] {
		if !strings.HasPrefix(name, p.Prefix) {
			break
		}
		if int64(i) == p.Limit {
			return infos, r.names[from+i-1], nil
		}
		infos = append(infos, describe(name, r.byName[name].(G)))
	}
	return infos, "", nil
}
