package service

import (
	"cmp"
	"context"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// What every kind of generator shares.

const defaultPageLimit = 100

// A Page selects generators by name. Both fields may be left out.
type Page struct {
	After string
	Limit int64
}

func (b Browser) page(p Page) fsm.Page {
	return fsm.Page{Prefix: b.token.Prefix, After: p.After, Limit: cmp.Or(p.Limit, defaultPageLimit)}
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
