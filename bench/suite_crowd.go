package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "crowd", order: 90, title: "5,000 connections at one node", run: runCrowd,
		method: "5,000 clients take blocks at the leader, and never back off. In the second row both followers hang for the whole turn, " +
			"so that requests pile up past the node's limit. A node that crashes fails the suite.",
	})
}

const (
	crowdSize = 5000

	overloaded    report.Metric = "Told `overloaded`"
	overloadedP99 report.Metric = "Their p99, ms"
	broken        report.Metric = "Broken connections"
)

func runCrowd(l *lab) error {
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "orders")
	if err != nil {
		return err
	}
	var ledger load.Ledger
	healthy := newContender("A healthy cluster", cluster, func(row *report.Row) error { return l.crowd(row, cluster, &ledger, false) })
	stalled := newContender("No quorum", cluster, func(row *report.Row) error { return l.crowd(row, cluster, &ledger, true) })
	if err := l.inTurns(healthy, stalled); err != nil {
		return err
	}
	l.None("Connections that break, of 5,000", healthy.Of(broken), stalled.Of(broken))
	l.Under("The node's memory meanwhile, in MB", 500, report.Series{Rounds: slices.Concat(healthy.Of(memoryMB).Rounds, stalled.Of(memoryMB).Rounds)})
	l.Under("p99 of `overloaded` past the limit, in ms", 500, stalled.Of(overloadedP99))
	return nil
}

func (l *lab) crowd(row *report.Row, cluster *servers.Ticketd, ledger *load.Ledger, stall bool) error {
	leader, followers, err := roles(cluster)
	if err != nil {
		return err
	}
	signalFollowers := func(signal syscall.Signal) (err error) {
		for i := 0; stall && i < len(followers); i++ {
			err = cmp.Or(err, cluster.Nodes[followers[i]].Signal(signal))
		}
		return err
	}
	run, err := load.Start(crowdSize, func(int) (load.Client, error) { return blocks(cluster, "orders")(leader) })
	if err != nil {
		return err
	}
	warmUp := l.sleep(time.Second) // the node has to accept them all
	from := run.Now()
	err = cmp.Or(warmUp, signalFollowers(syscall.SIGSTOP), l.sleep(max(l.turn/2, time.Second)))
	to := run.Now()
	memory, memoryErr := cluster.Nodes[leader].Memory()
	err = cmp.Or(err, memoryErr, signalFollowers(syscall.SIGCONT))
	log := run.Stop()
	if err := cmp.Or(err, ledger.Add(log.Spans...)); err != nil {
		return err
	}

	if !stall {
		if err := addSpeed(row, log, from, to); err != nil {
			return err
		}
	}
	refusals, breaks := sortFailures(log, from, to)
	row.Add(memoryMB, megabytes(memory))
	row.Add(broken, float64(breaks))
	row.Add(overloaded, float64(len(refusals)))
	if stall {
		if len(refusals) == 0 {
			return errors.New("no request was told that the node is overloaded")
		}
		row.Add(overloadedP99, milliseconds(load.Percentile(refusals, 99)))
	}
	return cluster.AwaitHealthy()
}

// sortFailures returns how long each `overloaded` between two times took, in
// rising order, and how many connections broke at any time.
func sortFailures(log *load.Log, from, to time.Duration) (refusals []time.Duration, breaks int) {
	for _, failure := range log.Failures {
		refusal, refused := errors.AsType[load.Refusal](failure.Err)
		switch {
		case !refused:
			breaks++
		case strings.Contains(string(refusal), `"overloaded"`) && from <= failure.Ended && failure.Ended < to:
			refusals = append(refusals, failure.Took)
		}
	}
	slices.Sort(refusals)
	return refusals, breaks
}
