package report

import (
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const ms = time.Millisecond

func sampleRun() *history.Run {
	ops := []*history.Op{{Kind: history.KindBlock, Outcome: history.Unknown, End: 150 * ms, Error: "<script>"}}
	for _, end := range []time.Duration{10, 100, 105, 180, 190, 900} {
		ops = append(ops, &history.Op{Kind: history.KindBlock, Outcome: history.Done, End: end * ms})
	}
	return &history.Run{
		Workloads: []string{"blocks"}, Length: time.Second, Ops: map[string][]*history.Op{"blocks": ops},
		Strikes: []history.Strike{
			{Fault: "kill", Leader: true, Start: 102 * ms, Healed: 120 * ms, Back: 185 * ms, NewLeader: "n2"},
			{Fault: "kill", Start: 300 * ms, Healed: 310 * ms, Back: 320 * ms},
			{Fault: "kill", Leader: true, Missed: "no effect"},
		},
	}
}

func TestTotalsOfTwoRuns(t *testing.T) {
	totals := Count(sampleRun())
	totals.Add(Count(sampleRun()))
	var table strings.Builder
	totals.Markdown(&table)
	for _, row := range []string{"| blocks | 14 | 12 | 0 | 2 |", "| kill | 4 | 2 | 2 | 75 ms | 75 ms | 65 ms |"} {
		if !strings.Contains(table.String(), row) {
			t.Errorf("no row %q in\n%s", row, &table)
		}
	}
	if got := grouped(10_002_003); got != "10,002,003" {
		t.Errorf("grouped = %s", got)
	}
}

func TestThePageShowsTheCallsOfAFindingAsText(t *testing.T) {
	run := sampleRun()
	page, err := HTML(run, Count(run), []checkers.Finding{checkers.Violation("unique", "s issued 1 twice", run.Ops["blocks"][0])})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{"VIOLATION</span>": true, "s issued 1 twice": true, "unknown: &lt;script&gt;": true, "<script>": false} {
		if strings.Contains(string(page), text) != want {
			t.Errorf("the page holds %q: %t, want %t", text, !want, want)
		}
	}
}
