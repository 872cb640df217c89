package fsm

import (
	"math"
	"strings"

	"github.com/ticketd/ticketd/id/serial"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A sequence's format says how people read its IDs; see package serial. The state only
// keeps it. The node that was asked writes the text.

// sinceStandardNumbers brings hidden tenants, the {check:...} fields and IDs of a fixed width.
const sinceStandardNumbers Format = 3

const maxHiddenParts = 8

// Printer returns what writes the IDs of a sequence with this format, or nil if the format is empty.
func Printer(format string, hiddenParts int64) (*serial.Format, error) {
	if format == "" {
		return nil, nil
	}
	printer, err := serial.Compile(format)
	if err != nil {
		return nil, problem.New(problem.Invalid, "%v", err)
	}
	return printer.Hide(int(hiddenParts)), nil
}

// maxPrintable returns the largest ID that a format can write.
func maxPrintable(format string) int64 {
	if printer, _ := Printer(format, 0); printer != nil {
		return printer.MaxID()
	}
	return math.MaxInt64
}

// standardNumberFields also marks a format that older nodes cannot read, so that
// the request is refused until the cluster's upgrade is finished.
func (p *PutSequence) standardNumberFields(c *codec.Codec) {
	c.Int(&p.HiddenParts)
	c.Bool(new(strings.Contains(p.Format, "{check:") || maxPrintable(p.Format) < math.MaxInt64))
}

func (p *PutSequence) checkFormat() error {
	printer, err := Printer(p.Format, p.HiddenParts)
	switch {
	case err != nil:
		return err
	case p.HiddenParts < 0 || p.HiddenParts > maxHiddenParts:
		return problem.New(problem.Invalid, "hidden_parts must be from 0 to %d", maxHiddenParts)
	case p.HiddenParts > 0 && (printer == nil || !p.Partitioned):
		return problem.New(problem.Invalid, "hidden_parts says what a format leaves out of a partition, so it needs partitioned and a format")
	case printer == nil:
		return nil
	case p.Partitioned && !printer.Partitioned() && p.HiddenParts == 0:
		return problem.New(problem.Invalid, "the format of a partitioned sequence must have {partition}, or every partition's first ID would have the same text")
	case !p.Partitioned && printer.Partitioned():
		return problem.New(problem.Invalid, "the format has {partition}, so the sequence must be partitioned")
	case max(p.Start, p.Max) > printer.MaxID():
		return problem.New(problem.Invalid,
			"only the width of {id} shows where the partition ends, so start and max must be %d at most", printer.MaxID())
	}
	return nil
}

// checkNewFormat refuses a format that may stay where it is in use, but is given to no other sequence.
func (p *PutSequence) checkNewFormat(t *txn, old *sequence) error {
	if p.Format == "" || t.onTrial || t.format < sinceStandardNumbers || old != nil && old.format == p.Format {
		return nil
	}
	if printer, _ := Printer(p.Format, 0); printer.Misleading() {
		return problem.New(problem.Invalid,
			"{luhn} covers only the ID, and not the digits beside it, so others would find the whole number invalid; write {check:luhn}")
	}
	return nil
}

func (p *PutSequence) conflictWithFormat(s *sequence) error {
	switch {
	case p.Format != "" && s.format != "" && p.Format != s.format:
		return problem.New(problem.Conflict,
			"the sequence %q has the format %q, which never changes; give the same, or pick another name", p.Name, s.format)
	case p.Format != "" && p.HiddenParts != s.hiddenParts:
		return problem.New(problem.Conflict,
			"the sequence %q has hidden_parts %d, which never changes; give the same, or pick another name", p.Name, s.hiddenParts)
	case s.max > maxPrintable(p.Format):
		return problem.New(problem.Conflict,
			"the sequence %q has max %d, which does not fit the width of {id}; put a separator between {partition} and {id}", p.Name, s.max)
	case p.Max > maxPrintable(s.format):
		return problem.New(problem.Conflict,
			"only the width of {id} shows where the partition ends in the format %q, so max cannot pass %d", s.format, maxPrintable(s.format))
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

// checkTenant refuses a partition that lacks a part which the format hides or prints.
func (s *sequence) checkTenant(partition string) error {
	if s.printer == nil {
		return nil
	}
	if _, err := s.printer.Shown(partition); err != nil {
		return problem.New(problem.Invalid, "%v", err)
	}
	return nil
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
