package checkers

import (
	"testing"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// inGenerations numbers the calls' generations.
func inGenerations(generations ...calls) (all calls) {
	for i, own := range generations {
		for _, op := range own {
			op = new(*op)
			op.Generation = i + 1
			all = append(all, op)
		}
	}
	return all
}

func TestNoValueComesFromTwoGenerations(t *testing.T) {
	check := func(generations ...calls) []Finding {
		return Generations(inGenerations(generations...), Sequence, false)
	}
	alias := texts("a")
	alias.Kind = history.KindAlias
	wantChecks(t, check(calls{block(5, 6, 1, 10)}, calls{block(1, 2, 500, 510)}))
	wantChecks(t, check(calls{keyed(block(1, 2, 1, 10)), keyed(block(3, 4, 1, 10))}, calls{keyed(block(5, 6, 11, 20))}))
	wantChecks(t, check(calls{block(1, 2, 1, 10)}, calls{}, calls{block(3, 4, 10, 20)}), "unique")
	wantChecks(t, check(calls{alias}, calls{texts("a")}), "unique")
	wantChecks(t, check(calls{{Kind: history.KindRecheck, Lost: "a token works again"}}), "lost answer")
}

func TestAnExactRestoreChangesNothing(t *testing.T) {
	check := func(generations ...calls) []Finding {
		return Generations(inGenerations(generations...), Sequence, true)
	}
	wantChecks(t, check(calls{keyed(block(1, 2, 1, 10))}, calls{keyed(block(5, 6, 1, 10)), block(7, 8, 11, 20)}))
	wantChecks(t, check(calls{keyed(block(1, 2, 1, 10))}, calls{keyed(block(5, 6, 11, 20))}), "one key, one reply")
	wantChecks(t, check(calls{marked(history.KindRead, 1, 2, 11)}, calls{marked(history.KindRead, 3, 4, 1)}), "real-time order")
	// The old cluster is left running, and answers late with what the archive holds.
	wantChecks(t, check(calls{marked(history.KindRead, 7, 8, 1)}, calls{block(3, 4, 1, 10)}))
}

func TestAGenerationThatIssuesTooLittleFailsTheRun(t *testing.T) {
	run := &history.Run{Archive: true, Generations: 2, Complete: true, Workloads: []string{"w"}, Ops: map[string]calls{}}
	add := func(generation int, kind string, count int) {
		for range count {
			op := block(1, 2, 1, 1)
			op.Generation, op.Kind = generation, kind
			run.Ops["w"] = append(run.Ops["w"], op)
		}
	}
	wantChecks(t, Run(run), "traffic")
	add(1, "ids", 1000)
	add(1, "stamp", minIssuing)
	add(2, "ids", 1000)
	wantChecks(t, Run(run), "traffic")
	add(2, "stamp", minIssuing-1)
	wantChecks(t, Run(run), "traffic")
	add(2, "stamp", 1)
	wantChecks(t, Run(run))
}
