package archive

import (
	"context"
	"errors"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// ErrNotLeading means that an operator's request must go to another node.
var ErrNotLeading = errors.New("this node does not lead")

// An operatorsSwitch is an operator's request on its way to Run.
type operatorsSwitch struct {
	on   bool
	done chan error
}

// Enable sets horizons where the generators stand, and returns once the archive has them.
func (k *Keeper) Enable() error { return k.turn(true, false) }

// Disable tells the archive that it can no longer be trusted, and lifts the
// horizons. With force it lifts them even if the archive cannot be told.
func (k *Keeper) Disable(force bool) error { return k.turn(false, force) }

func (k *Keeper) turn(on, force bool) error {
	t := k.term.Load()
	if t == nil {
		return ErrNotLeading
	}
	err := t.ask(operatorsSwitch{on, make(chan error, 1)})
	if err != nil && force {
		err = t.apply(&fsm.NoteArchive{Event: fsm.ArchiveForcedOff})
	}
	switch stopped := new(k.state.Archive()).Stopped(); {
	case t.ctx.Err() != nil:
		return ErrNotLeading
	case stopped != nil:
		return stopped
	case err != nil && on:
		return problem.New(problem.Conflict, "the leader has not enabled the archive: %v", err)
	case err != nil:
		return problem.New(problem.Conflict, "the archive could not be told, so horizons may still hold: %v. "+
			"With force they are lifted anyway, and a restore from that archive would then issue IDs again", err)
	}
	return nil
}

func (t *Term) ask(s operatorsSwitch) error {
	ctx, cancel := context.WithTimeout(t.ctx, CallLimit)
	defer cancel()
	select {
	case t.switches <- s:
		select {
		case err := <-s.done:
			return err
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	return problem.New(problem.Conflict, "it has not answered within %v", CallLimit)
}

// flip enables or disables the archive.
func (t *Term) flip(on bool) error {
	state := t.state.Archive()
	switch err := t.unusable(); {
	case !on && !state.Untold && (state.Generation == 0 || state.Mode == fsm.ArchiveDisabled):
		return t.apply(&fsm.NoteArchive{Event: fsm.ArchiveTurnedOff}) // it has nothing that could be trusted
	case err != nil:
		return err
	case on:
		return t.record(fsm.RecordDue, false)
	}
	return t.turnOff()
}

func (t *Term) turnOff() error {
	err := t.record(fsm.RecordWanted, true)
	t.joined = false // no more entries may follow that record's mark
	if err != nil {
		return err
	}
	return t.apply(&fsm.NoteArchive{Event: fsm.ArchiveTurnedOff})
}
