// Package report turns the record of a run into figures, and into a page to look at.
package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// Calls counts calls by their outcome.
type Calls struct {
	Done    int `json:"done"`
	Refused int `json:"refused"`
	Unknown int `json:"unknown"`
}

// All returns the number of calls.
func (c Calls) All() int { return c.Done + c.Refused + c.Unknown }

func (c Calls) plus(d Calls) Calls {
	return Calls{c.Done + d.Done, c.Refused + d.Refused, c.Unknown + d.Unknown}
}

// Strikes counts the uses of a fault that had an effect.
type Strikes struct {
	All      int `json:"all"`
	AtLeader int `json:"at_leader"`
	// Pauses has the pause of each leader change that the fault caused with no other on top.
	Pauses        []time.Duration `json:"pauses_ns"`
	LeaderChanges int             `json:"leader_changes"`
	SlowestReturn time.Duration   `json:"slowest_return_ns"` // from healing until the cluster was whole
}

func (s Strikes) plus(t Strikes) Strikes {
	return Strikes{s.All + t.All, s.AtLeader + t.AtLeader, slices.Concat(s.Pauses, t.Pauses), s.LeaderChanges + t.LeaderChanges, max(s.SlowestReturn, t.SlowestReturn)}
}

// Totals are the figures of one run, or of many.
type Totals struct {
	Length    time.Duration      `json:"length_ns"`
	Workloads map[string]Calls   `json:"workloads"`
	Faults    map[string]Strikes `json:"faults"`
	// Majorities counts the checks of liveness, and LongestWait is the longest that one waited for its block.
	Majorities  int           `json:"majorities"`
	LongestWait time.Duration `json:"longest_wait_ns"`
}

// NewTotals returns the totals of no run.
func NewTotals() Totals { return Totals{Workloads: map[string]Calls{}, Faults: map[string]Strikes{}} }

// Count returns the totals of a run.
func Count(run *history.Run) Totals {
	t := NewTotals()
	t.Length, t.Majorities = run.Length, len(run.Majorities)
	for _, m := range run.Majorities {
		t.LongestWait = max(t.LongestWait, m.Wait())
	}
	for name, ops := range run.Ops {
		var calls Calls
		for _, op := range ops {
			switch op.Outcome {
			case history.Done:
				calls.Done++
			case history.Refused:
				calls.Refused++
			default:
				calls.Unknown++
			}
		}
		t.Workloads[name] = calls
	}
	for i, pause := range pauses(run) {
		s := run.Strikes[i]
		if s.Missed != "" {
			continue
		}
		one := Strikes{All: 1, SlowestReturn: max(0, s.Back-s.Healed)}
		if s.Leader {
			one.AtLeader = 1
		}
		if s.NewLeader != "" {
			one.LeaderChanges = 1
		}
		if covered := i+1 < len(run.Strikes) && run.Strikes[i+1].Mixed; pause > 0 && !covered {
			one.Pauses = []time.Duration{pause}
		}
		t.Faults[s.Fault] = t.Faults[s.Fault].plus(one)
	}
	return t
}

// pauses returns, for each strike that changed the leader, the longest time in
// which no client got a block. For any other, and if no workload took blocks, it has 0.
func pauses(run *history.Run) []time.Duration {
	var grants []time.Duration
	for _, ops := range run.Ops {
		for _, op := range ops {
			if op.Kind == history.KindBlock && op.Outcome == history.Done {
				grants = append(grants, op.End)
			}
		}
	}
	slices.Sort(grants)
	longest := make([]time.Duration, len(run.Strikes))
	for i, s := range run.Strikes {
		from, _ := slices.BinarySearch(grants, s.Start)
		for j := max(from, 1); s.NewLeader != "" && j < len(grants) && grants[j-1] < s.Back; j++ {
			longest[i] = max(longest[i], grants[j]-grants[j-1])
		}
	}
	return longest
}

// Add counts another run in.
func (t *Totals) Add(other Totals) {
	t.Length += other.Length
	t.Majorities, t.LongestWait = t.Majorities+other.Majorities, max(t.LongestWait, other.LongestWait)
	for name, calls := range other.Workloads {
		t.Workloads[name] = t.Workloads[name].plus(calls)
	}
	for name, strikes := range other.Faults {
		t.Faults[name] = t.Faults[name].plus(strikes)
	}
}

// Calls sums up the workloads.
func (t Totals) Calls() (sum Calls) {
	for _, calls := range t.Workloads {
		sum = sum.plus(calls)
	}
	return sum
}

// Strikes sums up the faults.
func (t Totals) Strikes() (sum Strikes) {
	for _, strikes := range t.Faults {
		sum = sum.plus(strikes)
	}
	return sum
}

func (t Totals) String() string {
	calls, strikes := t.Calls(), t.Strikes()
	return fmt.Sprintf("%s calls (%s refused, %s unknown), %s faults (%s at the leader), %s leader changes, %s checks of liveness (longest wait %s), in %s",
		grouped(calls.All()), grouped(calls.Refused), grouped(calls.Unknown),
		grouped(strikes.All), grouped(strikes.AtLeader), grouped(strikes.LeaderChanges),
		grouped(t.Majorities), t.LongestWait.Round(time.Millisecond), t.Length.Round(time.Second))
}

// Tables returns a table of the workloads and one of the faults, each with its heading first.
func (t Totals) Tables() [][][]string {
	calls := [][]string{{"Workload", "Calls", "Done", "Refused", "Unknown"}}
	addCalls := func(name string, c Calls) {
		calls = append(calls, []string{name, grouped(c.All()), grouped(c.Done), grouped(c.Refused), grouped(c.Unknown)})
	}
	for _, name := range slices.Sorted(maps.Keys(t.Workloads)) {
		addCalls(name, t.Workloads[name])
	}
	addCalls("all", t.Calls())

	strikes := [][]string{{"Fault", "Strikes", "At the leader", "Leader changes", "Median pause", "Longest pause", "Slowest return"}}
	addStrikes := func(name string, s Strikes) {
		var median, longest time.Duration
		if sorted := slices.Sorted(slices.Values(s.Pauses)); len(sorted) > 0 {
			median, longest = sorted[len(sorted)/2], sorted[len(sorted)-1]
		}
		strikes = append(strikes, []string{name, grouped(s.All), grouped(s.AtLeader), grouped(s.LeaderChanges), millis(median), millis(longest), millis(s.SlowestReturn)})
	}
	for _, name := range slices.Sorted(maps.Keys(t.Faults)) {
		addStrikes(name, t.Faults[name])
	}
	addStrikes("all", t.Strikes())
	return [][][]string{calls, strikes}
}

// Markdown writes the tables.
func (t Totals) Markdown(w io.Writer) {
	for _, table := range t.Tables() {
		for i, row := range table {
			fmt.Fprintln(w, "|", strings.Join(row, " | "), "|")
			if i == 0 {
				fmt.Fprintln(w, "|---|"+strings.Repeat("--:|", len(row)-1))
			}
		}
		fmt.Fprintln(w)
	}
}

// grouped writes a count with commas between its thousands.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

// millis writes a duration in milliseconds, and nothing for 0.
func millis(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return grouped(int(d.Round(time.Millisecond).Milliseconds())) + " ms"
}
