package simrunner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/sim"
)

const (
	// Goroutines run in another order each time, so a schedule gets several chances to fail.
	maxReruns   = 200
	triesPerCut = 6
)

// A Failure is a schedule and what went wrong in it.
type Failure struct {
	Schedule sim.Schedule
	Result   sim.Result
}

// Check returns the name of the first check that failed.
func (f *Failure) Check() string { return f.Result.Findings[0].Check }

// Fails reports whether a check is among those that failed.
func (f *Failure) Fails(check string) bool {
	return slices.ContainsFunc(f.Result.Findings, func(finding checkers.Finding) bool { return finding.Check == check })
}

func (f *Failure) String() string {
	return fmt.Sprintf("seed %d: %s: %s", f.Schedule.Seed, f.Check(), f.Result.Findings[0].Message)
}

// EndsWith reports whether the log has a text after the last check of liveness that passed.
func (f *Failure) EndsWith(text string) bool {
	for _, line := range slices.Backward(f.Result.Log) {
		if found := strings.Contains(line, text); found || strings.HasSuffix(line, sim.Granted) {
			return found
		}
	}
	return false
}

// Repeat runs the schedule in a file until it fails again.
func (r *Runner) Repeat(ctx context.Context, file string) (sim.Totals, *Failure, error) {
	var schedule sim.Schedule
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &schedule)
	}
	if err != nil {
		return sim.Totals{}, nil, fmt.Errorf("%s: %w", file, err)
	}
	totals, failure := r.retry(ctx, schedule, maxReruns)
	return totals, failure, nil
}

// Shorten looks, for a while, for a part of a schedule that fails the same check.
func (r *Runner) Shorten(ctx context.Context, f *Failure, limit time.Duration, progress io.Writer) *Failure {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return shorten(f, func(schedule sim.Schedule) *Failure {
		if ctx.Err() != nil {
			return nil
		}
		_, again := r.retry(ctx, schedule, triesPerCut)
		return again
	}, progress)
}

// shorten drops the steps that were never taken, and then ever smaller runs of the rest.
func shorten(f *Failure, run func(sim.Schedule) *Failure, progress io.Writer) *Failure {
	if taken := f.Result.Steps; taken > 0 {
		f.Schedule.Steps = f.Schedule.Steps[:taken]
	}
	for size := len(f.Schedule.Steps) / 2; size > 0; size /= 2 {
		for from := 0; from+size <= len(f.Schedule.Steps); {
			shorter := f.Schedule
			shorter.Steps = slices.Delete(slices.Clone(shorter.Steps), from, from+size)
			if again := run(shorter); again != nil && again.Check() == f.Check() {
				f = again
				fmt.Fprintf(progress, "it also fails in %d steps\n", len(shorter.Steps))
			} else {
				from += size
			}
		}
	}
	return f
}

// Save writes the schedule, the findings and the end of the nodes' logs to a directory.
func (f *Failure) Save(dir string, out io.Writer) error {
	base := filepath.Join(dir, fmt.Sprint("seed-", f.Schedule.Seed))
	schedule, _ := json.MarshalIndent(f.Schedule, "", " ") // these hold nothing that can fail
	findings, _ := json.MarshalIndent(f.Result.Findings, "", " ")
	log := strings.Join(f.Result.Log, "\n") + "\n" + string(findings) + "\n"
	err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(base+".json", schedule, 0o644), os.WriteFile(base+".log", []byte(log), 0o644))
	if err == nil {
		fmt.Fprintf(out, "its %d steps: %v\nits log is in %s.log; to run it again:\n  go run ./jepsen simulate --schedule %[3]s.json\n", len(f.Schedule.Steps), f.Schedule.Steps, base)
	}
	return err
}
