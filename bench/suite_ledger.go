package main

import (
	"context"
	"fmt"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/fsm"
)

func init() {
	register(suite{
		name: "ledger", order: 87, title: "Ledgers", run: runLedger,
		method: "64 clients, spread over three nodes, take blocks with a new idempotency key each. Then three other nodes are given a ledger of " +
			"5 million rows in 1,000 partitions, with keys of 36 characters, and the clients add to it. Bytes for each row divide the " +
			"highest resident set of any node, after a turn, by the number of rows that it then holds.",
	})
}

const bytesPerRow report.Metric = "Resident bytes for each row"

func runLedger(l *lab) error {
	if err := l.measureLedgerGrants(); err != nil {
		return err
	}
	l.Reset()
	return l.measureLedgerSize()
}

func (l *lab) measureLedgerGrants() error {
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3})
	if err != nil {
		return err
	}
	for name, definition := range map[string]string{"keyed": "", "ledger": `{"ledger": true}`, "formatted": `{"ledger": true, "format": "INV-{id:6}{luhn}"}`} {
		if err := cluster.Create("sequences/"+name, definition); err != nil {
			return err
		}
	}
	keyed := l.underLoad("Idempotency keys alone", cluster, fullLoad, keyedBlocks(cluster, "keyed"))
	ledger := l.underLoad("A ledger", cluster, fullLoad, keyedBlocks(cluster, "ledger"))
	formatted := l.underLoad("A ledger and a format", cluster, fullLoad, keyedBlocks(cluster, "formatted"))
	if err := l.inTurns(keyed, ledger, formatted); err != nil {
		return err
	}
	l.AtLeast("Blocks/s with a ledger against keys alone", 0.8, ledger.Of(rate), keyed.Of(rate))
	l.AtLeast("Blocks/s with a ledger and a format against keys alone", 0.8, formatted.Of(rate), keyed.Of(rate))
	return nil
}

func (l *lab) measureLedgerSize() error {
	rows := 5_000_000
	if l.smoke {
		rows /= 100
	}
	backup, err := l.Backup(func(yield func(fsm.Command) bool) {
		more := yield(&fsm.PutSequence{Name: "big", Start: 1, Step: 1, Max: -1, Partitioned: true, Ledger: true})
		for i := 0; more && i < rows; i++ {
			more = yield(&fsm.Grant{Name: "big", Partition: fmt.Sprint("tenant-", i%1000), Key: fmt.Sprintf("%036d", i)})
		}
	})
	if err != nil {
		return err
	}
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3, Backup: backup})
	if err != nil {
		return err
	}
	loaded := l.underLoad("", nil, fullLoad, keyedPosts(cluster, blocksPath("big"), `{"partition":"tenant-0"}`))
	large := newContender("A ledger of "+report.Number(float64(rows))+" rows", cluster, func(row *report.Row) error {
		if err := loaded.turn(row); err != nil {
			return err
		}
		memory, err := servers.Largest(cluster.Nodes, (*servers.Process).Memory)
		if err != nil {
			return err
		}
		held, err := ledgerRows(cluster, "big")
		row.Add(bytesPerRow, float64(memory)/float64(held))
		return err
	})
	if err := l.inTurns(large); err != nil {
		return err
	}
	l.Under("Resident bytes for each row of a ledger", 150, large.Of(bytesPerRow))
	return nil
}

func ledgerRows(cluster *servers.Ticketd, sequence string) (int64, error) {
	c, err := client.New([]string{cluster.URL(0)})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	described, err := c.Sequence(context.Background(), sequence)
	return described.LedgerRows, err
}
