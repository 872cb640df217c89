package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	register(Bug{
		Name: "hung-leader-stays", About: "a leader whose disk hangs neither hands over, falls silent nor exits",
		Workloads: []string{"partitions"}, Faults: []string{"disk-hang"}, Stalls: true,
		Patches: []build.Patch{
			{File: "cluster/internal/elections/transfer.go", Old: "func (e *Elections) watchDisk() {",
				New: "func (e *Elections) watchDisk() {\nif PLANTED { return }"},
			{File: "cluster/internal/elections/transfer.go", Old: "func (e *Elections) MayLead() bool {",
				New: "func (e *Elections) MayLead() bool {\nif PLANTED { return true }"},
			{File: "cluster/internal/store/store.go", Old: "watchdog(hungWrite, func() {", New: "watchdog(hungWrite, func() {\nif PLANTED { return }"},
		},
	})
}
