package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// What every kind of generator shares.

const defaultPageLimit = 100

// AutoHeadroom sets a headroom back to its default.
const AutoHeadroom = -1

// A Page selects a part of a list. Both fields may be left out.
type Page struct {
	After string
	Limit int64
}

// A Selection selects generators of one kind. Every field may be left out.
type Selection struct {
	Page
	Prefix  string
	Fullest bool // orders them by the share that is used, and not by name
}

// A catalogue is the way to list one kind of generator.
type catalogue[I any] struct {
	byName  func(fsm.Page) (fsm.Listing[I], error)                    // asks the leader
	fullest func(*fsm.State, fsm.Page, int64) (fsm.Listing[I], error) // reads this node's state
	nameOf  func(I) string
}

// browse lists what is both selected and within the token's reach.
func (c catalogue[I]) browse(ctx context.Context, b Browser, selection Selection) (fsm.Listing[I], error) {
	prefix, overlap := narrower(selection.Prefix, b.token.Prefix)
	if !overlap {
		return fsm.Listing[I]{}, nil
	}
	page := fsm.Page{Prefix: prefix, Reach: b.token.Prefix, After: selection.After, Limit: cmp.Or(selection.Limit, defaultPageLimit)}
	if !selection.Fullest {
		return c.inOrder(page)
	}
	state, err := b.s.currentState(ctx)
	if err != nil {
		return fsm.Listing[I]{}, err
	}
	return c.fullest(state, page, b.s.config.Now().UnixMilli())
}

// inOrder lists by name. The names that tenant1 reaches lie apart, with tenant10 among them,
// so it asks for tenant1 itself and then for each of its branches.
func (c catalogue[I]) inOrder(page fsm.Page) (all fsm.Listing[I], err error) {
	if !fsm.EndsAPart(page.Reach) && page.Prefix == page.Reach {
		first, err := c.byName(fsm.Page{Prefix: page.Reach, After: page.After, Limit: 1})
		if err != nil {
			return all, err
		}
		if len(first.Infos) == 1 && c.nameOf(first.Infos[0]) == page.Reach {
			all.Infos = first.Infos
		}
	}
	for _, branch := range fsm.Branches(page.Reach) {
		prefix, overlap := narrower(branch, page.Prefix)
		if !overlap {
			continue
		}
		room := page.Limit - int64(len(all.Infos))
		part, err := c.byName(fsm.Page{Prefix: prefix, After: page.After, Limit: max(room, 1)})
		if err != nil {
			return all, err
		}
		if room == 0 && len(part.Infos) > 0 {
			all.Next = c.nameOf(all.Infos[len(all.Infos)-1])
			break
		}
		all.Infos, all.Next = append(all.Infos, part.Infos...), part.Next
		if all.Next != "" {
			break
		}
	}
	return all, nil
}

// narrower returns the longer of two prefixes, and whether any name can start with both.
func narrower(a, b string) (prefix string, overlap bool) {
	prefix = max(a, b)
	return prefix, strings.HasPrefix(prefix, a) && strings.HasPrefix(prefix, b)
}

func (s *Service) forecast(kind fsm.Kind, name string) fsm.Forecast {
	return s.config.Log.State().Forecast(kind, name, s.config.Now().UnixMilli())
}

// An Attempt is one copy of a call that changes a generator's settings. It may be
// a late one: a client gives up on a paused node and tries another, and then the first resumes.
type Attempt struct {
	// Revision is the generator's, as the caller last heard it, if the caller says.
	// A caller that does is safe even if this node never learns that it has gone.
	Revision *uint64
	// Abandoned reports whether the caller has hung up.
	Abandoned func() bool
}

// ErrAbandoned is for a caller that has hung up, and so may have moved on.
var ErrAbandoned = problem.New(problem.Invalid, "the connection was closed before the change was made, so it was not; keep it open until the reply")

// An OutdatedError refuses an attempt whose revision is old.
type OutdatedError struct {
	Revision uint64 // the present one
}

func (*OutdatedError) Error() string { return "the generator has changed since that revision" }

// change runs a command that could undo a later one if it came late. It goes ahead
// only on a revision that was read while the caller still waited.
func (a Admin) change(ctx context.Context, attempt Attempt, change fsm.Change) error {
	guarded := &fsm.IfUnchanged{Change: change, Revision: valueOr(attempt.Revision, 0)}
	for !attempt.Abandoned() {
		if a.s.config.Log.Format() == fsm.FirstFormat { // it keeps no revisions
			return a.s.do(ctx, change)
		}
		if err := a.s.do(ctx, guarded); err != nil || !guarded.Outdated {
			return err
		}
		if attempt.Revision != nil {
			return &OutdatedError{guarded.Revision}
		}
	}
	return ErrAbandoned
}

// Retire stops a generator from issuing.
func (a Admin) Retire(ctx context.Context, attempt Attempt, kind fsm.Kind) error {
	return a.s.awaitPeers(ctx, a.change(ctx, attempt, &fsm.Retire{Kind: kind, Name: a.name}))
}
