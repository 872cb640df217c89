package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/internal/release"
)

// What the suite adds to each sync, and to each round trip between nodes.
const (
	cloudSync      = 2 * time.Millisecond
	cloudRoundTrip = time.Millisecond
)

func init() {
	register(suite{
		name: "cloud", order: 25, title: "Slow disks and distant nodes", run: runCloud, onDemand: runtime.GOOS != "linux",
		method: "Each sync takes 2 ms longer, and each round trip between two nodes 1 ms longer, for all three clusters alike. " +
			"Every grant has an idempotency key, and so goes through the log. The first table has one client, the second 64 over all nodes.",
	})
}

// A rival is a cluster, and how to ask any of its nodes for something that it has to log.
type rival struct {
	name     string
	cluster  replicated
	profiled *servers.Ticketd
	dial     load.Dialer
}

func runCloud(l *lab) error {
	rivals, err := l.startInCloud()
	if err != nil {
		return err
	}
	var atFollower, atLeader, crowd []*contender
	for _, r := range rivals {
		atFollower = append(atFollower, l.underLoad(r.name+", at a follower", r.profiled, 1, atFollowers(r.cluster, r.dial)))
		atLeader = append(atLeader, l.underLoad(r.name+", at the leader", r.profiled, 1, atTheLeader(r.cluster, r.dial)))
		crowd = append(crowd, l.underLoad(r.name+", 64 clients", r.profiled, fullLoad, r.dial))
	}
	turn := l.turn
	l.turn /= 2 // one client's median settles quickly
	if err := l.inTurns(append(atFollower, atLeader...)...); err != nil {
		return err
	}
	l.turn = turn
	if err := l.inTurns(crowd...); err != nil {
		return err
	}
	for _, c := range atLeader {
		if least := milliseconds(cloudSync + cloudRoundTrip); c.Of(p50).Median() < least {
			return fmt.Errorf("%s: a request took under %v ms, so the delays did not reach this cluster", c.Name, least)
		}
	}
	l.AtMost("One client's logged grant in a cloud, p50 against the release's", 0.6, atFollower[0].Of(p50), atFollower[1].Of(p50))
	return nil
}

// startInCloud returns today's ticketd, the release and etcd, in that order.
func (l *lab) startInCloud() ([]rival, error) {
	if err := l.ImitateCloud(cloudSync, cloudRoundTrip); err != nil {
		return nil, err
	}
	etcd, err := l.Etcd()
	if err != nil {
		return nil, err
	}
	today, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "keyed")
	if err != nil {
		return nil, err
	}
	released, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3, Released: true}, "keyed")
	if err != nil {
		return nil, err
	}
	return []rival{
		{"ticketd", today, today, keyedBlocks(today, "keyed")},
		{"The release " + release.Commit[:7], released, nil, keyedBlocks(released, "keyed")},
		{"etcd, `Put`", etcd, nil, etcd.Puts},
	}, nil
}

// atTheLeader is atFollowers for the leader.
func atTheLeader(cluster replicated, dial load.Dialer) load.Dialer {
	return func(int) (load.Client, error) {
		leader, _, err := roles(cluster)
		if err != nil {
			return nil, err
		}
		return dial(leader)
	}
}
