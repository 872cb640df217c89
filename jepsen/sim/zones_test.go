package sim

import (
	"strings"
	"testing"
	"time"
)

func TestSparesTakeOverFromALostZone(t *testing.T) {
	result := simulate(t, Schedule{Seed: 1, Nodes: 7, Founders: 3, SnapshotEntries: 8, Zones: true, Pause: time.Second, Steps: []Step{
		{Action: "lose-zone", Target: Leader, Long: true, Wait: 5 * time.Second},
		{Action: "kill", Target: Leader},
	}})
	if len(result.Findings) > 0 || result.Paths[votePassed] == 0 {
		t.Fatalf("%d votes have passed: %+v\n%s", result.Paths[votePassed], result.Findings, strings.Join(result.Log, "\n"))
	}
}
