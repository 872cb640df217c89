package members

import (
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
)

func TestWhenALonerIssuesNothing(t *testing.T) {
	served := gossip.Seed{Name: "a", Strangers: []gossip.Member{{Cluster: "other"}}}
	untried := gossip.Seed{Name: "a", Strangers: []gossip.Member{{Cluster: "other", Untried: true}}}
	silent, wiped := gossip.Seed{Name: "a", Silent: []string{"a"}}, gossip.Seed{Name: "a"}
	fresh, late := Loner{Untried: true}, Loner{Untried: true, Forerunners: []string{"a"}}
	for name, c := range map[string]struct {
		loner      Loner
		seed       gossip.Seed
		reason     string
		remembered bool
	}{
		"a silent seed":                     {fresh, silent, "", false},
		"a seed with no other cluster":      {fresh, wiped, "", false},
		"two that start together":           {fresh, untried, "while a, in its --join", true},
		"the one that served first":         {Loner{}, untried, "while a, in its --join", false},
		"two that have served":              {Loner{}, served, "while a, in its --join", false},
		"the cluster that it was made from": {Loner{Untried: true, Predecessors: []string{"other"}}, served, "while a, in its --join", false},
		"a drill":                           {fresh, gossip.Seed{Name: "a", Strangers: []gossip.Member{{Cluster: "drill-1"}}}, "", false},
		"a latecomer":                       {fresh, served, "in service first", true},
		"a forerunner falls silent":         {late, silent, "in service first", true},
		"a forerunner is wiped":             {late, wiped, "", false},
		"a forerunner leaves --join":        {late, gossip.Seed{Name: "b", Silent: []string{"b"}}, "", false},
	} {
		reason, forerunners := c.loner.Rivals([]gossip.Seed{c.seed, {Name: "quiet", Silent: []string{"quiet"}}})
		if !strings.Contains(reason, c.reason) || (reason == "") != (c.reason == "") || slices.Contains(forerunners, "a") != c.remembered {
			t.Errorf("%s: %q, and it remembers %v", name, reason, forerunners)
		}
	}
}

func TestARivalThatServesAndDiesBetweenTwoAskingsIsRemembered(t *testing.T) {
	loner := Loner{Untried: true}
	_, loner.Forerunners = loner.Rivals([]gossip.Seed{{Name: "a", Strangers: []gossip.Member{{Cluster: "other", Untried: true}}}})
	if reason, _ := loner.Rivals([]gossip.Seed{{Name: "a", Silent: []string{"a"}}}); !strings.Contains(reason, "in service first") {
		t.Errorf("once the rival is silent, the reason to wait is %q", reason)
	}
}
