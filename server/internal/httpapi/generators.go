package httpapi

import (
	"context"
	"math"
	"net/http"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

// What the routes of every kind of generator share.

// list returns the handler of a kind's list, which sends {"<kind>": [...], "next_page": ...}.
func list[I, V any](kind fsm.Kind, fetch func(service.Browser, context.Context, service.Selection) (fsm.Listing[I], error), view func(I) V) handler[service.Browser] {
	return func(c *call, browser service.Browser) error {
		selection := c.selection()
		if c.err != nil {
			return c.err
		}
		listing, err := fetch(browser, c.context(), selection)
		if err != nil {
			return err
		}
		fields := map[string]any{string(kind): viewAll(listing.Infos, view)}
		if listing.Next != "" {
			fields["next_page"] = listing.Next
		}
		if selection.Fullest {
			fields["total"] = listing.Total
		}
		return reply(c, http.StatusOK, fields)
	}
}

// selection reads the parameters of a list of generators.
func (c *call) selection() service.Selection {
	s := service.Selection{Prefix: c.text("prefix"), Page: service.Page{Limit: c.positive("limit", fsm.MaxPageLimit)}}
	if s.Prefix != "" && fsm.CheckName(s.Prefix) != nil {
		c.invalid("prefix must be the start of a name, which has up to 128 letters, digits and . _ : - and no wildcards, not %.140q", s.Prefix)
	}
	order := c.text("sort")
	if s.Fullest = order == "fullest"; !s.Fullest && order != "" && order != "name" {
		c.invalid("sort must be name or fullest, not %.40q", order)
	}
	if p, ok := c.param("page"); ok && p.scalar() != "" { // loops often start with an empty one
		if s.After = c.text("page"); !s.Fullest && fsm.CheckName(s.After) != nil {
			c.invalid("page must be the next_page of an earlier reply with the same sort")
		}
	}
	return s
}

func viewAll[I, V any](infos []I, view func(I) V) []V {
	views := make([]V, len(infos))
	for i, info := range infos {
		views[i] = view(info)
	}
	return views
}

// define answers a PUT, unless one of its parameters was bad.
func define[C, I, V any](c *call, config C, put func(context.Context, service.Attempt, C) (I, bool, error), view func(I) V) error {
	attempt := c.attempt()
	if c.err != nil {
		return c.err
	}
	switch info, created, err := put(c.context(), attempt, config); {
	case err != nil:
		return err
	case created:
		return reply(c, http.StatusCreated, view(info))
	default:
		return reply(c, http.StatusOK, view(info))
	}
}

// retire returns the handler of a kind's DELETE.
func retire(kind fsm.Kind) handler[service.Admin] {
	return func(c *call, admin service.Admin) error {
		attempt := c.attempt()
		if c.err != nil {
			return c.err
		}
		return c.noContent(admin.Retire(c.context(), attempt, kind))
	}
}

// setFrozen returns the handler of a kind's freeze or resume.
func setFrozen[I, V any](set func(service.Admin, context.Context, service.Attempt, bool) (I, error), view func(I) V, frozen bool) handler[service.Admin] {
	return func(c *call, admin service.Admin) error {
		attempt := c.attempt()
		if c.err != nil {
			return c.err
		}
		return show(c, view)(set(admin, c.context(), attempt, frozen))
	}
}

// viewSecondsLeft returns nil if there is no forecast.
func viewSecondsLeft(forecast fsm.Forecast) *float64 {
	if !forecast.Known {
		return nil
	}
	return &forecast.SecondsLeft
}

// headroom reads a number, or "auto".
func (c *call) headroom() int64 {
	if p, ok := c.param("headroom"); ok && p.scalar() == "auto" {
		return service.AutoHeadroom
	}
	return c.positive("headroom", math.MaxInt64)
}

// viewHeadroom returns "" if there is no archive, and no headroom was chosen.
func viewHeadroom(info fsm.HorizonInfo) string {
	if !info.Bounded && info.Headroom == 0 {
		return ""
	}
	return strconv.FormatUint(info.Headroom, 10)
}

// revisionHeader carries the generator's revision as the client last saw it. A request
// that the client has given up on then cannot undo a later one, even if this node
// never learns that the client has hung up.
const revisionHeader = "Ticketd-Revision"

// attempt describes this copy of a call that changes a generator's settings.
func (c *call) attempt() service.Attempt {
	attempt := service.Attempt{Abandoned: c.callerLeft}
	if sent := c.header(revisionHeader); sent != "" {
		revision, err := strconv.ParseUint(sent, 10, 64)
		if attempt.Revision = &revision; err != nil {
			c.invalid("%s must be 0, or the number in an earlier reply, not %.40q", revisionHeader, sent)
		}
	}
	return attempt
}
