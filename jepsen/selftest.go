package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketd/ticketd/jepsen/internal/bugs"
	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/runner"
)

func selftest(ctx context.Context, args []string, out io.Writer) error {
	o := runner.Options{Nodes: 3, FailFast: true}
	flags := commonFlags("selftest", &o)
	flags.DurationVar(&o.Time, "time", 5*time.Minute, "how long to hunt each bug")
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
	dir, err := os.MkdirTemp("", "jepsen-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if o.Binary, err = build.Binary(ctx, dir, build.Options{Patches: bugs.Patches(planted)}); err != nil {
		return err
	}
	missed, err := huntAll(ctx, planted, o, out)
	if err != nil {
		return err
	}
	if missed > 0 {
		fmt.Fprintf(out, "FAIL: %d of %d planted bugs were missed\n", missed, len(planted))
		return errFailed
	}
	fmt.Fprintf(out, "PASS: %d of %d planted bugs were caught\n", len(planted), len(planted))
	return nil
}

// huntAll hunts two bugs at a time, since a hunt spends much of its time waiting, and counts those missed.
func huntAll(ctx context.Context, planted []bugs.Bug, o runner.Options, out io.Writer) (missed int, err error) {
	hunts, ctx := errgroup.WithContext(ctx)
	hunts.SetLimit(2)
	var mu sync.Mutex
	for _, bug := range planted {
		hunts.Go(func() error {
			found, spent, err := hunt(ctx, bug, o)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", bug.Name, err)
			case found == nil:
				missed++
				fmt.Fprintf(out, "MISSED  %-22s after %4.1fs  see %s\n", bug.Name, spent.Seconds(), filepath.Join(o.Out, bug.Name))
			default:
				fmt.Fprintf(out, "caught  %-22s after %4.1fs  %s: %s\n", bug.Name, spent.Seconds(), found.Check, found.Message)
			}
			return nil
		})
	}
	err = hunts.Wait()
	return missed, err
}

// hunt runs the bug until a finding catches it, or the time is up. A crash does not count:
// a bug may stop the cluster before it repeats an ID, and then gets another run.
func hunt(ctx context.Context, bug bugs.Bug, o runner.Options) (found *checkers.Finding, spent time.Duration, err error) {
	o.Bug, o.Workloads, o.Faults, o.Out = bug.Name, bug.Workloads, bug.Faults, filepath.Join(o.Out, bug.Name)
	for budget := o.Time; found == nil && spent < budget; o.Seed++ {
		o.Time = budget - spent
		verdict, err := runner.Run(ctx, o, io.Discard)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, 0, err
		}
		found, spent = catch(bug, verdict.Findings), spent+verdict.Totals.Length
	}
	return found, spent, nil
}

// catch returns the finding that catches a bug, or nil. That is a violation which calls show.
// Unequal digests do not count: a bug may leave those behind even when the checks of the calls
// are blind to it. For a bug that stalls, it is a failed check of liveness.
func catch(bug bugs.Bug, findings []checkers.Finding) *checkers.Finding {
	for _, f := range findings {
		if bug.Stalls && f.Check == checkers.LivenessCheck || !bug.Stalls && f.Violation && len(f.Ops) > 0 {
			return &f
		}
	}
	return nil
}
