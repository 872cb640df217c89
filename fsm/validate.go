package fsm

import (
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
)

// Validate returns the refusal that cmd would meet whatever the state holds. Call it
// before proposing a command, so that a malformed one is not stored on every node.
func Validate(cmd Command) (err error) {
	switch cmd := cmd.(type) {
	case *IfUnchanged:
		err = Validate(cmd.Change)
	case *PutSequence:
		err = cmd.check()
	case *AdvancePartitions:
		err = cmd.check()
	case *PutCodeSpace:
		err = cmd.validate()
	case *PutSnowflake:
		_, err = cmd.check()
	case *PutToken:
		err = cmd.Token.check(NewestFormat)
	}
	return err
}

// validate adds a check that depends on the build's Unicode tables, and so cannot be made in apply.
func (p *PutCodeSpace) validate() error {
	s, err := p.define(NewestFormat)
	if err != nil {
		return err
	}
	for _, word := range s.reserved {
		if err := codetext.CheckLetters(word); err != nil {
			return problem.New(problem.Invalid, "reserved: %v", err)
		}
	}
	return nil
}
