package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/faults"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
	"github.com/ticketd/ticketd/jepsen/internal/workloads"
)

const (
	// quietTime is the traffic before the first fault and after the last.
	quietTime = 500 * time.Millisecond
	// proofPause is the time between two looks at a generation that has yet to prove itself.
	proofPause = 250 * time.Millisecond
)

// exercise runs the workloads under the faults, and returns the record.
func (l *lineage) exercise(ctx context.Context, progress io.Writer) *history.Run {
	l.recorder = history.NewRecorder()
	nemesis := &faults.Nemesis{
		Cluster: l.current.cluster, Faults: l.faults, Rand: rand.New(rand.NewPCG(l.Seed, 0)), Now: l.recorder.Now,
		Succeed: func(sequel faults.Sequel) (*nodes.Cluster, error) { return l.succeed(ctx, sequel) },
	}
	run := &history.Run{Seed: l.Seed, Nodes: l.Nodes, Hosts: l.Hosts, Secure: l.Secure, Archive: l.Archive, Workloads: l.Workloads, Faults: l.Faults, Bug: l.Bug}

	l.startLoad(ctx)
	err := l.torment(ctx, nemesis, progress)
	run.Length, run.Generations = l.recorder.Now(), l.current.number
	if err == nil {
		err = l.current.load.finish()
	}
	if err == nil && l.current.number > 1 {
		err = l.recheck() // a cluster that was left running has answered since the last time
	}
	if run.Complete = err == nil; run.Complete {
		run.States, err = l.current.cluster.States(ctx, checkers.RecoveryLimit)
	}
	// With the nodes dead, no call has to time out.
	if err = errors.Join(err, l.close()); err != nil {
		run.Trouble = err.Error()
	}
	run.Strikes, run.Majorities, run.Ops = nemesis.Strikes, nemesis.Majorities, l.recorder.Ops()
	return run
}

// torment strikes until the time is up and every fault has had its turn, and then lets faults pile up.
// A stall ends it early.
func (l *lineage) torment(ctx context.Context, nemesis *faults.Nemesis, progress io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if l.FailFast {
		go l.stopAtViolation(ctx, l.recorder, stop)
	}
	shown := 0
	show := func() {
		for ; shown < len(nemesis.Strikes); shown++ {
			fmt.Fprintln(progress, nemesis.Strikes[shown])
		}
	}
	defer show()
	workloads.Sleep(ctx, quietTime)
	for over := len(l.faults) == 0; !over && ctx.Err() == nil && !nemesis.Stalled(); show() {
		var err error
		if over, err = l.playRound(ctx, nemesis); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	if l.PileUp > 0 && ctx.Err() == nil {
		fmt.Fprintf(progress, "faults pile up for %s\n", l.PileUp)
		if err := nemesis.PileUp(ctx, l.recorder.Now()+l.PileUp); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	if len(l.faults) == 0 {
		workloads.Sleep(ctx, l.Time-l.recorder.Now())
	}
	workloads.Sleep(ctx, quietTime)
	return context.Cause(ctx)
}

// playRound strikes once, or reports that the rounds are over. Both that end and
// the next disaster wait until the current generation has proven itself.
func (l *lineage) playRound(ctx context.Context, nemesis *faults.Nemesis) (over bool, err error) {
	proven, err := l.proven()
	if err != nil {
		return false, err
	}
	choices := slices.Clone(l.faults)
	if l.recorder.Now() >= l.Time {
		choices = nemesis.Owed()
	}
	if choices = slices.DeleteFunc(choices, func(f faults.Fault) bool { return f.Disaster && !proven }); len(choices) > 0 {
		return false, nemesis.Round(ctx, choices)
	}
	if !proven {
		workloads.Sleep(ctx, proofPause)
	}
	return proven, l.current.cluster.Crashed()
}

// stopAtViolation keeps checking the history so far, for a fifth of the time at most.
func (p *plan) stopAtViolation(ctx context.Context, recorder *history.Recorder, stop context.CancelCauseFunc) {
	for ctx.Err() == nil {
		began, ops := time.Now(), recorder.Ops()
		if slices.ContainsFunc(p.workloads, func(w workloads.Workload) bool { return checkers.Violated(checkCalls(w, ops[w.Name])) }) {
			stop(errors.New("stopped at the first violation"))
		}
		workloads.Sleep(ctx, max(250*time.Millisecond, 4*time.Since(began)))
	}
}

// load is the workloads at work.
type load struct {
	running     sync.WaitGroup
	errs        []error // one for each workload
	end, giveUp context.CancelFunc
}

// startLoad sets the workloads on the current generation.
func (l *lineage) startLoad(ctx context.Context) {
	g := l.current
	abort, giveUp := context.WithCancel(ctx)
	working, end := context.WithCancel(abort)
	g.began, g.load = l.recorder.Now(), &load{errs: make([]error, len(l.workloads)), end: end, giveUp: giveUp}
	for i, w := range l.workloads {
		env := l.env(w)
		env.Abort = abort
		g.load.running.Go(func() {
			if err := w.Run(working, env); err != nil {
				g.load.errs[i] = fmt.Errorf("the workload %s: %w", w.Name, err)
			}
		})
	}
}

// env returns what a workload needs to call the current generation.
func (l *lineage) env(w workloads.Workload) *workloads.Env {
	g := l.current
	env := &workloads.Env{Workload: w.Name, Generation: g.number, Access: g.cluster.Access, Seed: l.Seed, Recorder: l.recorder}
	for _, n := range g.cluster.Nodes {
		env.Nodes = append(env.Nodes, workloads.Target{Name: n.Name, Place: n.Place})
	}
	return env
}

// recheck asks the current generation whether the answers so far still hold.
func (l *lineage) recheck() error {
	errs := make([]error, len(l.workloads))
	var all sync.WaitGroup
	for i, w := range l.workloads {
		all.Go(func() { errs[i] = w.Recheck(l.env(w)) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// finish ends the workloads once their calls are answered, and returns their errors.
func (l *load) finish() error {
	l.end()
	defer time.AfterFunc(checkers.RecoveryLimit, l.giveUp).Stop()
	l.running.Wait()
	return errors.Join(l.errs...)
}
