// Package simrunner runs the simulator's schedules, each in a process of its own.
// That uses every core, frees what a schedule leaves behind, and pins a panic on
// the schedule that caused it.
package simrunner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/sim"
)

const (
	stepsPerSchedule = 150
	// stepsAmongDisasters is less, because each generation leaves goroutines behind that slow the later ones.
	stepsAmongDisasters = 50
	// scheduleLimit is real time. A schedule that takes so long has a goroutine
	// that spins, or that holds a sync.Mutex while it waits for simulated time.
	scheduleLimit = 3 * time.Minute
	progressEvery = time.Minute
)

// A Runner has a build of the simulator.
type Runner struct {
	dir, binary string
}

// New builds the simulator, with patches to the source. Close the runner.
func New(ctx context.Context, patches []build.Patch) (*Runner, error) {
	dir, err := os.MkdirTemp("", "ticketd-sim")
	if err != nil {
		return nil, err
	}
	r := &Runner{dir: dir}
	if r.binary, err = build.Simulator(ctx, dir, patches); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close removes the build.
func (r *Runner) Close() { os.RemoveAll(r.dir) }

func (r *Runner) run(ctx context.Context, schedule sim.Schedule) (result sim.Result) {
	ctx, cancel := context.WithTimeout(ctx, scheduleLimit)
	defer cancel()
	input, _ := json.Marshal(schedule) // it holds nothing that can fail
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, r.binary, "-test.run=^TestWorker$", "-worker")
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) } // so that it shows its goroutines
	err := cmd.Run()
	if err == nil {
		err = json.NewDecoder(&stdout).Decode(&result)
	}
	if err != nil {
		result.Log = strings.Split(stderr.String()+stdout.String(), "\n")
		result.Findings = []checkers.Finding{{Check: "process", Message: fmt.Sprintf("%v: %.200s", err, result.Log[0])}}
	}
	return result
}

// runAll runs the schedules that next gives, on every core, until one fails or there are no more.
func (r *Runner) runAll(ctx context.Context, next func(sim.Totals) (sim.Schedule, bool)) (totals sim.Totals, failure *Failure) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for schedule, more := next(totals); more; schedule, more = next(totals) {
				mu.Unlock()
				result := r.run(ctx, schedule)
				if mu.Lock(); ctx.Err() != nil {
					return
				}
				if totals.Add(result.Totals); len(result.Findings) > 0 {
					failure = &Failure{schedule, result}
					cancel()
					return
				}
			}
		})
	}
	workers.Wait()
	return totals, failure
}

// A Goal says where new schedules start, and when there have been enough.
type Goal struct {
	Seed   uint64
	Faults int
	// Disasters, if set, takes the place of Faults, and makes every schedule one of many disasters.
	Disasters int
	Time      time.Duration
}

// Explore runs new schedules until one fails or the goal is met.
func (r *Runner) Explore(ctx context.Context, goal Goal, progress io.Writer) (sim.Totals, *Failure) {
	began, reported := time.Now(), time.Now()
	return r.runAll(ctx, func(totals sim.Totals) (sim.Schedule, bool) {
		if time.Since(reported) >= progressEvery {
			reported = time.Now()
			fmt.Fprintf(progress, "%v: %d leader faults, %d disasters\n",
				time.Since(began).Round(time.Second), totals.LeaderFaults, totals.Disasters)
		}
		goal.Seed++
		if goal.Disasters > 0 {
			return sim.NewSchedule(goal.Seed-1, stepsAmongDisasters, true), totals.Disasters < goal.Disasters && time.Since(began) < goal.Time
		}
		return sim.NewSchedule(goal.Seed-1, stepsPerSchedule, false), totals.LeaderFaults < goal.Faults && time.Since(began) < goal.Time
	})
}

// retry runs one schedule until it fails, or so many times.
func (r *Runner) retry(ctx context.Context, schedule sim.Schedule, times int) (sim.Totals, *Failure) {
	return r.runAll(ctx, func(sim.Totals) (sim.Schedule, bool) {
		times--
		return schedule, times >= 0
	})
}
