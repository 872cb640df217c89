package main

import (
	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "memory", order: 50, title: "IDs and codes from a node's memory", run: runMemory,
		method: "64 clients, spread over three nodes, take one ID or code a request. " +
			"The yardstick is three net/http servers whose handler does nothing, sent the same request.",
	})
}

func runMemory(l *lab) error {
	const idsPath = "/v1/sequences/orders/ids"
	endpoints, err := l.Empty(3)
	if err != nil {
		return err
	}
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "orders")
	if err != nil {
		return err
	}
	if err := cluster.Create("codespaces/links", ""); err != nil {
		return err
	}
	ids := l.underLoad("ticketd, `ids`", cluster, fullLoad, cluster.Post(idsPath, "", load.ReadID))
	codes := l.underLoad("ticketd, `codes`", cluster, fullLoad, cluster.Post("/v1/codespaces/links/codes", "", load.ReadCode))
	empty := l.underLoad("An empty handler", nil, fullLoad, func(i int) (load.Client, error) {
		return load.DialHTTP(endpoints[i%len(endpoints)], load.Same(idsPath, ""), load.ReadNothing)
	})
	if err := l.inTurns(ids, codes, empty); err != nil {
		return err
	}
	l.AtLeast("`ids`/s against an empty handler", 0.85, ids.Of(rate), empty.Of(rate))
	l.AtLeast("`codes`/s against an empty handler", 0.85, codes.Of(rate), empty.Of(rate))
	return nil
}
