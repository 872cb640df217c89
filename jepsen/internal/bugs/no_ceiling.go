package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	register(Bug{
		Name:  "no-ceiling",
		About: "a lease starts at the leader's clock, whatever its worker's last holder has stamped",
		Patches: []build.Patch{{
			File: "fsm/snowflake_slots.go",
			Old:  "return first.worker, f.slots[i].UntilMS, nil",
			New:  "if PLANTED { return first.worker, 0, nil }\nreturn first.worker, f.slots[i].UntilMS, nil",
		}},
		Workloads: []string{"snowflakes"},
		Faults:    []string{"pause"},
	})
}
