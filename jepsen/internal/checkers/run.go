package checkers

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	// RecoveryLimit is how soon after healing every node must serve again.
	RecoveryLimit = 15 * time.Second
	// minDonePerSecond is the least traffic, for each workload, that a run may pass on.
	minDonePerSecond = 20
)

// Run makes the checks that do not depend on the workload.
func Run(run *history.Run) []Finding {
	found := Liveness(run.Majorities)
	if run.Trouble != "" || !run.Complete {
		found = append(found, failure("run", "%s", cmp.Or(run.Trouble, "it did not reach its end")))
	}
	for _, name := range run.Workloads {
		found = slices.Concat(found, ExactCounts(run.Ops[name]), expectedReplies(run.Ops[name]))
	}
	if !run.Complete {
		return found
	}
	return slices.Concat(found, recovered(run.Strikes), equalStates(run), enoughTraffic(run), everyFaultStruck(run))
}

// expectedReplies finds replies that no fault excuses, such as a 404 or a 500.
func expectedReplies(ops []*history.Op) []Finding {
	excused := []int{0, http.StatusConflict, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	for _, op := range ops {
		if op.Outcome != history.Done && !slices.Contains(excused, op.Status) {
			finding := failure("expected replies", "%s answered %d %s", op.Scope, op.Status, op.Error)
			finding.Ops = []*history.Op{op}
			return []Finding{finding}
		}
	}
	return nil
}

func recovered(strikes []history.Strike) (found []Finding) {
	for _, s := range strikes {
		if !s.Piled && (s.Back == 0 || s.Back-s.Healed > RecoveryLimit) {
			found = append(found, failure("recovery", "not every node served within %s of healing the %s at %.1fs", RecoveryLimit, s.Fault, s.Start.Seconds()))
		}
	}
	return first(found)
}

func equalStates(run *history.Run) (found []Finding) {
	if len(run.States) != run.Nodes {
		return []Finding{failure("equal state", "%d of %d nodes gave a digest of their state", len(run.States), run.Nodes)}
	}
	for i := 1; i < len(run.States); i++ {
		a, b := run.States[i-1], run.States[i]
		switch {
		case a.Index != b.Index || a.Digest == "":
			found = append(found, failure("equal state", "%s and %s gave no digests to compare: they stopped at index %d and %d", a.Node, b.Node, a.Index, b.Index))
		case a.Digest != b.Digest:
			found = append(found, Violation("equal state", fmt.Sprintf("%s and %s hold different states at index %d", a.Node, b.Node, a.Index)))
		}
	}
	return found
}

func enoughTraffic(run *history.Run) (found []Finding) {
	if run.Archive { // a rate would count the time spent at a horizon, or with no cluster
		for generation := 1; generation <= run.Generations; generation++ {
			found = append(found, EnoughIssued(run.Workloads, run.Ops, generation)...)
		}
		return first(found)
	}
	need := max(1, int(run.Length.Seconds()*minDonePerSecond))
	for _, name := range run.Workloads {
		done := 0
		for _, op := range run.Ops[name] {
			if op.Outcome == history.Done {
				done++
			}
		}
		if done < need {
			found = append(found, failure("traffic", "only %d calls of %s were done; a run of this length needs %d", done, name, need))
		}
	}
	return found
}

func everyFaultStruck(run *history.Run) (found []Finding) {
	for _, name := range run.Faults {
		if !slices.ContainsFunc(run.Strikes, func(s history.Strike) bool { return s.Fault == name && s.Missed == "" }) {
			found = append(found, failure("faults", "%s never struck", name))
		}
	}
	return found
}
