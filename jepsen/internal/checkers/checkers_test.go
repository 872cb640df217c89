package checkers

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

type calls = []*history.Op

func block(start, end time.Duration, first, last int64) *history.Op {
	return &history.Op{Kind: history.KindBlock, Scope: "s", Start: start, End: end, Outcome: history.Done, Spans: []history.Span{{First: first, Last: last}}}
}

func marked(kind string, start, end time.Duration, mark int64) *history.Op {
	return &history.Op{Kind: kind, Scope: "s", Start: start, End: end, Outcome: history.Done, Mark: mark}
}

func lost(start, end time.Duration) *history.Op {
	return &history.Op{Kind: history.KindBlock, Scope: "s", Start: start, End: end, Outcome: history.Unknown}
}

func keyed(op *history.Op) *history.Op {
	op.Key = "k"
	return op
}

func within(scope string, op *history.Op) *history.Op {
	op.Scope = scope
	return op
}

func texts(texts ...string) *history.Op {
	return &history.Op{Scope: "s", Outcome: history.Done, Texts: texts}
}

func wantChecks(t *testing.T, found []Finding, want ...string) {
	t.Helper()
	var got []string
	for _, f := range found {
		got = append(got, f.Check)
	}
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("failed checks: got %q, want %q; findings: %+v", got, want, found)
	}
}

func TestHistories(t *testing.T) {
	const unique, key, order, linear = "unique", "one key, one reply", "real-time order", "linearizable"
	for _, c := range []struct {
		name  string
		check func(calls) []Finding
		ops   calls
		want  []string
	}{
		{"gaps and lost calls", Sequence, calls{block(1, 2, 1, 5), lost(3, 4), block(5, 6, 90, 99)}, nil},
		{"concurrent blocks in either order", Sequence, calls{block(2, 3, 6, 9), block(1, 4, 1, 5)}, nil},
		{"equal blocks of two scopes", Sequence, calls{block(1, 2, 1, 5), within("t", block(3, 4, 1, 5))}, nil},
		{"one value shared", Sequence, calls{block(1, 3, 1, 5), block(2, 4, 5, 9)}, []string{unique, linear}},
		{"a later block lies lower", Sequence, calls{block(1, 2, 6, 9), block(3, 4, 1, 5)}, []string{order, linear}},
		{"a fresh read", Sequence, calls{block(1, 2, 1, 5), marked(history.KindRead, 3, 4, 6), block(5, 6, 6, 6)}, nil},
		{"a stale read", Sequence, calls{block(1, 2, 1, 5), marked(history.KindRead, 3, 4, 5)}, []string{order}},
		{"a block below a read", Sequence, calls{marked(history.KindRead, 1, 2, 7), block(3, 4, 6, 6)}, []string{order}},
		{"a block at an advance", Sequence, calls{marked(history.KindAdvance, 1, 2, 7), block(3, 4, 7, 9)}, []string{order}},
		{"a replay", Sequence, calls{keyed(block(1, 2, 1, 5)), block(3, 4, 6, 9), keyed(block(5, 6, 1, 5))}, nil},
		{"a retry of a lost grant", Sequence, calls{keyed(lost(1, 2)), block(3, 4, 6, 9), keyed(block(5, 6, 1, 5))}, nil},
		{"a key granted twice", Sequence, calls{keyed(block(1, 2, 1, 5)), keyed(block(3, 4, 6, 10))}, []string{key}},
		{"a block inside an earlier one", Unique, calls{block(1, 2, 1, 50), block(1, 2, 51, 60), block(1, 2, 20, 20)}, []string{unique}},
		{"different texts", Unique, calls{texts("a", "b"), texts("c")}, nil},
		{"a text twice in one call", Unique, calls{texts("a", "a")}, []string{unique}},
		{"no gap", NoGaps, calls{block(1, 2, 3, 4), block(1, 2, 1, 2)}, nil},
		{"a gap", NoGaps, calls{block(1, 2, 1, 2), block(3, 4, 4, 4)}, []string{"no gaps"}},
		{"a gap at the start", NoGaps, calls{block(1, 2, 2, 2)}, []string{"no gaps"}},
		{"too few values", ExactCounts, calls{{Outcome: history.Done, Count: 2, Texts: []string{"a"}}}, []string{"exact count"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			found := c.check(c.ops)
			wantChecks(t, found, c.want...)
			if Violated(found) != (c.want != nil) {
				t.Errorf("Violated = %t", Violated(found))
			}
		})
	}
}

// The two checks of order are built differently, so each vouches for the other.
func TestPorcupineAgreesWithRealTimeOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	verdicts := map[bool]int{}
	for range 500 {
		var ops calls
		for i := range int64(12) {
			start := time.Duration(10*i + random.Int64N(40))
			ops = append(ops, block(start, start+time.Duration(1+random.Int64N(40)), 3*i+1, 3*i+2))
		}
		illegal := Violated(Linearizable(ops))
		if illegal != Violated(RealTimeOrder(ops)) {
			t.Fatalf("only one check fails; porcupine's fails: %t", illegal)
		}
		verdicts[illegal]++
	}
	if verdicts[true] < 50 || verdicts[false] < 50 {
		t.Errorf("the histories are too much alike: %v", verdicts)
	}
}

func TestASwapAtTheEdgeOfAWindow(t *testing.T) {
	for _, at := range []int{windowOps - 2, windowOps - 1, windowOps} {
		var ops calls
		for i := range int64(3 * windowOps) {
			ops = append(ops, block(time.Duration(2*i), time.Duration(2*i+1), i, i))
		}
		wantChecks(t, Linearizable(ops))
		ops[at].Spans, ops[at+1].Spans = ops[at+1].Spans, ops[at].Spans
		wantChecks(t, Linearizable(ops), "linearizable")
	}
}

func TestARunThatProvesTooLittleFails(t *testing.T) {
	for want, spoil := range map[string]func(*history.Run){
		"":            func(*history.Run) {},
		"run":         func(r *history.Run) { r.Complete = false },
		"traffic":     func(r *history.Run) { r.Length = time.Minute },
		"faults":      func(r *history.Run) { r.Strikes[0].Missed = "no effect" },
		"recovery":    func(r *history.Run) { r.Strikes[0].Back = time.Minute },
		"liveness":    func(r *history.Run) { r.Majorities[0].Calls[1].Outcome = history.Refused },
		"equal state": func(r *history.Run) { r.States[1].Digest = "b" },
		"expected replies": func(r *history.Run) {
			r.Ops["w"] = append(r.Ops["w"], &history.Op{Outcome: history.Refused, Status: 404})
		},
	} {
		run := &history.Run{
			Nodes: 2, Workloads: []string{"w"}, Faults: []string{"kill"}, Length: time.Millisecond, Complete: true,
			Strikes:    []history.Strike{{Fault: "kill", Healed: 1, Back: 2}},
			Majorities: []history.Majority{{Nodes: []string{"n1"}, End: time.Minute, Calls: calls{lost(1, 2), block(3, 4, 1, 1)}}},
			States:     []history.State{{Index: 1, Digest: "a"}, {Index: 1, Digest: "a"}},
			Ops:        map[string]calls{"w": {block(1, 2, 1, 1)}},
		}
		spoil(run)
		if want == "" {
			wantChecks(t, Run(run))
		} else {
			wantChecks(t, Run(run), want)
		}
	}
}
