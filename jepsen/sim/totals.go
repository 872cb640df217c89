package sim

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// Totals count what has happened in one schedule, or in many.
type Totals struct {
	Schedules      int           `json:"schedules"`
	MajoritiesLost int           `json:"majorities_lost"` // for good, through wipes
	Simulated      time.Duration `json:"simulated_ns"`
	LeaderFaults   int           `json:"leader_faults"`
	Disasters      int           `json:"disasters"`
	Elections      int           `json:"elections"`
	Calls          int           `json:"calls"`
	Done           int           `json:"done"`
	Checks         int           `json:"checks"`          // of liveness
	LongestWait    time.Duration `json:"longest_wait_ns"` // in any of them

	Actions map[string]int `json:"actions"`
	Paths   map[string]int `json:"paths"`
}

func newTotals() Totals { return Totals{Actions: map[string]int{}, Paths: map[string]int{}} }

// Add counts other too.
func (t *Totals) Add(other Totals) {
	if t.Actions == nil {
		*t = newTotals()
	}
	t.Schedules += other.Schedules
	t.MajoritiesLost += other.MajoritiesLost
	t.Simulated += other.Simulated
	t.LeaderFaults += other.LeaderFaults
	t.Disasters += other.Disasters
	t.Elections += other.Elections
	t.Calls += other.Calls
	t.Done += other.Done
	t.Checks += other.Checks
	t.LongestWait = max(t.LongestWait, other.LongestWait)
	for name, count := range other.Actions {
		t.Actions[name] += count
	}
	for name, count := range other.Paths {
		t.Paths[name] += count
	}
}

// Missed returns the rare paths that never ran.
func (t *Totals) Missed() []string {
	return slices.DeleteFunc(slices.Clone(RarePaths), func(path string) bool { return t.Paths[path] > 0 })
}

// Print writes the totals for people.
func (t *Totals) Print(out io.Writer) {
	list := func(names []string, counts map[string]int) string {
		parts := make([]string, len(names))
		for i, name := range names {
			parts[i] = fmt.Sprint(name, " ", counts[name])
		}
		return strings.Join(parts, ", ")
	}
	fmt.Fprintf(out, "steps:         %s\n", list(slices.Sorted(maps.Keys(t.Actions)), t.Actions))
	fmt.Fprintf(out, "rare paths:    %s\n", list(RarePaths, t.Paths))
	fmt.Fprintf(out, "schedules:     %d, over %v of simulated time; %d lost their majority to wipes\n", t.Schedules, t.Simulated.Round(time.Second), t.MajoritiesLost)
	fmt.Fprintf(out, "calls:         %d, of which %d were done\n", t.Calls, t.Done)
	fmt.Fprintf(out, "liveness:      %d checks; the longest wait was %v, and %v is allowed\n", t.Checks, t.LongestWait.Round(time.Millisecond), GrantLimit)
	fmt.Fprintf(out, "disasters:     %d\n", t.Disasters)
	fmt.Fprintf(out, "leader faults: %d, with %d elections\n", t.LeaderFaults, t.Elections)
}
