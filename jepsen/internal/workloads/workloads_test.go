package workloads

import (
	"slices"
	"testing"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// call returns a call that was done at a moment of its own, and got these values.
func call(kind string, at time.Duration, values ...int64) *history.Op {
	op := &history.Op{Kind: kind, Scope: "s", Start: 2 * at, End: 2*at + 1, Outcome: history.Done}
	for _, value := range values {
		op.Add(value)
	}
	return op
}

// wantFailed judges ops as the history of a complete run. If want is empty, no check may fail.
func wantFailed(t *testing.T, workload, want string, ops ...*history.Op) {
	t.Helper()
	named, err := Catalog.Find(workload)
	if err != nil {
		t.Fatal(err)
	}
	found := named[0].Check(ops)
	if named[0].CheckEnd != nil {
		found = append(found, named[0].CheckEnd(ops)...)
	}
	var got []string
	for _, f := range found {
		got = append(got, f.Check)
	}
	if !slices.Equal(slices.Compact(got), slices.DeleteFunc([]string{want}, func(s string) bool { return s == "" })) {
		t.Errorf("%s: got the findings %+v, want %q", workload, found, want)
	}
}

func TestBlocksAmongIDsMustRise(t *testing.T) {
	wantFailed(t, "ids", "", call(history.KindBlock, 1, 10), call(history.KindBlock, 2, 20), call("ids", 3, 1))
	wantFailed(t, "ids", "real-time order", call(history.KindBlock, 1, 20), call(history.KindBlock, 2, 10), call("ids", 3, 1))
}

func TestOneKindOfCallDoesNotStandInForAnother(t *testing.T) {
	unserved := call("ids", 2)
	unserved.Outcome = history.Refused
	wantFailed(t, "ids", "traffic", call(history.KindBlock, 1, 1), unserved)
	wantFailed(t, "codes", "traffic", call("codes", 1))
	wantFailed(t, "codes", "", call("codes", 1), call("alias", 2))
	wantFailed(t, "snowflakes", "traffic", call("ids", 1, 1), call("stamp", 2, 2))
}

func TestValuesMustRiseWithinOneCall(t *testing.T) {
	wantFailed(t, "next", "", call("next", 1, 1, 2, 20, 21))
	wantFailed(t, "next", "real-time order", call("next", 1, 20, 21, 1, 2))
	wantFailed(t, "ids", "real-time order", call(history.KindBlock, 1, 9), call("ids", 2, 2, 1))
}

func TestAPipelineMustBeAnsweredInOrder(t *testing.T) {
	low, high, others := call(history.KindBlock, 1, 1), call(history.KindBlock, 1, 2), call(history.KindBlock, 1, 3)
	others.Client++
	wantFailed(t, "resp", "", others, low, high)
	wantFailed(t, "resp", "pipeline order", high, low)
	stale := call(history.KindRead, 1)
	stale.Mark = 2
	wantFailed(t, "resp", "", stale, high)
	wantFailed(t, "resp", "pipeline order", high, stale)
}
