package sim

import (
	"strings"
	"testing"
	"time"
)

func TestReservationsAreGivenBackBetweenFaults(t *testing.T) {
	var totals Totals
	for seed := uint64(0); totals.Paths[oneGivenBack] == 0 || totals.Paths[warmGivenBack] == 0; seed++ {
		if seed == 30 {
			t.Fatalf("only these paths ran: %v", totals.Paths)
		}
		result := simulate(t, Schedule{Seed: seed, Nodes: 3, Founders: 3, SnapshotEntries: 64, Pause: time.Second, Steps: []Step{
			{Action: "rush", Target: Leader, Seed: seed},
			{Action: "stop", Target: Leader, Wait: time.Second},
			{Action: "power-cut", Target: Leader},
		}})
		if len(result.Findings) > 0 {
			t.Fatalf("seed %d: %+v\n%s", seed, result.Findings, strings.Join(result.Log, "\n"))
		}
		totals.Add(result.Totals)
	}
}
