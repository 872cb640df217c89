package checkers

import (
	"fmt"
	"slices"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// Ledger runs every check that applies to the blocks, reads and audits of a sequence with a ledger.
func Ledger(ops []*history.Op) []Finding {
	numbers := slices.DeleteFunc(slices.Clone(ops), func(op *history.Op) bool { return op.Kind == history.KindAudit })
	return append(Sequence(numbers), LedgerAgrees(ops)...)
}

// LedgerAgrees checks what a ledger said of numbers against the replies to their grants:
// it accounts for each, names the key that received it, and names no key that received others.
func LedgerAgrees(ops []*history.Op) []Finding {
	return perGroup(ops, byScope, func(ops []*history.Op) (found []Finding) {
		grants, byKey := sortedGrants(ops), map[string]*history.Op{}
		for _, g := range grants {
			byKey[g.op.Key] = g.op
		}
		for _, op := range ops {
			if op.Kind != history.KindAudit {
				continue
			}
			at, granted := slices.BinarySearchFunc(grants, op.Mark, func(g grant, number int64) int {
				return int(max(g.First-number, 0) + min(g.Last-number, 0))
			})
			said := fmt.Sprintf("the ledger puts %d of %s down to %q", op.Mark, op.Scope, op.Taker)
			switch {
			case op.Taker == "":
				found = append(found, Violation("ledger", fmt.Sprintf("the ledger has no single row for %d of %s", op.Mark, op.Scope), op))
			case granted && grants[at].op.Key != op.Taker:
				found = append(found, Violation("ledger", fmt.Sprintf("%s, and %q received it", said, grants[at].op.Key), grants[at].op, op))
			case !granted && byKey[op.Taker] != nil:
				found = append(found, Violation("ledger", said+", which received others", byKey[op.Taker], op))
			}
		}
		return found
	})
}
