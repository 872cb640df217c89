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

// browse lists what is both selected and within the token's reach. The leader
// lists by name, and this node by fullness.
func browse[I any](ctx context.Context, b Browser, selection Selection,
	fullest func(*fsm.State, fsm.Page, int64) (fsm.Listing[I], error), byName func(fsm.Page) (fsm.Listing[I], error),
) (fsm.Listing[I], error) {
	page := fsm.Page{Prefix: max(selection.Prefix, b.token.Prefix), After: selection.After, Limit: cmp.Or(selection.Limit, defaultPageLimit)}
	if !strings.HasPrefix(page.Prefix, selection.Prefix) || !strings.HasPrefix(page.Prefix, b.token.Prefix) {
		return fsm.Listing[I]{}, nil // no name starts with both
	}
	if !selection.Fullest {
		return byName(page)
	}
	if err := b.s.config.Log.CatchUp(ctx); err != nil {
		return fsm.Listing[I]{}, err
	}
	return fullest(b.s.config.Log.State(), page, b.s.config.Now().UnixMilli())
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
