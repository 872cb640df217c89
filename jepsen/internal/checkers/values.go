package checkers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// grant is a span and the call that received it.
type grant struct {
	history.Span
	op *history.Op
}

func sortedGrants(ops []*history.Op) []grant {
	grants := make([]grant, 0, len(ops))
	for _, op := range ops {
		for _, span := range op.Spans {
			grants = append(grants, grant{span, op})
		}
	}
	slices.SortFunc(grants, func(a, b grant) int { return cmp.Compare(a.First, b.First) })
	return grants
}

// Unique checks that no number and no string was issued twice in one scope.
// Calls with idempotency keys must go through MergeRetries first.
func Unique(ops []*history.Op) []Finding {
	return perGroup(ops, byScope, func(ops []*history.Op) []Finding {
		return append(repeatedNumbers(ops), repeatedTexts(ops)...)
	})
}

func repeatedNumbers(ops []*history.Op) (found []Finding) {
	var highest grant
	for i, g := range sortedGrants(ops) {
		if i > 0 && g.First <= highest.Last && len(found) < maxFindings {
			found = append(found, Violation("unique", fmt.Sprintf("%s issued %d twice", g.op.Scope, g.First), highest.op, g.op))
		}
		if i == 0 || g.Last > highest.Last {
			highest = g
		}
	}
	return found
}

func repeatedTexts(ops []*history.Op) (found []Finding) {
	owners := map[string]*history.Op{}
	for _, op := range ops {
		for _, text := range op.Texts {
			if owner := owners[text]; owner != nil && len(found) < maxFindings {
				found = append(found, Violation("unique", fmt.Sprintf("%s issued %q twice", op.Scope, text), owner, op))
			}
			owners[text] = op
		}
	}
	return found
}

// NoGaps checks that each scope issued every number from 1 up to its highest.
// That holds only once every call of unknown outcome was retried to its end.
func NoGaps(ops []*history.Op) []Finding {
	return perGroup(ops, byScope, func(ops []*history.Op) []Finding {
		var below grant
		for _, g := range sortedGrants(ops) {
			if g.First > below.Last+1 {
				gap := Violation("no gaps", fmt.Sprintf("%s skipped %d..%d", g.op.Scope, below.Last+1, g.First-1), g.op)
				if below.op != nil {
					gap.Ops = []*history.Op{below.op, g.op}
				}
				return []Finding{gap}
			}
			if g.Last > below.Last {
				below = g
			}
		}
		return nil
	})
}

// ExactCounts checks that each call which asked for a number of values got that many.
func ExactCounts(ops []*history.Op) (found []Finding) {
	for _, op := range ops {
		got := int64(len(op.Texts))
		for _, span := range op.Spans {
			got += span.Last - span.First + 1
		}
		if op.Outcome == history.Done && op.Count != 0 && got != op.Count && len(found) < maxFindings {
			found = append(found, Violation("exact count", fmt.Sprintf("%s gave %d values for a call that asked for %d", op.Scope, got, op.Count), op))
		}
	}
	return found
}
