package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/bugs"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/runner"
)

func selftest(ctx context.Context, args []string, out io.Writer) error {
	o := runner.Options{Nodes: 3, FailFast: true}
	flags := commonFlags("selftest", &o)
	flags.DurationVar(&o.Time, "time", 2*time.Minute, "how long to hunt each bug")
	chosen, err := parse(flags, args, len(args))
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		chosen = bugs.Catalog.Names()
	}
	planted, err := bugs.Catalog.Find(chosen...)
	if err != nil {
		return err
	}
	missed := 0
	for _, bug := range planted {
		caught, err := hunt(ctx, bug, o, out)
		if err != nil {
			return fmt.Errorf("%s: %w", bug.Name, err)
		}
		if !caught {
			missed++
		}
	}
	if missed > 0 {
		fmt.Fprintf(out, "FAIL: %d of %d planted bugs were missed\n", missed, len(planted))
		return errFailed
	}
	fmt.Fprintf(out, "PASS: %d of %d planted bugs were caught\n", len(planted), len(planted))
	return nil
}

// hunt runs the bug until the history shows a violation. A crash does not count:
// a bug may stop the cluster before it repeats an ID, and then gets another run.
func hunt(ctx context.Context, bug bugs.Bug, o runner.Options, out io.Writer) (caught bool, err error) {
	o.Bug, o.Workloads, o.Faults, o.Out = bug.Name, bug.Workloads, bug.Faults, filepath.Join(o.Out, bug.Name)
	var spent time.Duration
	for budget := o.Time; spent < budget; o.Seed++ {
		o.Time = budget - spent
		verdict, err := runner.Run(ctx, o, io.Discard)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return false, err
		}
		spent += verdict.Totals.Length
		if i := slices.IndexFunc(verdict.Findings, catches); i >= 0 {
			found := verdict.Findings[i]
			fmt.Fprintf(out, "caught  %-22s after %4.1fs  %s: %s\n", bug.Name, spent.Seconds(), found.Check, found.Message)
			return true, nil
		}
	}
	fmt.Fprintf(out, "MISSED  %-22s after %4.1fs  see %s\n", bug.Name, spent.Seconds(), o.Out)
	return false, nil
}

// catches reports whether calls show the violation. Unequal digests do not count:
// a bug may leave those behind even when the checks of the calls are blind to it.
func catches(f checkers.Finding) bool { return f.Violation && len(f.Ops) > 0 }
