// Package checkers judges histories. Every checker is a pure function that
// returns what it found wrong, and none costs more than O(n log n).
package checkers

import (
	"fmt"
	"slices"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// maxFindings bounds what one checker reports. A bug that repeats a value repeats thousands.
const maxFindings = 3

// Finding is one reason why a run does not pass.
type Finding struct {
	Check   string `json:"check"`
	Message string `json:"message"`
	// Violation is set if the history proves a broken promise. Otherwise the run
	// merely proves too little, or the cluster was unavailable.
	Violation bool          `json:"violation"`
	Ops       []*history.Op `json:"ops,omitempty"` // the calls involved
}

// Violation returns a finding that ops prove a broken promise.
func Violation(check, message string, ops ...*history.Op) Finding {
	return Finding{Check: check, Message: message, Violation: true, Ops: ops}
}

// Violated reports whether any of the findings is a violation.
func Violated(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Violation })
}

func failure(check, format string, args ...any) Finding {
	return Finding{Check: check, Message: fmt.Sprintf(format, args...)}
}

func first(findings []Finding) []Finding { return findings[:min(len(findings), maxFindings)] }

// perGroup runs check on the calls that were done, one group at a time.
func perGroup(ops []*history.Op, group func(*history.Op) string, check func([]*history.Op) []Finding) []Finding {
	groups := map[string][]*history.Op{}
	var names []string
	for _, op := range ops {
		if op.Outcome != history.Done {
			continue
		}
		name := group(op)
		if groups[name] == nil {
			names = append(names, name)
		}
		groups[name] = append(groups[name], op)
	}
	var found []Finding
	for _, name := range names {
		found = append(found, check(groups[name])...)
	}
	return first(found)
}

func byScope(op *history.Op) string { return op.Scope }

// Word sums findings up as PASS, FAIL or VIOLATION.
func Word(findings []Finding) string {
	switch {
	case Violated(findings):
		return "VIOLATION"
	case len(findings) > 0:
		return "FAIL"
	}
	return "PASS"
}
