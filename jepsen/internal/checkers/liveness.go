package checkers

import (
	"slices"
	"strings"

	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/liveness"
)

// LivenessCheck is the name of the findings of Liveness.
const LivenessCheck = "liveness"

// Liveness finds the sound majorities that were asked for liveness.GrantLimit, and granted no block in it.
func Liveness(majorities []history.Majority) (found []Finding) {
	for _, m := range majorities {
		if m.Wait() <= liveness.GrantLimit {
			continue
		}
		finding := failure(LivenessCheck, "from %.1fs on, %s were a sound majority, but granted no block in %s",
			m.Start.Seconds(), strings.Join(m.Nodes, ", "), liveness.GrantLimit)
		finding.Ops = slices.Clone(m.Calls[:min(len(m.Calls), len(m.Nodes))])
		found = append(found, finding)
	}
	return first(found)
}
