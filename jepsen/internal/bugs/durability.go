package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	register(Bug{
		Name: "reply-before-commit", About: "the leader answers from a copy of its state, and commits afterwards",
		Workloads: []string{"partitions"}, Faults: []string{"kill"},
		Patches: []build.Patch{{
			File: "cluster/leadership.go",
			Old:  "future := l.raft.Apply(",
			New: `if PLANTED {
					guess := fsm.New()
					saved, index := l.state.Snapshot()
					_ = guess.Restore(saved)
					early, _ := guess.Apply(index+1, data)
					for i, result := range early[len(early)-len(batch):] {
						batch[i].Finish(transport.Answered, result)
						batch[i].Finish = func(transport.Fate, []byte) {}
					}
				}
				future := l.raft.Apply(`,
		}},
	})
	register(Bug{
		Name: "no-fsync", About: "the log is written but never synced",
		Workloads: []string{"partitions"}, Faults: []string{"power"},
		Patches: []build.Patch{{File: "cluster/internal/store/osdisk.go", Old: "raftboltdb.Options{", New: "raftboltdb.Options{NoSync: PLANTED,"}},
	})
	register(Bug{
		Name: "snapshot-drops-counter", About: "snapshots leave out the counters of partitions",
		Workloads: []string{"partitions"}, Faults: []string{"compact"},
		Patches: []build.Patch{{File: "fsm/sequence.go", Old: "s.partitions.Fields(c)", New: "if PLANTED { new(table.Table).Fields(c) } else { s.partitions.Fields(c) }"}},
	})
	register(Bug{
		Name: "no-recipient-check", About: "a wiped node answers the peers that dial its old self",
		Workloads: []string{"partitions"}, Faults: []string{"wipe-witness"},
		Patches: []build.Patch{{File: "transport/handshake.go", Old: "case h.to != self.ID:", New: "case h.to != self.ID && !PLANTED:"}},
	})
}
