package checkers

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// minIssuing is how many calls of each kind must get values from each generation of a cluster.
const minIssuing = 20

// Generations checks the calls to all generations of a cluster. No two may have issued one
// value, and each must keep the earlier ones' promises.
//
// If exact is set, a restore must change nothing at all, so check gets the calls as if one cluster had answered them. Otherwise it
// gets each generation's by themselves: a restore skips IDs and forgets keys, and the old cluster may go on below its horizons.
func Generations(ops []*history.Op, check func([]*history.Op) []Finding, exact bool) (found []Finding) {
	for _, op := range ops {
		if op.Lost != "" {
			found = append(found, Violation("lost answer", op.Lost, op))
		}
	}
	found = first(found)
	generations := history.ByGeneration(ops)
	if exact {
		return append(found, check(inTurn(generations))...)
	}
	var merged []*history.Op
	for _, own := range generations {
		found, merged = append(found, check(own)...), append(merged, MergeRetries(own)...)
	}
	if len(generations) > 1 {
		found = append(found, Unique(merged)...)
	}
	return found
}

// inTurn ends each generation's calls before the next one's begin. A cluster that was left running
// may answer later than that, but only with what its successor had already been given.
func inTurn(generations [][]*history.Op) (all []*history.Op) {
	for i, own := range generations {
		limit := time.Duration(math.MaxInt64)
		if i+1 < len(generations) {
			limit = slices.MinFunc(generations[i+1], func(a, b *history.Op) int { return cmp.Compare(a.Start, b.Start) }).Start - 1
		}
		for _, op := range own {
			if op.End > limit {
				op = new(*op)
				op.Start, op.End = min(op.Start, limit), limit
			}
			all = append(all, op)
		}
	}
	return all
}

// EnoughIssued finds where one generation has issued too little for Generations to mean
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
