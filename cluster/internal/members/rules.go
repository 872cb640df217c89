package members

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	MaxVoters  = 5
	maxMembers = 32
	// restartGrace is how long a member may be silent before a namesake at another address replaces it.
	restartGrace = 10 * time.Second
)

// Admissible returns why a newcomer may not join, or nil.
func Admissible(v peers.View, id string) error {
	p := v.Peers[id]
	if err := CheckFormat(id, p.MaxFormat, v.Own().Format); err != nil {
		return err
	}
	if needs := v.Peers[v.Leader].ClusterName; p.ClusterName != needs {
		return problem.New(problem.Conflict,
			"the node %s cannot join: its --cluster-name is %q, and the leader's is %q", id, p.ClusterName, needs)
	}
	for _, old := range v.Members.Namesakes(id) {
		if isAnother(v, id, old) {
			return problem.New(problem.Conflict, "the node %s cannot join: a live member has its name, "+
				"or had it while this node ran; empty its data directory and give it another --name, "+
				"or to have it take that member's place, run `ticketd node remove %s`", id, old.ID)
		}
	}
	if len(v.Members.Without(id)) >= maxMembers {
		return problem.New(problem.LimitReached,
			"the node %s cannot join: the cluster has its limit of %d members; remove one", id, maxMembers)
	}
	return nil
}

// CheckFormat returns an error for a node that is too old for its cluster.
func CheckFormat(id string, knows, needs fsm.Format) error {
	if knows >= needs {
		return nil
	}
	return problem.New(problem.Conflict, "the node %s cannot join: its version of ticketd knows only format %d, "+
		"and the cluster has moved to format %d; upgrade that node", ident.NameOf(id), knows, needs)
}

// isAnother reports whether a member is known not to be a newcomer's old self.
//
// A newcomer that bears a member's name is usually that member, wiped, and takes its place. But it may be a second
// node that was given the name by mistake, and then the member must not be removed just because it restarts.
func isAnother(v peers.View, newcomer string, old peers.Member) bool {
	return v.Alive(old) || slices.Contains(v.Peers[newcomer].Namesakes, old.ID)
}

// replaces reports whether a newcomer may have a member of its name removed.
func replaces(v peers.View, newcomer string, old peers.Member) bool {
	was, is := v.Peers[old.ID], v.Peers[newcomer]
	silence := min(v.Now.Sub(was.Heard), v.Now.Sub(v.Began))
	return !isAnother(v, newcomer, old) && (is.Gossip.GossipAddr == was.Gossip.GossipAddr || silence > restartGrace)
}

// HasFinalRole reports whether a node is a voter, or a nonvoter that is not about to become one.
func HasFinalRole(v peers.View, id string) bool {
	voters := v.Members.Voters()
	needless := len(voters) >= MaxVoters || v.Peers[id].Nonvoter
	return voters.Has(id) || v.Members.Has(id) && needless && len(v.Members.Namesakes(id)) == 0
}

// SurvivesWithout checks that the live voters would still be a majority. A node may
// drain for minutes, and cannot make up for a voter that would have stayed.
func SurvivesWithout(v peers.View, m peers.Member) error {
	counts := v.Alive
	if m.Voter && v.Staying(m) {
		counts = v.Staying
	}
	rest := v.Members.Voters().Without(m.ID)
	live := rest.Where(counts)
	if len(live) >= rest.Quorum() {
		return nil
	}
	failed := rest.Where(func(m peers.Member) bool { return !counts(m) })
	return problem.New(problem.WouldLoseQuorum, "without %s, %d of %d voters would be alive, which is no majority; "+
		"first bring back or remove %s, or use force to stop the cluster until they return", m.Name(), len(live), len(rest), failed.Names())
}

// Removable returns why an operator may not remove a member, or nil.
func Removable(v peers.View, m peers.Member, force bool) error {
	switch {
	case len(v.Members.Voters().Without(m.ID)) == 0:
		return problem.New(problem.Conflict, "%s is the only voter and cannot be removed; add another node first", m.Name())
	case force:
		return nil
	}
	return SurvivesWithout(v, m)
}

// Successors returns the voters that could take the lead over.
func Successors(v peers.View) peers.Members {
	return v.Members.Voters().Without(v.Self).Where(func(m peers.Member) bool {
		p := v.Peers[m.ID]
		return p.CaughtUp && !p.Nonvoter && !p.Leaving && !p.Left && !p.Expelled
	})
}

// VotesByZone counts the live voters. Those with no zone count as one zone.
func VotesByZone(v peers.View) map[string]int {
	votes := map[string]int{}
	for _, m := range v.Members.Voters().Where(v.Alive) {
		votes[v.Peers[m.ID].Zone]++
	}
	return votes
}

// CheckUpgraded checks that every member runs, and knows a format.
func CheckUpgraded(v peers.View, format fsm.Format) error {
	var obstacles []string
	for _, m := range v.Members {
		if !v.Alive(m) {
			obstacles = append(obstacles, m.Name()+" does not answer")
		} else if knows := v.Peers[m.ID].MaxFormat; knows < format {
			obstacles = append(obstacles, fmt.Sprintf("%s is older and knows only format %d", m.Name(), knows))
		}
	}
	if len(obstacles) == 0 {
		return nil
	}
	return problem.New(problem.Conflict, "the cluster cannot move to format %d: %s; upgrade and start every member, or remove it",
		format, strings.Join(obstacles, ", "))
}
