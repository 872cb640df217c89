package service

import (
	"context"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// What every kind of generator shares.

// An Attempt is one copy of a call that changes something. It may be a late one: a
// client gives up on a paused node and tries another, and then the first resumes.
type Attempt struct {
	// Revision is the generator's, as the caller last heard it, if the caller says.
	// A caller that does is safe even if this node never learns that it has gone.
	Revision *uint64
	// Abandoned reports whether the caller has hung up. It is nil for one that cannot.
	Abandoned func() bool
	// Unarchived, unless it is nil, is called if the change has taken effect while the archive is away.
	Unarchived func()
}

func (a Attempt) tell(outcome fsm.Unarchived) {
	if outcome.ArchiveLacks && a.Unarchived != nil {
		a.Unarchived()
	}
}

// ErrAbandoned is for a caller that has hung up, and so may have moved on.
var ErrAbandoned = problem.New(problem.Invalid,
	"the connection was closed before the change was made, so it was not; keep it open until the reply")

func (a Attempt) abandoned() bool { return a.Abandoned != nil && a.Abandoned() }

// An OutdatedError refuses an attempt whose revision is old.
type OutdatedError struct {
	Revision uint64 // the present one
}

func (*OutdatedError) Error() string { return "the generator has changed since that revision" }

// change runs a command that could undo a later one if it came late. It goes ahead
// only on a revision that was read while the caller still waited.
func (a Admin) change(ctx context.Context, attempt Attempt, change fsm.Change) error {
	guarded := &fsm.IfUnchanged{Change: change, Revision: valueOr(attempt.Revision, 0)}
	for !attempt.abandoned() {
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

// A Retirement asks to retire a generator.
type Retirement struct {
	Attempt
	Kind fsm.Kind
}

// Retire stops a generator from issuing.
func (a Admin) Retire(ctx context.Context, r Retirement) error {
	retire := &fsm.Retire{Kind: r.Kind, Name: a.name}
	err := a.s.awaitPeers(ctx, a.change(ctx, r.Attempt, retire))
	r.tell(retire.Unarchived)
	return err
}

// secondsLeft returns how long a generator lasts at its present rate, or nil if this node knows no rate.
func (s *Service) secondsLeft(kind fsm.Kind, name string) *float64 {
	forecast := s.config.Log.State().Forecast(kind, name, s.config.Now().UnixMilli())
	return onlyIf(forecast.Known, forecast.SecondsLeft)
}

// headroomOf returns nil if there is no archive, and no headroom was chosen.
func headroomOf(info fsm.HorizonInfo) *uint64 {
	return onlyIf(info.Bounded || info.Headroom > 0, info.Headroom)
}
