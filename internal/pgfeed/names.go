package pgfeed

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxNameLength = 128 // of a generator

var (
	validPrefix = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._:-]{0,63})?$`)
	validStart  = regexp.MustCompile(`^[A-Za-z0-9]`)
	needsEscape = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// generatorName returns the name of ticketd's sequence for one of a database. No two get the same.
// A byte that a name cannot hold becomes a colon and two hex digits, so "::" is free to mark the
// two cases in which that is not enough.
func generatorName(prefix, schema, name string) string {
	full := prefix + escape(schema) + "." + escape(name)
	if !validStart.MatchString(full) {
		full = "pg::" + full
	}
	if len(full) > maxNameLength {
		digest := sha256.Sum256([]byte(full))
		suffix := fmt.Sprintf("::%x", digest[:16])
		full = full[:maxNameLength-len(suffix)] + suffix
	}
	return full
}

func escape(part string) string {
	return needsEscape.ReplaceAllStringFunc(part, func(run string) string {
		var escaped strings.Builder
		for _, b := range []byte(run) {
			fmt.Fprintf(&escaped, ":%02X", b)
		}
		return escaped.String()
	})
}

// isCalled reports whether a user may mean this sequence by name: with or without its schema, or quoted as in SQL.
func (s *sequence) isCalled(name string) bool {
	return name == s.Name || name == s.Schema+"."+s.Name || name == s.Quoted
}

// choose returns the sequences that are named, or all of them if none is.
func choose(all []*sequence, names []string) ([]*sequence, error) {
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s *sequence) bool { return s.isCalled(name) }) {
			return nil, fmt.Errorf("there is no sequence %q; 'ticketd postgres status' lists them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(s *sequence) bool { return !slices.ContainsFunc(names, s.isCalled) }), nil
}
