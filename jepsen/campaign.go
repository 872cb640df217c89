package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/report"
	"github.com/ticketd/ticketd/jepsen/internal/runner"
)

// clusters are the kinds of cluster that a campaign takes in turn.
var clusters = []struct {
	nodes           int
	secure, archive bool
	faults          names
}{
	{nodes: 3, faults: names{runner.All}},
	{nodes: 5, faults: names{runner.All}},
	{nodes: 3, secure: true, faults: names{runner.All}},
	{nodes: 5, secure: true, faults: names{runner.All}},
	{nodes: 3, secure: true, faults: names{runner.All, "upgrade"}},
	{nodes: 3, secure: true, archive: true, faults: names{runner.All}},
}

// campaign makes many runs rather than one long one, which bounds the memory that checking takes.
func campaign(ctx context.Context, args []string, out io.Writer) error {
	o := runner.Options{Workloads: []string{runner.All}, DropHistory: true}
	flags := commonFlags("campaign", &o)
	flags.DurationVar(&o.Time, "time", 60*time.Second, "how long each run strikes and heals")
	flags.DurationVar(&o.PileUp, "pile-up", 30*time.Second, "how long faults then pile up")
	leaderFaults := flags.Int("leader-faults", 1000, "go on until this many faults have hit the leader")
	calls := flags.Int("calls", 10_000_000, "go on until this many calls were made")
	if _, err := parse(flags, args, 0); err != nil {
		return err
	}

	began, dir, totals := time.Now(), o.Out, report.NewTotals()
	runs, failed := 0, 0
	for failed == 0 && (runs < len(clusters) || totals.Strikes().AtLeader < *leaderFaults || totals.Calls().All() < *calls) {
		kind := clusters[runs%len(clusters)]
		runs++
		o.Nodes, o.Secure, o.Archive, o.Faults, o.Out = kind.nodes, kind.secure, kind.archive, kind.faults, filepath.Join(dir, fmt.Sprintf("%02d", runs))
		fmt.Fprintf(out, "run %d: --nodes %d --secure=%t --archive=%t --faults %s --seed %d\n", runs, o.Nodes, o.Secure, o.Archive, &kind.faults, o.Seed)
		verdict, err := runner.Run(ctx, o, io.Discard)
		if err != nil {
			return err
		}
		totals.Add(verdict.Totals)
		if conclude(verdict, out) != nil {
			failed++
		}
		o.Seed++
	}

	fmt.Fprintf(out, "\n%d runs on %d cores (%s/%s) took %s, building and checking included.\n\n",
		runs, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, time.Since(began).Round(time.Second))
	totals.Markdown(out)
	if failed > 0 {
		fmt.Fprintf(out, "FAIL: run %d did not pass; see %s\n", runs, o.Out)
		return errFailed
	}
	fmt.Fprintf(out, "PASS: %s\n", totals)
	return nil
}
