package members

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/peers/peerstest"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

func describe(steps []Step) string {
	verbs := map[Action]string{Admit: "admit", Promote: "promote", Demote: "demote", Expel: "expel"}
	var texts []string
	for _, step := range steps {
		texts = append(texts, verbs[step.Action]+" "+step.Member.ID)
	}
	return strings.Join(texts, ", ")
}

func TestWhatALeaderDoesNextAboutItsMembers(t *testing.T) {
	const zoned = "a zone=x, b zone=x, c zone=x, d zone=y, "
	for _, c := range []struct{ about, nodes, want string }{
		{"all is well", "a, b, c", ""},
		{"a newcomer", "a, b, c, d new", "admit d-1"},
		{"one that has not adopted the cluster", "a, b, c, d empty", ""},
		{"one that does not answer", "a, b, c, d new mute", ""},
		{"one that is stopping", "a, b, c, d new leaving", ""},
		{"one that was removed", "a, b, c, d new expelled", ""},
		{"a nonvoter has caught up", "a, b, c, d spare", "promote d-1"},
		{"one has not", "a, b, c, d spare lags", ""},
		{"one is stopping", "a, b, c, d spare leaving", ""},
		{"one must not vote", "a, b, c, d spare --nonvoter", ""},
		{"five voters are enough", "a, b, c, d, e, f spare", ""},
		{"the zone with the fewest votes comes first", "a zone=x, b spare zone=x, c spare zone=y", "promote c-1"},

		{"a removal that got half way", "a, b, c expelled", "expel c-1"},
		{"one that would cost the majority", "a, b dead, c expelled", ""},

		{"a wiped node at its old address", "a, b, c-1 dead at=x, c-2 spare at=x", "expel c-1, promote c-2"},
		{"at another, while the member may be restarting", "a, b, c-1 dead=9, c-2 spare", ""},
		{"at another, later", "a, b, c-1 dead=11, c-2 spare", "expel c-1, promote c-2"},
		{"a namesake that ran beside the member", "a, b, c-1 dead=11, c-2 spare met=c-1", ""},
		{"a wiped node, with too few others alive", "a, b dead, c-1 dead=11, c-2 spare", ""},
		{"a wiped nonvoter", "a, b, c-1 spare dead=11, c-2 spare --nonvoter", "expel c-1"},

		{"a voter with --nonvoter", "a, b, c --nonvoter", "demote c-1"},
		{"while another drains", "a, b leaving, c --nonvoter", ""},
		{"while another is dead", "a, b dead, c --nonvoter", ""},
		{"if the leader has it too", "a --nonvoter, b --nonvoter, c --nonvoter", ""},

		{"a spare would spread the votes", zoned + "e zone=y, f spare zone=z", "demote b-1"},
		{"but a voter is silent", zoned + "e zone=y dead, f spare zone=z", ""},
		{"it would only move the imbalance", zoned + "e zone=y, f spare zone=y", ""},
		{"it has no zone", zoned + "e zone=y, f spare", ""},
	} {
		planner := Planner{PromoteAfter: time.Minute}
		if steps, _ := planner.Next(peerstest.View(c.nodes)); describe(steps) != c.want {
			t.Errorf("%s: %q, want %q", c.about, describe(steps), c.want)
		}
	}
}

func TestASilentVoterKeepsItsVoteWithoutASpareOrBeforeItsTime(t *testing.T) {
	const silent, answers = "a, b, c, d, e dead", "a, b, c, d, e"
	for _, c := range []struct {
		about string
		views []string // half of --promote-after apart
		spare string
		want  string
	}{
		{"its time has come", []string{silent, silent, silent}, ", f spare", "demote e-1"},
		{"before its time", []string{silent, silent}, ", f spare", ""},
		{"it answered in between", []string{silent, answers, silent, silent}, ", f spare", ""},
		{"no spare", []string{silent, silent, silent}, "", ""},
		{"the spare must not vote", []string{silent, silent, silent}, ", f spare --nonvoter", ""},
		{"the spare lags", []string{silent, silent, silent}, ", f spare lags", ""},
	} {
		planner := Planner{PromoteAfter: time.Minute}
		var steps []Step
		for i, nodes := range c.views {
			v := peerstest.View(nodes + c.spare)
			v.Now = v.Now.Add(time.Duration(i) * 30 * time.Second)
			steps, _ = planner.Next(v)
		}
		if describe(steps) != c.want {
			t.Errorf("%s: %q, want %q", c.about, describe(steps), c.want)
		}
	}
}

func TestWhyANewcomerIsKeptOut(t *testing.T) {
	full := "a"
	for i := range maxMembers - 1 {
		full += fmt.Sprintf(", m%02d spare --nonvoter", i)
	}
	for nodes, want := range map[string]string{
		"a, b new knows=2":                                       "knows only format 2",
		"a cluster-name=live, b new":                             `the leader's is "live"`,
		"a, b new cluster-name=staging":                          `its --cluster-name is "staging"`,
		"a, b-1, b-2 new":                                        "a live member has its name",
		"a, b-1 dead=60, b-2 new met=b-1, c, d spare --nonvoter": "or had it while this node ran",
		full + ", z new":                                         "its limit of 32 members",
	} {
		steps, refusals := new(Planner).Next(peerstest.View(nodes))
		if len(steps) > 0 || len(refusals) != 1 || !strings.Contains(refusals[0].Error(), want) {
			t.Errorf("%s: %q, %v", nodes, describe(steps), refusals)
		}
	}
}

func TestNoLiveVoterIsGivenUpWhileAnotherDrains(t *testing.T) {
	for _, c := range []struct {
		nodes   string // b is to be removed
		force   bool
		refusal problem.Code
	}{
		{nodes: "a, b, c"},
		{nodes: "a, b dead, c"},
		{nodes: "a, b leaving, c leaving"},
		{nodes: "a, b, c leaving", refusal: problem.WouldLoseQuorum},
		{nodes: "a, b, c dead", refusal: problem.WouldLoseQuorum},
		{nodes: "a, b, c dead", force: true},
		{nodes: "a spare, b", force: true, refusal: problem.Conflict},
	} {
		v := peerstest.View(c.nodes)
		err := Removable(v, v.Members[1], c.force)
		if (err == nil) != (c.refusal == "") || err != nil && !problem.Is(err, c.refusal) {
			t.Errorf("%s: %v", c.nodes, err)
		}
	}
}

func TestWhoMayTakeTheLeadOver(t *testing.T) {
	v := peerstest.View("a, b dead, c lags, d leaving, e --nonvoter, f expelled, g spare, h")
	if got := Successors(v).Names(); got != "h" {
		t.Errorf("got %q", got)
	}
}

func TestAnUpgradeIsFinishedOnlyIfEveryMemberRunsAndKnowsTheFormat(t *testing.T) {
	if err := CheckUpgraded(peerstest.View("a, b, c spare, d new knows=2"), fsm.NewestFormat); err != nil {
		t.Error(err)
	}
	err := CheckUpgraded(peerstest.View("a, b dead, c spare knows=2"), fsm.NewestFormat)
	if !problem.Is(err, problem.Conflict) || !strings.Contains(err.Error(), "b does not answer, c is older") {
		t.Errorf("got %v", err)
	}
}
