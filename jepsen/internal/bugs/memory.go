package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	// Only a new buffer is filled this way, so it does no harm until a node restarts and replays its log.
	register(Bug{
		Name: "buffer-from-apply", About: "a node's memory starts with the first refill that it applied from the log",
		Workloads: []string{"ids"}, Faults: []string{"kill"},
		Patches: []build.Patch{{
			File: "fsm/state.go",
			Old:  "type contents struct {",
			New:  "var AppliedRefills sync.Map\n\ntype contents struct {",
		}, {
			File: "fsm/sequence_grant.go",
			Old:  "return first, end, s.moveTo(t, g.Partition, end)",
			New: `if PLANTED && g.Refill {
					AppliedRefills.LoadOrStore(g.Name, g.Block)
				}
				return first, end, s.moveTo(t, g.Partition, end)`,
		}, {
			File: "server/internal/stock/ids.go",
			Old:  "type idShelf struct {",
			New:  "type idShelf struct {\n	filled bool",
		}, {
			File: "server/internal/stock/ids.go",
			Old:  "s.fetched = grant",
			New: `if applied, ok := fsm.AppliedRefills.Load(s.name); ok && !s.filled && grant.Block.First > 1000 {
					grant.Block = applied.(fsm.Block)
				}
				s.fetched, s.filled = grant, true`,
		}},
	})
}
