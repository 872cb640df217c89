// Package peerstest writes views as text, for tables of tests.
package peerstest

import (
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/fsm"
)

// View reads nodes that are separated by commas, such as "a, b dead, c spare zone=x". The first is the node itself, and leads.
// Each is a healthy voter of the cluster "ours", unless words after its name say otherwise.
// A name without a dash gets "-1" to make it an ID. Give them in the order of their IDs.
func View(text string) peers.View {
	now := time.Unix(1_800_000_000, 0)
	v := peers.View{Began: now.Add(-time.Hour), Now: now, Peers: map[string]peers.Peer{}}
	for spec := range strings.SplitSeq(text, ",") {
		words := strings.Fields(spec)
		id := words[0]
		if !strings.Contains(id, "-") {
			id += "-1"
		}
		n := node{voter: true, Peer: peers.Peer{Heard: now, Answers: true, CaughtUp: true, Gossip: gossip.Member{ID: id, GossipAddr: id}}}
		n.Report = peers.Report{Cluster: "ours", Member: true, Format: fsm.NewestFormat, MaxFormat: fsm.NewestFormat}
		for _, word := range words[1:] {
			n.apply(word)
		}
		if v.Self == "" {
			v.Self, v.Leader = id, id
		}
		if n.Member {
			v.Members = append(v.Members, peers.Member{ID: id, Voter: n.voter})
		}
		if !n.absent {
			n.Gossip.Cluster, n.Gossip.Nonvoter = n.Cluster, n.Nonvoter
			v.Present = append(v.Present, n.Gossip)
		}
		v.Peers[id] = n.Peer
	}
	return v
}

type node struct {
	peers.Peer
	voter, absent bool
}

func (n *node) apply(word string) {
	key, value, _ := strings.Cut(word, "=")
	number, _ := strconv.Atoi(value)
	switch key {
	case "spare": // a member without a vote
		n.voter = false
	case "new": // no member yet
		n.Member, n.CaughtUp = false, false
	case "empty": // in no cluster, with this --bootstrap-expect
		n.Member, n.CaughtUp, n.Cluster, n.Expect = false, false, "", number
	case "dead": // for this many seconds
		n.Answers, n.CaughtUp, n.absent = false, false, true
		n.Heard = n.Heard.Add(-time.Duration(number) * time.Second)
	case "mute":
		n.Answers, n.CaughtUp = false, false
	case "lags":
		n.Lags, n.CaughtUp = true, false
	case "leaving":
		n.Leaving = true
	case "expelled":
		n.Expelled = true
	case "--nonvoter":
		n.Nonvoter = true
	case "zone":
		n.Zone = value
	case "cluster":
		n.Cluster = value
	case "cluster-name":
		n.ClusterName = value
	case "knows":
		n.MaxFormat = fsm.Format(number)
	case "at":
		n.Gossip.GossipAddr = value
	case "met":
		n.Namesakes = []string{value}
	case "silent-seed":
		n.SilentSeeds = []string{value}
	case "lacks-archive":
		n.LacksArchive = true
	case "sees":
		n.Sees = strings.Split(value, "+")
	default:
		panic("no such word: " + word)
	}
}
