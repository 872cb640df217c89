package pgfeed

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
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

// A supply is a sequence that a column takes from, with the name of ticketd's sequence behind it.
type supply struct {
	from *sequence
	name string
}

// checkNames finds columns that take from one of ticketd's sequences in one shard, and from another in the next.
// Both would grant the same keys. It comes about because a sequence keeps its name when its table is renamed.
// planned has the names that an adoption is about to give.
func (f fleet) checkNames(planned map[*sequence]string) error {
	byColumn := map[string][]supply{}
	for _, s := range f.sequences() {
		name := planned[s]
		if name == "" && s.record != nil {
			name = s.record.Name
		}
		if name == "" {
			continue
		}
		for _, c := range s.Columns {
			key := c.Table + "." + c.Name
			byColumn[key] = append(byColumn[key], supply{s, name})
		}
	}
	var errs []error
	for _, column := range slices.Sorted(maps.Keys(byColumn)) {
		errs = append(errs, checkSupplies(column, byColumn[column]))
	}
	return errors.Join(errs...)
}

func checkSupplies(column string, all []supply) error {
	// A column may also own a sequence that its default no longer names, so one name in common is enough.
	lacks := func(in *view, name string) bool {
		return !slices.ContainsFunc(all, func(s supply) bool { return s.from.view == in && s.name == name })
	}
	for _, one := range all {
		for _, other := range all {
			if one.name != other.name && lacks(one.from.view, other.name) && lacks(other.from.view, one.name) {
				return one.from.errorf("it gives %s its keys under the name %q, and %s does so under %q, so both may issue the same; "+
					"give them one name with ALTER SEQUENCE … RENAME. If both were adopted, first release one of them with --only",
					column, one.name, other.from, other.name)
			}
		}
	}
	return nil
}
