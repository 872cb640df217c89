package peers

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

// A Member is a node in Raft's configuration.
type Member struct {
	ID      string
	Address transport.Address
	Voter   bool
}

// Name returns the member's --name.
func (m Member) Name() string { return ident.NameOf(m.ID) }

// Members are in the order of their IDs.
type Members []Member

// MembersOf reads a configuration of Raft's.
func MembersOf(servers []raft.Server) Members {
	var all Members
	for _, s := range servers {
		all = append(all, Member{ID: string(s.ID), Address: transport.Address(s.Address), Voter: s.Suffrage == raft.Voter})
	}
	slices.SortFunc(all, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Where returns a new list of the members that pass a test.
func (all Members) Where(keep func(Member) bool) Members {
	return slices.DeleteFunc(slices.Clone(all), func(m Member) bool { return !keep(m) })
}

func (all Members) Voters() Members {
	return all.Where(func(m Member) bool { return m.Voter })
}

func (all Members) Without(id string) Members {
	return all.Where(func(m Member) bool { return m.ID != id })
}

func (all Members) Has(id string) bool {
	return slices.ContainsFunc(all, func(m Member) bool { return m.ID == id })
}

// Quorum returns how many of the voters make a majority.
func (all Members) Quorum() int { return len(all.Voters())/2 + 1 }

// Namesakes returns the other members that bear a node's name.
func (all Members) Namesakes(id string) Members {
	return all.Where(func(m Member) bool { return m.ID != id && m.Name() == ident.NameOf(id) })
}

// Find returns the one member that an operator means by a name or an ID.
func (all Members) Find(nameOrID string) (Member, error) {
	found := all.Where(func(m Member) bool { return m.ID == nameOrID })
	if len(found) == 0 {
		found = all.Where(func(m Member) bool { return m.Name() == nameOrID })
	}
	switch len(found) {
	case 0:
		return Member{}, problem.New(problem.NotFound, "no member is named %.100q; the members are %s", nameOrID, all.Names())
	case 1:
		return found[0], nil
	default:
		ids := found.list(func(m Member) string { return m.ID })
		return Member{}, problem.New(problem.Conflict, "%d members are named %q; give one of their IDs: %s", len(found), nameOrID, ids)
	}
}

// Names lists the members for a message.
func (all Members) Names() string { return all.list(Member.Name) }

func (all Members) list(label func(Member) string) string {
	labels := make([]string, len(all))
	for i, m := range all {
		labels[i] = label(m)
	}
	return strings.Join(labels, ", ")
}
