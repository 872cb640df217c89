package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ticketd/ticketd/internal/testkit"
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

// firstWorld starts a cluster, inside a bubble.
func firstWorld(t *testing.T, schedule Schedule) *world {
	w := testkit.Must(newLineage(schedule, t.TempDir()))(t).newWorld(schedule, nil)
	if w.watch.failed() {
		t.Fatalf("%+v", w.watch.result.Findings)
	}
	return w
}

func simulate(t *testing.T, schedule Schedule) (result Result) {
	dir := t.TempDir()
	inBubble(t, func(t *testing.T) { result = testkit.Must(Run(schedule, dir))(t) })
	return result
}

func TestAFewSchedules(t *testing.T) {
	var totals Totals
	for seed := range uint64(4) {
		result := simulate(t, NewSchedule(seed, 25, false))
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
