package fsm

import (
	"github.com/ticketd/ticketd/id/serial"
	"github.com/ticketd/ticketd/internal/problem"
)

// A sequence's format says how people read its IDs; see package serial. The state only
// keeps it. The node that was asked writes the text.

func (p *PutSequence) checkFormat() error {
	if p.Format == "" {
		return nil
	}
	switch format, err := serial.Compile(p.Format); {
	case err != nil:
		return problem.New(problem.Invalid, "%v", err)
	case p.Partitioned && !format.Partitioned():
		return problem.New(problem.Invalid, "the format of a partitioned sequence must have {partition}, or every partition's first ID would have the same text")
	case !p.Partitioned && format.Partitioned():
		return problem.New(problem.Invalid, "the format has {partition}, so the sequence must be partitioned")
	}
	return nil
}

// setFormat gives a sequence its format, unless it has one or none is given.
func (s *sequence) setFormat(format string) {
	if s.format == "" && format != "" {
		// Nothing more is granted until the archive knows the format, or a restore would lose it.
		s.format, s.recorded = format, 0
	}
}

// SequenceFormat returns a sequence's format, if this node's copy of the state knows of one.
func (s *State) SequenceFormat(name string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if seq, ok := s.generators[Sequences].byName[name].(*sequence); ok {
		return seq.format
	}
	return ""
}
