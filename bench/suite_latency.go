package main

import "github.com/ticketd/ticketd/bench/internal/servers"

func init() {
	register(suite{
		name: "latency", order: 20, title: "One client at a follower", run: runLatency,
		method: "One client asks a follower again and again, so its sequence is busy enough to have a reservation. " +
			"A grant with an idempotency key goes through the log, as the grants of a quiet sequence do.",
	})
}

func runLatency(l *lab) error {
	etcd, err := l.Etcd()
	if err != nil {
		return err
	}
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "plain", "keyed")
	if err != nil {
		return err
	}
	l.turn /= 2 // one client's median settles quickly
	plain := l.underLoad("ticketd, HTTP", cluster, 1, atFollowers(cluster, blocks(cluster, "plain")))
	keyed := l.underLoad("ticketd, HTTP with idempotency keys", cluster, 1, atFollowers(cluster, keyedBlocks(cluster, "keyed")))
	put := l.underLoad("etcd, `Put`", nil, 1, atFollowers(etcd, etcd.Puts))
	if err := l.inTurns(plain, keyed, put); err != nil {
		return err
	}
	l.AtMost("One client's p50 against etcd's", 0.25, plain.Of(p50), put.Of(p50))
	l.AtMost("One client's logged grant, p50 against etcd's", 1, keyed.Of(p50), put.Of(p50))
	return nil
}
