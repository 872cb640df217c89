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

	// These are not sent, so only a list by fullness heeds them.
	Reach    string // the prefix of the caller's token
	Contains string // only names that contain it, in either case
	Urgent   bool   // rank by Outlook.Urgency, and not by the share alone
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
	page := pageOf[I]{limit: p.Limit, fields: fields}
	for i, g := range r.sorted[from:] {
		if !strings.HasPrefix(g.base().name, p.Prefix) {
			break
		}
		t.see(g)
		if !page.add(describe(g.base().name, g.(G))) {
			return page.infos, r.sorted[from+i-1].base().name, nil
		}
	}
	return page.infos, "", nil
}

// A pageOf collects descriptions, up to a limit and to maxPageBytes.
type pageOf[I any] struct {
	limit  int64
	fields func(*codec.Codec, *I)

	infos   []I
	size    int
	encoded []byte
}

// add reports whether the page had room.
func (p *pageOf[I]) add(info I) bool {
	p.encoded = codec.Append(p.encoded[:0], func(c *codec.Codec) { p.fields(c, &info) })
	p.size += len(p.encoded)
	if int64(len(p.infos)) == p.limit || len(p.infos) > 0 && p.size > maxPageBytes {
		return false
	}
	p.infos = append(p.infos, info)
	return true
}
