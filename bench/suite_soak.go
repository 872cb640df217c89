package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "soak", order: 200, title: "Five minutes of full load", run: runSoak, onDemand: true,
		method: "One run. 64 clients take blocks over HTTP. Half of them send idempotency keys, for a sequence of their own, so that the log keeps growing. " +
			"etcd gets `Put`s for as long. It keeps every revision, so it grows with each. " +
			"Memory is the largest node's resident set at the end. Disk is the largest node's peak, sampled every three seconds.",
	})
}

const (
	elections report.Metric = "Elections"
	diskEarly report.Metric = "Disk in the first 60%, MB"
	diskLate  report.Metric = "Disk in the last 40%, MB"

	soakSamples = 100
)

func runSoak(l *lab) error {
	length := 5 * time.Minute
	if l.smoke {
		length = 5 * time.Second
	}
	l.rounds = 1
	etcd, err := l.Etcd()
	if err != nil {
		return err
	}
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "plain", "keyed")
	if err != nil {
		return err
	}
	// The second sequence starts where the first cannot reach, so one ledger checks both.
	if _, err := cluster.Call(0, "POST", "/v1/sequences/keyed/advance", `{"past": "1000000000000000"}`); err != nil {
		return err
	}
	dialers := []load.Dialer{blocks(cluster, "plain"), keyedBlocks(cluster, "keyed")}

	ours := newContender("ticketd", cluster, func(row *report.Row) error {
		before, err := cluster.Status(0)
		if err != nil {
			return err
		}
		if err := l.soak(row, cluster.Nodes, length, func(i int) (load.Client, error) { return dialers[i%2](i) }); err != nil {
			return err
		}
		after, err := cluster.Status(0)
		row.Add(elections, float64(after.Term-before.Term))
		return err
	})
	theirs := newContender("etcd", nil, func(row *report.Row) error { return l.soak(row, etcd.Nodes, length, etcd.Puts) })
	if err := l.inTurns(ours, theirs); err != nil {
		return err
	}
	l.None("Elections in five minutes of full load", ours.Of(elections))
	l.AtMost("A node's memory after that, against etcd's", 1, ours.Of(memoryMB), theirs.Of(memoryMB))
	l.AtMost("Its disk use in the last two minutes, against the first three", 1.1, ours.Of(diskLate), ours.Of(diskEarly))
	return nil
}

func (l *lab) soak(row *report.Row, nodes []*servers.Process, length time.Duration, dial load.Dialer) error {
	run, err := load.Start(fullLoad, dial)
	if err != nil {
		return err
	}
	disk := make([]int64, soakSamples)
	for i := 0; i < soakSamples && err == nil; i++ {
		if err = l.sleep(length / soakSamples); err == nil {
			disk[i], err = servers.Largest(nodes, (*servers.Process).Disk)
		}
	}
	end := run.Now()
	memory, memoryErr := servers.Largest(nodes, (*servers.Process).Memory)
	log := run.Stop()
	if err := cmp.Or(err, memoryErr, new(load.Ledger).Add(log.Spans...), addSpeed(row, log, 0, end)); err != nil {
		return err
	}
	row.Add(failed, float64(len(log.Failures)))
	row.Add(memoryMB, megabytes(memory))
	row.Add(diskEarly, megabytes(slices.Max(disk[:soakSamples*3/5])))
	row.Add(diskLate, megabytes(slices.Max(disk[soakSamples*3/5:])))
	return nil
}
