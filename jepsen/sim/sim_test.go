package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
)

// simulate runs a schedule in a bubble of its own.
func simulate(t *testing.T, schedule Schedule) (result Result) {
	defer func() {
		// A process that was killed leaves goroutines behind, and synctest objects to that.
		if reason := recover(); reason != nil && (result.Schedules == 0 || !strings.Contains(fmt.Sprint(reason), "deadlock")) {
			panic(reason)
		}
	}()
	synctest.Test(t, func(*testing.T) { result = Run(schedule) })
	return result
}

func TestAFewSchedules(t *testing.T) {
	var totals Totals
	for seed := range uint64(4) {
		result := simulate(t, NewSchedule(seed, 25))
		if totals.Add(result.Totals); len(result.Findings) > 0 {
			t.Fatalf("seed %d: %+v\n%s", seed, result.Findings, strings.Join(result.Log, "\n"))
		}
	}
	if totals.LeaderFaults < 10 || totals.Checks < 10 || totals.Done < 100 {
		t.Errorf("too little has happened: %+v", totals)
	}
}

var worker = flag.Bool("worker", false, "run the schedule on standard input, and write its result to standard output")

// TestWorker is how `jepsen simulate` runs a schedule: only a test can start a bubble.
func TestWorker(t *testing.T) {
	if !*worker {
		t.Skip("it is for `jepsen simulate`")
	}
	var schedule Schedule
	if err := json.NewDecoder(os.Stdin).Decode(&schedule); err != nil {
		t.Fatal(err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(simulate(t, schedule)); err != nil {
		t.Fatal(err)
	}
}
