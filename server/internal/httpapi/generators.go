package httpapi

import (
	"net/http"

	"github.com/ticketd/ticketd/fsm"
)

// What the routes of every kind of generator share.

const defaultPageLimit = 100

var pageParams = []string{"limit", "page"}

func (c *call) page() fsm.Page {
	page := fsm.Page{Prefix: c.caller.Prefix, Limit: c.integer("limit", defaultPageLimit, 1, fsm.MaxPageLimit)}
	if p, ok := c.param("page"); ok && p.scalar() != "" { // loops often start with an empty one
		if page.After = c.text("page"); fsm.CheckName(page.After) != nil {
			c.invalid("page must be the next_page of an earlier reply")
		}
	}
	return page
}

// replyPage sends {"<kind>": [...], "next_page": ...}, each item as view shows it.
func replyPage[I, V any](c *call, kind fsm.Kind, infos []I, next string, view func(I) V) error {
	views := make([]V, len(infos))
	for i, info := range infos {
		views[i] = view(info)
	}
	page := map[string]any{string(kind): views}
	if next != "" {
		page["next_page"] = next
	}
	return reply(c, http.StatusOK, page)
}

// putStatus is the status of a PUT that has succeeded.
func putStatus(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

// retire returns the handler of a kind's DELETE.
func retire(kind fsm.Kind) func(*call) error {
	return func(c *call) error {
		if err := c.changeEverywhere(&fsm.Retire{Kind: kind, Name: c.name}); err != nil {
			return err
		}
		return c.noContent()
	}
}
