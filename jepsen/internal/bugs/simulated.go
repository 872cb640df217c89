package bugs

import (
	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/catalog"
)

// Simulated holds the bugs that the simulator must find from random schedules.
// Each takes a history too long for real processes to stumble on.
var Simulated = catalog.New[Bug]("simulated bug")

func init() {
	for _, bug := range []Bug{{
		Name: "second-founding", About: "a seed counts as answered if any of its addresses answers, and only the founder's own seeds count",
		Sign: "founded a cluster",
		Patches: []build.Patch{
			{File: "cluster/internal/gossip/gossip.go", Old: "return seed\n", New: "if seed.Answered > 0 {\nseed.Silent = nil\n}\nreturn seed\n"},
			{File: "cluster/health.go", Old: "*h.discovery.silentSeeds.Load()", New: "nil"},
		},
	}, {
		Name: "raft-transfer", About: "the lead is handed over by Raft's own transfer, which can block for good",
		Sign: "leadership transfer in progress",
		Patches: []build.Patch{{
			File: "cluster/internal/elections/transfer.go",
			Old:  "if e.Raft.Leads(term) && e.holdsLog(target, term) && e.promptElection(target, term) {",
			New: `if e.Raft.Leads(term) {
				_ = wait.Future(e.ctx, e.Raft.LeadershipTransferToServer(raft.ServerID(target.ID), raft.ServerAddress(target.Address)))`,
		}},
	}, {
		Name: "unknown-candidate", About: "a node refuses its vote to a candidate that joined while it was away",
		Sign:    "request since node is not",
		Patches: []build.Patch{{File: "transport/raft.go", Old: "t.vouchFor(candidate)\n", New: ""}},
	}, {
		Name: "tail-at-snapshot", About: "a follower keeps uncommitted entries that reach the index of a snapshot which it is sent",
		Sign: "previous log term mis-match",
		Patches: []build.Patch{
			{File: "cluster/internal/consensus/machine.go", Old: "var entry raft.Log",
				New: "if last, _ := log.LastIndex(); last >= snapshot.Index {\nreturn nil\n}\nvar entry raft.Log"},
			{
				File: "cluster/open.go",
				Old:  "return index <= n.store.Identity().Snapshot.Index",
				New:  "return index <= n.store.Identity().Snapshot.Index && n.store.GetLog(index, new(raft.Log)) != nil",
			},
		},
	}, {
		Name: "raise-before-record", About: "a horizon is raised before the archive has stored its record",
		Checks: []string{"unique"},
		// The early raise, known by its time of 0, moves only the horizons. If it also counted the record
		// as stored, the leader would refuse an archive that lacks it, and stall before any ID came twice.
		Patches: []build.Patch{{
			File: "cluster/archive/record.go",
			Old:  "if err := t.store(record); err != nil || disabling {",
			New: `early := *record
				early.NowMS = 0
				for _, raise := range early.Raises() {
					_ = t.apply(raise)
				}
				if err := t.store(record); err != nil || disabling {`,
		}, {
			File: "fsm/horizon.go",
			Old:  "a.Recorded, a.RecordedMS, a.Unchecked, a.Untold = r.mark.Number, r.atMS, false, false",
			New:  "if r.atMS != 0 {\na.Recorded, a.RecordedMS, a.Unchecked, a.Untold = r.mark.Number, r.atMS, false, false\n}",
		}},
	}, {
		Name: "later-length-unseen", About: "an alias of a length that the space has yet to reach is kept as a word, which no draw looks at",
		Checks: []string{"unique", "lost answer"}, // it can also be claimed again
		Patches: []build.Patch{{
			File: "fsm/codespace_lengths.go",
			Old:  "i >= 0 && i < len(ls.all) {",
			New:  "i >= 0 && i <= ls.current {",
		}},
	}, {
		Name: "takeover-unseen", About: "a leader uses its record without looking again for a takeover",
		Checks: []string{"unique"},
		Patches: []build.Patch{{
			File: "cluster/internal/archive/archive.go",
			Old:  "case slices.Contains(found[3:], true):",
			New:  "case false:",
		}},
	}, {
		Name: "ack-not-held", About: "a follower's acknowledgement counts before the leader's own copy is synced",
		Checks:  []string{"replicas"},
		Patches: []build.Patch{{File: "transport/raft.go", Old: "return t.holdBack(args, reply)", New: "return nil"}},
	}} {
		Simulated.Add(bug.Name, bug)
	}
}
