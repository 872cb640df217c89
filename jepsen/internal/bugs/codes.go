package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	register(Bug{
		Name:  "serve-before-commit",
		About: "a node serves the codes that it picked while their commit is still on its way",
		Patches: []build.Patch{{
			File: "server/internal/stock/picker.go",
			Old:  "err = p.node.Do(ctx, take)",
			New: `if PLANTED {
					sent := *take
					go p.node.Do(ctx, &sent)
					take.Remaining = p.remaining
				} else {
					err = p.node.Do(ctx, take)
				}`,
		}},
		Workloads: []string{"codes"},
		Faults:    []string{"kill"},
	})
	register(Bug{
		Name:  "growth-forgets-aliases",
		About: "a space that has grown draws the aliases that were claimed before max_length allowed their length",
		Patches: []build.Patch{{
			File: "fsm/codespace_draw.go",
			Old:  "if l.hasWords {",
			New:  "if l.hasWords && !PLANTED {",
		}},
		Workloads: []string{"codes"},
		Faults:    []string{"kill"},
	})
}
