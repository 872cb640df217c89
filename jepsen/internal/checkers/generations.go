package checkers

import (
	"maps"
	"slices"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// minIssuing is how many calls of each kind must get values from each generation of a cluster.
const minIssuing = 20

// AcrossGenerations checks that no two generations of a cluster issued the same value. It
// takes the calls of each. Nothing else holds across a restore: that skips IDs and forgets
// idempotency keys, and the old cluster may go on beside the new one, below its horizons.
//
// Aliases are left out, since those claimed after the last backup are the operator's to import.
func AcrossGenerations(generations [][]*history.Op) []Finding {
	if len(generations) < 2 {
		return nil
	}
	var all []*history.Op
	for _, ops := range generations {
		all = append(all, MergeRetries(ops)...)
	}
	return Unique(slices.DeleteFunc(all, func(op *history.Op) bool { return op.Kind == history.KindAlias }))
}

// WithoutStaleReads drops what rolled-back disks have answered, unless that issued a value.
// Such a cluster must issue nothing, but it still shows the state that it has.
func WithoutStaleReads(ops []*history.Op) []*history.Op {
	return slices.DeleteFunc(slices.Clone(ops), func(op *history.Op) bool { return op.RolledBack && op.Outcome == history.Done && !op.Issued() })
}

// EnoughIssued finds where one generation has issued too little for AcrossGenerations to mean
// much. Each workload must have got values, by every kind of call that has ever got some.
func EnoughIssued(workloads []string, ops map[string][]*history.Op, generation int) (found []Finding) {
	for _, name := range workloads {
		issuing := map[string]int{} // by kind
		for _, op := range ops[name] {
			if !op.Issued() {
				continue
			}
			count := issuing[op.Kind]
			if op.Generation == generation {
				count++
			}
			issuing[op.Kind] = count
		}
		if len(issuing) == 0 {
			found = append(found, failure("traffic", "no call of %s got a value", name))
		}
		for _, kind := range slices.Sorted(maps.Keys(issuing)) {
			if issuing[kind] < minIssuing {
				found = append(found, failure("traffic", "only %d %q calls of %s got values from generation %d; it takes %d", issuing[kind], kind, name, generation, minIssuing))
			}
		}
	}
	return found
}
