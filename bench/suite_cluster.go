package main

import "github.com/ticketd/ticketd/bench/internal/servers"

func init() {
	register(suite{
		name: "cluster", order: 70, title: "Five nodes, and the cost of security", run: runCluster,
		method: "64 clients, spread over all nodes, take blocks over HTTP. The secured cluster has a cluster key, and so mutual TLS " +
			"between its nodes. Its clients use TLS on connections that stay open, and send a token with the role `issue`.",
	})
}

func runCluster(l *lab) error {
	var contenders []*contender
	for _, variant := range []struct {
		name   string
		config servers.TicketdConfig
	}{
		{"3 nodes", servers.TicketdConfig{Nodes: 3}},
		{"5 nodes", servers.TicketdConfig{Nodes: 5}},
		{"3 nodes, secured", servers.TicketdConfig{Nodes: 3, Secure: true}},
	} {
		cluster, err := l.startWithSequences(variant.config, "orders")
		if err != nil {
			return err
		}
		contenders = append(contenders, l.underLoad(variant.name, cluster, fullLoad, blocks(cluster, "orders")))
	}
	if err := l.inTurns(contenders...); err != nil {
		return err
	}
	three, five, secured := contenders[0], contenders[1], contenders[2]
	l.AtLeast("Blocks/s of five nodes against three", 0.7, five.Of(rate), three.Of(rate))
	l.AtLeast("Blocks/s with TLS and tokens against without", 0.75, secured.Of(rate), three.Of(rate))
	return nil
}
