package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/bugs"
	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/simrunner"
	"github.com/ticketd/ticketd/jepsen/sim"
)

// longRun is the number of leader faults from which every rare path must have run.
const longRun = 20_000

func simulate(ctx context.Context, args []string, out io.Writer) error {
	var goal simrunner.Goal
	flags := flag.NewFlagSet("simulate", flag.ContinueOnError)
	flags.IntVar(&goal.Faults, "faults", 100_000, "stop after this many leader faults")
	flags.IntVar(&goal.Disasters, "disasters", 0, "in place of that, run schedules full of disasters, and stop after this many")
	shorten := flags.Duration("shorten", 3*time.Minute, "how long to look for a shorter schedule that fails too")
	flags.DurationVar(&goal.Time, "time", 24*time.Hour, "or after this long")
	flags.Uint64Var(&goal.Seed, "seed", uint64(rand.Uint32())*1_000_000, "the first schedule's seed; the others count up from it")
	bugName := flags.String("bug", "", "plant this bug first")
	file := flags.String("schedule", "", "in place of new schedules, run the one in this file until it fails")
	dir := flags.String("out", filepath.Join("jepsen-out", "simulate"), "where a failure's schedule and log go")
	if _, err := parse(flags, args, 0); err != nil {
		return err
	}
	var patches []build.Patch
	if *bugName != "" {
		planted, err := bugs.Simulated.Find(*bugName)
		if err != nil {
			return err
		}
		patches = planted[0].Patches
	}
	runner, err := simrunner.New(ctx, patches)
	if err != nil {
		return err
	}
	defer runner.Close()

	began := time.Now()
	var totals sim.Totals
	var failure *simrunner.Failure
	if *file != "" {
		totals, failure, err = runner.Repeat(ctx, *file)
	} else {
		fmt.Fprintf(out, "seeds from %d\n", goal.Seed)
		totals, failure = runner.Explore(ctx, goal, out)
	}
	took := time.Since(began)
	if err == nil && failure != nil {
		fmt.Fprintln(out, failure)
		err = runner.Shorten(ctx, failure, *shorten, out).Save(*dir, out)
	}
	if err != nil {
		return err
	}

	totals.Print(out)
	switch missed := totals.Missed(); {
	case failure != nil:
		fmt.Fprintln(out, "FAIL:", failure)
	case goal.Disasters == 0 && totals.LeaderFaults >= longRun && len(missed) > 0:
		fmt.Fprintf(out, "FAIL: these paths never ran: %q\n", missed)
	case ctx.Err() != nil:
		fmt.Fprintln(out, "FAIL: interrupted")
	default:
		fmt.Fprintf(out, "PASS: %d leader faults and %d disasters in %v\n", totals.LeaderFaults, totals.Disasters, took.Round(time.Second))
		return nil
	}
	return errFailed
}

// simulateSelftest plants each bug, and gives random schedules some minutes to find it.
func simulateSelftest(ctx context.Context, args []string, out io.Writer) error {
	goal := simrunner.Goal{Faults: 1 << 30}
	flags := flag.NewFlagSet("simulate-selftest", flag.ContinueOnError)
	flags.DurationVar(&goal.Time, "time", 5*time.Minute, "how long to hunt each bug")
	flags.Uint64Var(&goal.Seed, "seed", uint64(rand.Uint32())*1_000_000, "the first schedule's seed")
	chosen, err := parse(flags, args, len(args))
	if len(chosen) == 0 {
		chosen = bugs.Simulated.Names()
	}
	planted, findErr := bugs.Simulated.Find(chosen...)
	if err = cmp.Or(err, findErr); err != nil {
		return err
	}
	for _, bug := range planted {
		runner, buildErr := simrunner.New(ctx, bug.Patches)
		if buildErr != nil {
			return fmt.Errorf("%s: %w", bug.Name, buildErr)
		}
		began := time.Now()
		goal.Disasters = 0
		if bug.NeedsDisaster {
			goal.Disasters = goal.Faults
		}
		totals, failure := runner.Explore(ctx, goal, io.Discard)
		runner.Close()
		verdict := "caught"
		if failure == nil || !failure.EndsWith(bug.Sign) || len(bug.Checks) > 0 && !slices.ContainsFunc(bug.Checks, failure.Fails) {
			verdict, err = "MISSED", errFailed
		}
		fmt.Fprintf(out, "%s  %-20s after %3.0fs and %5d leader faults  %v\n", verdict, bug.Name, time.Since(began).Seconds(), totals.LeaderFaults, failure)
	}
	return err
}
