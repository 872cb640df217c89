package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	for _, bug := range []Bug{{
		Name: "reply-before-record", About: "a reply does not wait until the archive has its entry",
		Patches: []build.Patch{{
			File: "cluster/archive/replies.go",
			Old:  "	j := &t.journal\n	j.mu.Lock()\n	waits :=",
			New:  "	finish(held.Result())\nfinish = func([]byte) {}\nj := &t.journal\nj.mu.Lock()\nwaits :=",
		}},
	}, {
		Name: "repeat-does-not-wait", About: "a new leader answers at once with what the last one committed, though the archive may lack it",
		Patches: []build.Patch{{
			File: "cluster/archive/replies.go",
			Old:  "	j := &t.journal\n	j.mu.Lock()\n	waits :=",
			New:  "	if held.Index() <= t.inherited {\nfinish(held.Result())\nfinish = func([]byte) {}\n}\nj := &t.journal\nj.mu.Lock()\nwaits :=",
		}, {
			File: "cluster/archive/term.go", Old: "type Term struct {", New: "type Term struct {\ninherited uint64",
		}, {
			File: "cluster/archive/term.go", Old: "t.journal.open(", New: "t.inherited = k.state.Index()\nt.journal.open(",
		}},
	}, {
		Name: "no-jump", About: "after a crash of most nodes, counters go on from where their disks have them",
		Checks: []string{"unique"},
		Patches: []build.Patch{{
			File: "cluster/archive/term.go", Old: "electors == Crashed && t.state.Journalling()", New: "false",
		}},
	}} {
		bug.NeedsDisaster = true
		Simulated.Add(bug.Name, bug)
	}
}
