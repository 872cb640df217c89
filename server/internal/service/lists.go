package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// Paging selects a part of a list.
type Paging struct {
	Limit int64  `json:"limit" max:"1000"` // The most items on the page. The default is 100.
	Page  Cursor `json:"page"`             // The `next_page` of an earlier reply.
}

func (p Paging) limit() int64 { return cmp.Or(p.Limit, 100) }

var errPage = problem.New(problem.Invalid, "page must be the next_page of an earlier reply to the same query")

// More is the end of a page.
type More struct {
	NextPage string `json:"next_page,omitempty"` // The `page` of the next request. Absent on the last page.
	Total    *int   `json:"total,omitempty"`     // How many generators are on all pages. Only with `sort=fullest` or `urgent`.

	Outlooks []Outlook `json:"outlooks,omitempty"` // One for each generator on the page. Only with `sort=urgent`.
}

// A Selection selects generators of one kind.
type Selection struct {
	Prefix   string `json:"prefix"`             // Only the names that start with this.
	Contains string `json:"contains" max:"128"` // Only the names that contain this, in either case. Not with `sort=name`.
	// `fullest` orders by the share that is used, and `urgent` by the time left too. Both put the retired last.
	Sort string `json:"sort" enum:"name,fullest,urgent"`
	Paging
}

func (s Selection) ranked() bool { return s.Sort == "fullest" || s.Sort == "urgent" }

func (s Selection) check() error {
	switch {
	case s.Prefix != "" && fsm.CheckName(s.Prefix) != nil:
		return problem.New(problem.Invalid,
			"prefix must be the start of a name, which has up to 128 letters, digits and . _ : - and no wildcards, not %.140q", s.Prefix)
	case s.ranked():
		return nil
	case s.Contains != "":
		return problem.New(problem.Invalid, "contains looks at every name, so it needs sort=fullest or sort=urgent")
	case s.Sort != "" && s.Sort != "name":
		return problem.New(problem.Invalid, "sort must be name, fullest or urgent, not %.40q", s.Sort)
	case s.Page != "" && fsm.CheckName(string(s.Page)) != nil:
		return errPage
	}
	return nil
}

// A catalogue is the way to list one kind of generator.
type catalogue[I any] struct {
	kind    fsm.Kind
	byName  func(fsm.Page) (infos []I, next string, err error)        // asks the leader
	fullest func(*fsm.State, fsm.Page, int64) (fsm.Listing[I], error) // reads this node's state
	nameOf  func(I) string
}

// browse lists what is both selected and within the token's reach.
func (c catalogue[I]) browse(ctx context.Context, b Browser, selection Selection) (infos []I, more More, err error) {
	if err := selection.check(); err != nil {
		return nil, more, err
	}
	page := fsm.Page{Prefix: selection.Prefix, Reach: b.Prefix(), After: string(selection.Page), Limit: selection.limit()}
	page.Contains, page.Urgent = selection.Contains, selection.Sort == "urgent"
	if strings.HasPrefix(page.Reach, page.Prefix) {
		page.Prefix = page.Reach
	}
	if !selection.ranked() {
		infos, more.NextPage, err = c.inOrder(page)
		return infos, more, err
	}
	state, err := b.s.currentState(ctx)
	if err != nil {
		return nil, more, err
	}
	listing, err := c.fullest(state, page, b.s.config.Now().UnixMilli())
	if err != nil {
		return nil, more, err
	}
	more = More{listing.Next, &listing.Total, viewAll(listing.Outlooks, b.viewOutlook)}
	return listing.Infos, more, b.s.awaitJournal(ctx, c.kind, viewAll(listing.Infos, c.nameOf)...)
}

// inOrder lists by name. The names that tenant1 reaches lie apart, with tenant10 among them,
// so it asks for tenant1 itself and then for each of its branches.
func (c catalogue[I]) inOrder(page fsm.Page) (all []I, next string, err error) {
	if !fsm.EndsAPart(page.Reach) && page.Prefix == page.Reach {
		first, _, err := c.byName(fsm.Page{Prefix: page.Reach, After: page.After, Limit: 1})
		if err != nil {
			return nil, "", err
		}
		if len(first) == 1 && c.nameOf(first[0]) == page.Reach {
			all = first
		}
	}
	for _, branch := range fsm.Branches(page.Reach) {
		prefix := max(branch, page.Prefix)
		if !strings.HasPrefix(prefix, branch) || !strings.HasPrefix(prefix, page.Prefix) {
			continue // no name starts with both
		}
		room := page.Limit - int64(len(all))
		part, next, err := c.byName(fsm.Page{Prefix: prefix, After: page.After, Limit: max(room, 1)})
		if room == 0 && len(part) > 0 {
			return all, c.nameOf(all[len(all)-1]), err
		}
		all = append(all, part...)
		if next != "" || err != nil {
			return all, next, err
		}
	}
	return all, "", nil
}
