package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	register(Bug{
		Name:  "serve-before-commit",
		About: "a node serves the codes that it picked while their commit is still on its way",
		Patches: []build.Patch{{
			File: "server/internal/service/internal/codestock/picker.go",
			Old:  "err = p.Node.Do(ctx, take)",
			New: `if PLANTED {
					sent := *take
					go p.Node.Do(ctx, &sent)
					take.Remaining = p.remaining
				} else {
					err = p.Node.Do(ctx, take)
				}`,
		}},
		Workloads: []string{"codes"},
		Faults:    []string{"kill"},
	})
}
