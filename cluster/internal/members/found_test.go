package members

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/cluster/internal/peers/peerstest"
)

func TestWhenAnEmptyNodeFoundsOrJoinsACluster(t *testing.T) {
	// E stands for an empty node that expects three and sees a, b and c.
	expand := strings.NewReplacer("E", "empty=3 sees=a-1+b-1+c-1", "FOUR", "empty=3 sees=a-1+b-1+c-1+d-1")
	for _, c := range []struct{ nodes, want string }{
		{"a E, b E, c E", "found [a-1 b-1 c-1] at format 3"},
		{"a E, b E, c E knows=2", "found [a-1 b-1 c-1] at format 2"},
		{"a FOUR, b FOUR, c FOUR, d FOUR", "found [a-1 b-1 c-1] at format 3"},
		{"a E, a0 empty --nonvoter, b E, c E", "found [a-1 b-1 c-1] at format 3"},

		{"a E, b E", "2 of the 3 nodes"},
		{"a E, b E, c E --nonvoter", "2 of the 3 nodes"},
		{"a E, b-1 E, b-2 E", "two nodes are named b"},
		{"a E, b E, c FOUR", "do not all see each other"},
		{"a E, b E, c E mute", "c gossips, but does not answer"},
		{"a E, b E, c E empty=5", "c has --bootstrap-expect 5"},
		{"a E, b E, c E cluster-name=staging", `c has --cluster-name "staging"`},
		{"a E silent-seed=x:1, b E, c E", "no answer from x:1"},
		{"a E, b E, c E silent-seed=x:1", "c has no answer from x:1"},
		{"a E, b E, c E, d empty --nonvoter silent-seed=x:1", "d has no answer from x:1"},
		{"a E lacks-archive", "a listens beyond loopback"},
		{"a E, b E, c E lacks-archive", "c listens beyond loopback"},
		{"a E --nonvoter, b E, c E, d E", "none of the nodes in --join is in a cluster"},
		{"a empty, b E, c E", "none of the nodes in --join is in a cluster"},

		{"a E, b E, c E, d", "join ours"},
		{"a E lacks-archive, b", "join ours"},
		{"a E silent-seed=x:1, b", "join ours"},
		{"a E, b, c cluster=other", "several clusters, ours and other"},
		{"a E, b cluster-name=live", `a cluster named "live"`},
		{"a E cluster-name=live, b, c cluster-name=live", "join ours"},
		{"a new, b", "has not admitted"},
	} {
		entry, err := Enter(peerstest.View(expand.Replace(c.nodes)), true)
		got := "join " + entry.Join
		if err != nil {
			got = err.Error()
		} else if entry.Join == "" {
			got = fmt.Sprintf("found %v at format %d", PossibleFounders(entry.Founders), entry.Format)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: %q, want %q", c.nodes, got, c.want)
		}
	}
}

func TestANodeWithNeitherSeedsNorAnExpectationWaitsToBeAdded(t *testing.T) {
	_, err := Enter(peerstest.View("a empty at=x:1, b"), false)
	if err == nil || !strings.Contains(err.Error(), "ticketd node add x:1") {
		t.Errorf("got %v", err)
	}
}
