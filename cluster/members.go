package cluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

// A member is a node in Raft's configuration.
type member struct {
	id      string
	address transport.Address
	voter   bool
}

// members are in the order of their IDs.
type members []member

func membersOf(servers []raft.Server) members {
	var all members
	for _, s := range servers {
		all = append(all, member{id: string(s.ID), address: transport.Address(s.Address), voter: s.Suffrage == raft.Voter})
	}
	slices.SortFunc(all, func(a, b member) int { return cmp.Compare(a.id, b.id) })
	return all
}

func (all members) where(keep func(member) bool) members {
	return slices.DeleteFunc(slices.Clone(all), func(m member) bool { return !keep(m) })
}

func (all members) voters() members { return all.where(func(m member) bool { return m.voter }) }

func (all members) without(id string) members {
	return all.where(func(m member) bool { return m.id != id })
}

func (all members) has(id string) bool { return len(all.without(id)) < len(all) }

func (all members) quorum() int { return len(all.voters())/2 + 1 }

// namesakes are the other members that bear a node's name.
func (all members) namesakes(id string) members {
	return all.where(func(m member) bool { return m.id != id && nameOf(m.id) == nameOf(id) })
}

// find returns the one member that an operator means by a name or an ID.
func (all members) find(nameOrID string) (member, error) {
	found := all.where(func(m member) bool { return m.id == nameOrID })
	if len(found) == 0 {
		found = all.where(func(m member) bool { return nameOf(m.id) == nameOrID })
	}
	switch len(found) {
	case 0:
		return member{}, problem.New(problem.NotFound, "no member is named %.100q; the members are %s", nameOrID, all.list(nameOf))
	case 1:
		return found[0], nil
	default:
		return member{}, problem.New(problem.Conflict, "%d members are named %q; give one of their IDs: %s",
			len(found), nameOrID, found.list(func(id string) string { return id }))
	}
}

func (all members) list(label func(id string) string) string {
	labels := make([]string, len(all))
	for i, m := range all {
		labels[i] = label(m.id)
	}
	return strings.Join(labels, ", ")
}
