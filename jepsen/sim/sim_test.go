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

// inBubble runs a test in simulated time.
func inBubble(t *testing.T, test func(*testing.T)) {
	finished := false
	defer func() {
		// A process that was killed leaves goroutines behind, and synctest objects to that.
		if reason := recover(); reason != nil && (!finished || !strings.Contains(fmt.Sprint(reason), "deadlock")) {
			panic(reason)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		defer func() { finished = true }()
		test(t)
	})
}

func simulate(t *testing.T, schedule Schedule) (result Result) {
	inBubble(t, func(*testing.T) { result = Run(schedule) })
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
