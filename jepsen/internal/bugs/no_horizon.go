package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	register(Bug{
		Name: "restore-ignores-horizons", About: "a restore goes on from the archive's backup and journal, and not from its horizons",
		// Not `blocks`, whose advances keep the journal so fresh that a horizon is rarely needed.
		Workloads: []string{"ids"}, Faults: []string{"restore"},
		Patches: []build.Patch{{
			File: "fsm/skip.go",
			Old:  "skip := skipFor(b.kind, b.name)",
			New:  "skip := skipFor(b.kind, b.name)\nif PLANTED { skip.ToHorizon, skip.CheckHorizon = false, false }",
		}},
	})
}
