package overview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/peers/peerstest"
)

func TestWhatAnOverviewCountsAndWarnsOf(t *testing.T) {
	for _, c := range []struct {
		nodes   string
		spare   int
		warning string
	}{
		{"a, b, c, d spare, e new", 1, ""},
		{"a, b, c dead", 0, "missing: c"},
		{"a, b dead, c dead", -1, "no majority, so nothing can be granted; missing: b, c"},
		{"a, b, c lags", 0, "c is more than 1s behind"},
		{"a, b lags, c lags", 0, "b is more than 1s behind"},
		{"a, b, c, d", 1, "4 voters survive no more failures than 3"},
		{"a --nonvoter, b --nonvoter, c --nonvoter", 1, "despite --nonvoter: a, b, c"},
		{"a, b, c knows=2", 1, "knows only format 2"},
		{"a empty", -1, "in no cluster yet"},
	} {
		o := Of(peerstest.View(c.nodes), peers.Clocks{})
		warnings := strings.Join(o.Warnings, "\n")
		if o.FailuresToSpare != c.spare || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s: %d to spare, and the warnings %q", c.nodes, o.FailuresToSpare, warnings)
		}
	}
}

func TestANodeThatHasStoppedItselfIsNotBlamedOnFirewalls(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		v := peerstest.View("a, b, c")
		id := v.Members[1].ID
		p := v.Peers[id]
		p.Removed, p.UnreachedSince = stopped, p.Heard.Add(-unreachableAfter)
		v.Peers[id] = p
		if warnings := Unreachable(v); (len(warnings) == 0) != stopped {
			t.Errorf("stopped %v: %q", stopped, warnings)
		}
	}
}

func TestWhetherAClusterSurvivesTheLossOfAZone(t *testing.T) {
	for nodes, want := range map[string]string{
		"a zone=x, b zone=y, c zone=z":      "true",
		"a zone=x, b zone=x, c zone=z":      "false",
		"a zone=x, b zone=y, c zone=z dead": "false",
		"a zone=x, b zone=y, c":             "unknown", // the third may be in x or y
	} {
		got := "unknown"
		if survives := Of(peerstest.View(nodes), peers.Clocks{}).SurvivesZoneLoss; survives != nil {
			got = fmt.Sprint(*survives)
		}
		if got != want {
			t.Errorf("%s: %s", nodes, got)
		}
	}
}
