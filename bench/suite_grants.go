package main

import (
	"fmt"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "grants", order: 10, title: "Grants", run: runGrants,
		method: "64 clients, spread over all nodes, take blocks of 1,000 from one counter. In one row, each request picks one of 10,000. " +
			"In the second table, 64 goroutines share a `Counter` of the Go client, which fetches blocks ahead and counts in memory. " +
			"A turn there takes 20 million IDs, refills included.",
		chart: func(r *report.Report) string {
			return report.Chart("Blocks granted per second",
				"64 clients and all servers on one machine. Median of the rounds, with the lowest and the highest.", r.Tables[0], rate, "ticketd")
		},
	})
}

func runGrants(l *lab) error {
	redis, err := l.Redis()
	if err != nil {
		return err
	}
	postgres, err := l.Postgres(fmt.Sprintf(`
		CREATE TABLE counters (name text PRIMARY KEY, last bigint NOT NULL);
		INSERT INTO counters VALUES ('orders', 0);
		CREATE SEQUENCE orders START %d INCREMENT %[1]d`, blockSize))
	if err != nil {
		return err
	}
	etcd, err := l.Etcd()
	if err != nil {
		return err
	}
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "plain", "keyed", "resp", "counter")
	if err != nil {
		return err
	}
	spread, err := l.populated(populations[0], 10_000)
	if err != nil {
		return err
	}
	spread.Name = "ticketd, 3 nodes, HTTP over 10,000 sequences"
	incrBy := func(addrs ...string) load.Dialer {
		return func(i int) (load.Client, error) { return load.DialRedis(addrs[i%len(addrs)], "resp", blockSize) }
	}

	plain := l.underLoad("ticketd, 3 nodes, HTTP", cluster, fullLoad, blocks(cluster, "plain"))
	keyed := l.underLoad("ticketd, 3 nodes, HTTP with idempotency keys", cluster, fullLoad, keyedBlocks(cluster, "keyed"))
	put := l.underLoad("etcd, 3 nodes, `Put`", nil, fullLoad, etcd.Puts)
	update := l.underLoad("PostgreSQL, not replicated, `UPDATE … RETURNING`", nil, fullLoad,
		postgres.Query(fmt.Sprintf("UPDATE counters SET last = last + %d WHERE name = 'orders' RETURNING last", blockSize), blockSize))
	nextval := l.underLoad("PostgreSQL, not replicated, `nextval`", nil, fullLoad, postgres.Query("SELECT nextval('orders')", blockSize))
	err = l.inTurns(
		plain, keyed, spread, l.underLoad("ticketd, 3 nodes, Redis protocol", cluster, fullLoad, incrBy(cluster.RESPAddrs...)),
		put, update, nextval, l.underLoad("Redis, not replicated, `appendfsync always`", nil, fullLoad, incrBy(redis)),
	)
	if err != nil {
		return err
	}
	counter, err := l.measureCounter(cluster, "counter")
	if err != nil {
		return err
	}
	l.AtLeast("HTTP blocks/s against etcd's `Put`", 6.5, plain.Of(rate), put.Of(rate))
	l.AtLeast("HTTP blocks/s with an idempotency key each, against etcd's `Put`", 2.5, keyed.Of(rate), put.Of(rate))
	l.AtLeast("HTTP blocks/s over 10,000 sequences, against etcd's `Put`", 4, spread.Of(rate), put.Of(rate))
	// A call of nextval costs the same whether its sequence counts in ones or in thousands.
	l.Headline("IDs/s from the Go client, which fetches blocks ahead", counter, "PostgreSQL, a `nextval` for each ID", nextval.Of(rate))
	l.Headline("Blocks/s over HTTP", plain.Of(rate), "PostgreSQL, a `nextval` for each block", nextval.Of(rate))
	l.Headline("Blocks/s over HTTP", plain.Of(rate), "etcd, `Put`", put.Of(rate))
	l.Headline("The same with an idempotency key each", keyed.Of(rate), "etcd, `Put`", put.Of(rate))
	l.Headline("The same over 10,000 sequences", spread.Of(rate), "etcd, `Put`", put.Of(rate))
	return nil
}

// measureCounter returns the IDs a second that the goroutines of a full load get from one Counter.
func (l *lab) measureCounter(cluster *servers.Ticketd, sequence string) (report.Series, error) {
	ticketd, err := connect(cluster)
	if err != nil {
		return report.Series{}, err
	}
	defer ticketd.Close()
	values := make([]int64, 20_000_000)
	if l.smoke {
		values = values[:len(values)/10]
	}
	counter := filling("ticketd, 3 nodes, the Go client's `Next`", values, fullLoad, l.takeFrom(ticketd.Counter(sequence)))
	err = l.inTurns(counter)
	return counter.Of(valuesPerSecond), err
}
