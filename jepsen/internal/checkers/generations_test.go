package checkers

import (
	"testing"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

func TestOnlyUniquenessHoldsAcrossGenerations(t *testing.T) {
	alias := texts("a")
	alias.Kind = history.KindAlias
	wantChecks(t, AcrossGenerations([]calls{{block(5, 6, 1, 10)}, {block(1, 2, 500, 510)}}))
	wantChecks(t, AcrossGenerations([]calls{{keyed(block(1, 2, 1, 10)), keyed(block(3, 4, 1, 10))}, {keyed(block(5, 6, 11, 20))}}))
	wantChecks(t, AcrossGenerations([]calls{{alias}, {texts("a")}}))
	wantChecks(t, AcrossGenerations([]calls{{block(1, 2, 1, 10)}, {}, {block(3, 4, 10, 20)}}), "unique")
	wantChecks(t, AcrossGenerations([]calls{{texts("a")}, {texts("a")}}), "unique")
}

func TestRolledBackDisksMayShowAnOldStateButNotIssueFromIt(t *testing.T) {
	granted, read, again := block(1, 2, 1, 10), marked(history.KindRead, 3, 4, 1), block(5, 6, 1, 10)
	wantChecks(t, RealTimeOrder(WithoutStaleReads(calls{granted, read})), "real-time order")
	read.RolledBack, again.RolledBack = true, true
	wantChecks(t, RealTimeOrder(WithoutStaleReads(calls{granted, read})))
	wantChecks(t, Unique(WithoutStaleReads(calls{granted, again})), "unique")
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
