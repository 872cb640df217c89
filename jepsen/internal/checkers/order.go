package checkers

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	// Porcupine's memory grows with the square of a history's length, so it gets
	// windows. RealTimeOrder covers the pairs of calls that no window holds.
	windowOps     = 256
	windowTimeout = 10 * time.Second
)

// Sequence runs every check that applies to linearizable blocks, with or without keys.
func Sequence(ops []*history.Op) []Finding {
	merged := MergeRetries(ops)
	return slices.Concat(Unique(merged), OneReplyPerKey(ops), RealTimeOrder(merged), Linearizable(merged))
}

// RealTimeOrder checks that, in each scope, a call that began after another
// had ended lies above it, and that the values of one call rise. Reads and
// advances take part.
func RealTimeOrder(ops []*history.Op) []Finding { return RisingWithin(ops, byScope) }

// RisingWithin is RealTimeOrder for values that are ordered only within a
// group of calls, such as those to one node.
func RisingWithin(ops []*history.Op, group func(*history.Op) string) []Finding {
	return perGroup(ops, group, func(ops []*history.Op) (found []Finding) {
		byStart, byEnd := ops, slices.Clone(ops)
		slices.SortFunc(byStart, func(a, b *history.Op) int { return cmp.Compare(a.Start, b.Start) })
		slices.SortFunc(byEnd, func(a, b *history.Op) int { return cmp.Compare(a.End, b.End) })
		var top *history.Op // of the calls that have ended, the one that reached highest
		floor := int64(math.MinInt64)
		for _, op := range byStart {
			for ; len(byEnd) > 0 && byEnd[0].End < op.Start; byEnd = byEnd[1:] {
				if _, high := reach(byEnd[0]); high > floor {
					top, floor = byEnd[0], high
				}
			}
			if low, _ := reach(op); top != nil && low <= floor && len(found) < maxFindings {
				message := fmt.Sprintf("%s went back to %d after a call that had reached %d", op.Scope, low, floor)
				found = append(found, Violation("real-time order", message, top, op))
			}
			if !slices.IsSortedFunc(op.Spans, func(a, b history.Span) int { return cmp.Compare(a.First, b.First) }) && len(found) < maxFindings {
				found = append(found, Violation("real-time order", op.Scope+" went back within one call", op))
			}
		}
		return found
	})
}

// PipelineOrder checks that each client's calls of a scope took effect in the
// order of the history, though the client sent several at once.
func PipelineOrder(ops []*history.Op) []Finding {
	return perGroup(ops, func(op *history.Op) string { return fmt.Sprint(op.Scope, "/", op.Client) }, func(ops []*history.Op) []Finding {
		for i := 1; i < len(ops); i++ {
			_, floor := reach(ops[i-1])
			if low, _ := reach(ops[i]); low <= floor {
				message := fmt.Sprintf("%s went back to %d after the same client had reached %d", ops[i].Scope, low, floor)
				return []Finding{Violation("pipeline order", message, ops[i-1], ops[i])}
			}
		}
		return nil
	})
}

// reach returns the value that all earlier calls must lie below, and the value
// that all later calls must lie above.
func reach(op *history.Op) (low, high int64) {
	switch op.Kind {
	case history.KindRead:
		return op.Mark, op.Mark - 1
	case history.KindAdvance:
		return math.MaxInt64, op.Mark
	}
	low, high = math.MaxInt64, math.MinInt64
	for _, span := range op.Spans {
		low, high = min(low, span.First), max(high, span.Last)
	}
	return low, high
}

// Linearizable has porcupine check each scope's blocks against a counter that
// may skip. Calls of unknown outcome are left out: to this model they are gaps.
func Linearizable(ops []*history.Op) []Finding {
	return perGroup(ops, byScope, func(ops []*history.Op) []Finding {
		blocks := slices.DeleteFunc(sortedGrants(ops), func(g grant) bool { return g.op.Kind != history.KindBlock })
		// Windows share a block, so that every two neighbours meet in one.
		for from := 0; from < len(blocks); from += windowOps - 1 {
			if found := checkWindow(blocks[from:min(from+windowOps, len(blocks))]); found != nil {
				return found
			}
		}
		return nil
	})
}

// counter's state is the last value granted. A block may start anywhere above it.
//
// A step's input is the end of the next lower block in the history. The counter
// never goes back, so an order that skips that block is a dead end. Refusing it
// at once spares porcupine a search of every subset of the concurrent calls.
var counter = porcupine.Model{
	Init: func() any { return int64(-1) },
	Step: func(state, input, output any) (bool, any) {
		last, below, block := state.(int64), input.(int64), output.(history.Span)
		return block.First > last && last == below, block.Last
	},
}

func checkWindow(blocks []grant) []Finding {
	calls := make([]porcupine.Operation, len(blocks))
	below := int64(-1)
	for i, b := range blocks {
		calls[i] = porcupine.Operation{Input: below, Output: b.Span, Call: int64(b.op.Start), Return: int64(b.op.End)}
		below = b.Last
	}
	result := porcupine.CheckOperationsTimeout(counter, calls, windowTimeout)
	if result == porcupine.Ok {
		return nil
	}
	window := fmt.Sprintf("the blocks of %s from %d to %d", blocks[0].op.Scope, blocks[0].First, below)
	if result == porcupine.Unknown {
		return []Finding{failure("linearizable", "porcupine timed out on %s", window)}
	}
	return []Finding{Violation("linearizable", "no order of events explains "+window)}
}
