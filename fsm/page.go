package fsm

import (
	"strings"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// MaxPageLimit is the most generators or partitions that one page lists.
const MaxPageLimit = 1000

// maxPageBytes ends a page of large definitions early, though never before its
// first. MaxPageLimit sequences always fit.
const maxPageBytes = 256 << 10

// Page selects generators of one kind, or partitions, by name.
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

func (p *Page) check() error {
	if p.Limit < 1 || p.Limit > MaxPageLimit {
		return problem.New(problem.Invalid, "limit must be from 1 to %d", MaxPageLimit)
	}
	return nil
}

// list describes the generators on a page, which fields will encode. next is the
// After of the following page, or empty on the last.
func list[G generator, I any](t *txn, kind Kind, p Page, fields func(*codec.Codec, *I), describe func(name string, g G) I) (infos []I, next string, err error) {
	if err := p.check(); err != nil {
		return nil, "", err
	}
	r := t.generators[kind]
	from, _ := r.search(max(p.Prefix, p.After+"\x00"))
	var encoded []byte
	size := 0
	for i, g := range r.sorted[from:] {
		if !strings.HasPrefix(g.base().name, p.Prefix) {
			break
		}
		infos = append(infos, describe(g.base().name, g.(G)))
		encoded = codec.Append(encoded[:0], func(c *codec.Codec) { fields(c, &infos[i]) })
		if size += len(encoded); int64(i) == p.Limit || i > 0 && size > maxPageBytes {
			return infos[:i], r.sorted[from+i-1].base().name, nil
		}
	}
	return infos, "", nil
}
