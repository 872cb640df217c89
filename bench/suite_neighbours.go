package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "neighbours", order: 95, title: "A quiet tenant beside a flood", run: runNeighbours,
		method: "Each turn starts three nodes without tokens, and floods one follower with callers that never back off. " +
			"A quiet tenant asks that node for a block every 20 ms, and every node's `/readyz` and memory are read ten times a second. " +
			"The flood lasts for two turns' time, or until its work is done.",
	})
}

const (
	quietRefused  report.Metric = "Quiet tenant's failures"
	quietMedian   report.Metric = "Its p50, ms"
	quietWorst    report.Metric = "Its longest wait, ms"
	failedProbes  report.Metric = "Failed `/readyz`"
	floodServed   report.Metric = "Flood's answers"
	floodTurnedBy report.Metric = "Its `overloaded`"
	floodFailed   report.Metric = "Its other failures"
)

func runNeighbours(l *lab) error {
	var contenders []*contender
	for _, f := range floods {
		contenders = append(contenders, newContender(f.name, nil, func(row *report.Row) error { return l.beside(f, row) }))
	}
	if err := l.inTurns(contenders...); err != nil {
		return err
	}
	all := func(metric report.Metric) (series report.Series) {
		for _, c := range contenders {
			series.Rounds = append(series.Rounds, c.Of(metric).Rounds...)
		}
		return series
	}
	l.None("Failures of a quiet tenant beside each flood", all(quietRefused))
	l.None("Failures of `/readyz` meanwhile", all(failedProbes))
	l.Under("Any node's memory meanwhile, in MB", 500, all(memoryMB))
	l.None("Failures of the floods other than `overloaded`, such as `no_quorum`", all(floodFailed))
	return nil
}

// beside runs one flood on a cluster of its own.
func (l *lab) beside(f flood, row *report.Row) error {
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "quiet")
	if err != nil {
		return err
	}
	defer cluster.Stop()
	_, followers, err := roles(cluster)
	if err != nil {
		return err
	}
	target := floodTarget{lab: l, cluster: cluster, node: followers[0]}
	if f.prepare != nil {
		if err := f.prepare(target); err != nil {
			return err
		}
	}
	quiet, err := load.Start(1, func(int) (load.Client, error) { return blocksEvery20ms(cluster, target.node) })
	if err != nil {
		return err
	}
	stopProbes := startProbes(cluster)
	flooded, floodErr := f.run(target)
	unready, memory, probeErr := stopProbes()
	log := quiet.Stop()
	if err := cmp.Or(floodErr, probeErr, new(load.Ledger).Add(log.Spans...)); err != nil {
		return err
	}
	waits := log.Latencies(0, quiet.Now())
	if len(waits) == 0 {
		return errors.Join(errors.New("the quiet tenant got no answer"), log.Err())
	}
	row.Add(quietRefused, float64(len(log.Failures)))
	row.Add(quietMedian, milliseconds(load.Percentile(waits, 50)-quietInterval))
	row.Add(quietWorst, milliseconds(slices.Max(waits)-quietInterval))
	row.Add(failedProbes, float64(unready))
	row.Add(memoryMB, megabytes(memory))

	failures := len(flooded.Failures)
	flooded.Failures = slices.DeleteFunc(flooded.Failures, func(f load.Failure) bool { return strings.Contains(f.Err.Error(), "overloaded") })
	row.Add(floodServed, float64(len(flooded.Answers)))
	row.Add(floodTurnedBy, float64(failures-len(flooded.Failures)))
	row.Add(floodFailed, float64(len(flooded.Failures)))
	noteFailures(f.name, log, flooded)
	return nil
}

const quietInterval = 20 * time.Millisecond

// A pausingClient rests before each request, which the load's timings include.
type pausingClient struct{ load.Client }

func blocksEvery20ms(cluster *servers.Ticketd, node int) (load.Client, error) {
	client, err := blocks(cluster, "quiet")(node)
	return pausingClient{client}, err
}

func (c pausingClient) Take() (load.Span, error) {
	time.Sleep(quietInterval)
	return c.Client.Take()
}

// startProbes watches every node until stop, which returns how many probes failed and the most memory seen.
func startProbes(cluster *servers.Ticketd) (stop func() (failures int, memory int64, err error)) {
	var probing sync.WaitGroup
	done, nodes := make(chan struct{}), len(cluster.Nodes)
	failed, peaks, errs := make([]int, nodes), make([]int64, nodes), make([]error, nodes)
	for node := range nodes {
		probing.Go(func() {
			for stopping := false; !stopping && errs[node] == nil; {
				select {
				case <-done:
					stopping = true
				case <-time.After(100 * time.Millisecond):
				}
				if _, err := cluster.Call(node, http.MethodGet, "/readyz", ""); err != nil {
					failed[node]++
				}
				memory, err := cluster.Nodes[node].Memory()
				peaks[node], errs[node] = max(peaks[node], memory), err
			}
		})
	}
	return func() (failures int, memory int64, err error) {
		close(done)
		probing.Wait()
		for _, count := range failed {
			failures += count
		}
		return failures, slices.Max(peaks), errors.Join(errs...)
	}
}

// noteFailures shows why a target will be missed, which the table has no room for.
func noteFailures(flood string, logs ...*load.Log) {
	for _, log := range logs {
		if err := log.Err(); err != nil {
			fmt.Fprintf(os.Stderr, "neighbours: %s: %.300v\n", flood, err)
		}
	}
}
