package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/fsm"
)

func init() {
	register(suite{
		name: "numbers", order: 87, title: "Invoice numbers of many tenants", run: runNumbers,
		method: "64 clients, spread over three nodes, take one number each time from a partition of a ledger, with a new idempotency key. " +
			"Then three other nodes are given a ledger with a million partitions for each round, with one row in each. In a round, " +
			"a million are closed and forgotten, while another client asks the leader for a block every 20 ms.",
	})
}

const secondsToForget report.Metric = "Seconds"

func runNumbers(l *lab) error {
	if err := l.measureHiddenTenants(); err != nil {
		return err
	}
	l.Reset()
	return l.measureForgetting()
}

func (l *lab) measureHiddenTenants() error {
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3})
	if err != nil {
		return err
	}
	const ledger = `"partitioned": true, "ledger": true`
	err = errors.Join(
		cluster.Create("sequences/plain", `{`+ledger+`}`),
		cluster.Create("sequences/hidden", `{`+ledger+`, "hidden_parts": 1, "format": "INV-{partition}-{id:6}{check:luhn}"}`),
	)
	if err != nil {
		return err
	}
	const body = `{"partition":"acme:2026"}`
	plain := l.underLoad("A plain ledger", cluster, fullLoad, keyedPosts(cluster, blocksPath("plain"), body))
	hidden := l.underLoad("A hidden tenant and a check digit", cluster, fullLoad, keyedPosts(cluster, blocksPath("hidden"), body))
	if err := l.inTurns(plain, hidden); err != nil {
		return err
	}
	l.AtLeast("Grants/s with a hidden tenant and a check digit against a plain ledger", 0.9, hidden.Of(rate), plain.Of(rate))
	return nil
}

func (l *lab) measureForgetting() error {
	size := 1_000_000
	if l.smoke {
		size /= 100
	}
	backup, err := l.Backup(func(yield func(fsm.Command) bool) {
		more := yield(&fsm.PutSequence{Name: "quiet", Start: 1, Step: 1, Max: -1}) &&
			yield(&fsm.PutSequence{Name: "big", Start: 1, Step: 1, Max: -1, Partitioned: true, Ledger: true})
		for i := 0; more && i < l.rounds*size; i++ {
			more = yield(&fsm.Grant{Name: "big", Partition: fmt.Sprint(i/size, ":", i), Key: fmt.Sprintf("%036d", i)})
		}
	})
	if err != nil {
		return err
	}
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3, Backup: backup})
	if err != nil {
		return err
	}
	round := 0
	forgetting := newContender(report.Number(float64(size))+" partitions", cluster, func(row *report.Row) error {
		prefix := fmt.Sprint(round)
		round++
		return l.forgetWhileWatched(cluster, prefix, int64(size), row)
	})
	if err := l.inTurns(forgetting); err != nil {
		return err
	}
	l.Under("Longest wait of another grant while a million partitions are closed and forgotten, ms", 100, forgetting.Of(longestWait))
	return nil
}

func (l *lab) forgetWhileWatched(cluster *servers.Ticketd, prefix string, size int64, row *report.Row) error {
	leader, _, err := roles(cluster)
	if err != nil {
		return err
	}
	c, err := client.New([]string{cluster.URL(leader)})
	if err != nil {
		return err
	}
	defer c.Close()
	start := time.Now()
	w := startWatch(cluster, leader, func() time.Duration { return time.Since(start) })
	closeErr := c.ClosePartitions(l.ctx, "big", prefix)
	freed, forgetErr := c.ForgetPartitions(l.ctx, "big", prefix, "")
	took := time.Since(start)
	if err := errors.Join(closeErr, forgetErr, w.stop()); err != nil {
		return err
	}
	if freed.Partitions != size {
		return fmt.Errorf("%d of %d partitions were forgotten", freed.Partitions, size)
	}
	row.Add(secondsToForget, took.Seconds())
	row.Add(longestWait, w.longestWait(period{0, took}).Seconds()*1000)
	return nil
}
