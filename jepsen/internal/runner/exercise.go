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

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/faults"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
	"github.com/ticketd/ticketd/jepsen/internal/workloads"
)

const (
	startLimit = 30 * time.Second
	// quietTime is the traffic before the first fault and after the last.
	quietTime = 500 * time.Millisecond
)

func (p *plan) setUp(ctx context.Context, cluster *nodes.Cluster) error {
	if err := cluster.Await(ctx, startLimit, cluster.Whole); err != nil {
		return err
	}
	requests := []api.Request{faults.Setup}
	for _, w := range p.workloads {
		requests = append(requests, w.Setup...)
	}
	for _, req := range requests {
		err := cluster.Await(ctx, checkers.RecoveryLimit, func() error { return cluster.Nodes[0].Call(req, startLimit, nil).Err() })
		if err != nil {
			return fmt.Errorf("%s %s: %w", req.Method, req.Path, err)
		}
	}
	return nil
}

// exercise runs the workloads under the faults, and returns the record.
func (p *plan) exercise(ctx context.Context, cluster *nodes.Cluster, progress io.Writer) *history.Run {
	recorder := history.NewRecorder()
	nemesis := &faults.Nemesis{Cluster: cluster, Faults: p.faults, Rand: rand.New(rand.NewPCG(p.Seed, 0)), Now: recorder.Now}
	run := &history.Run{Seed: p.Seed, Nodes: p.Nodes, Hosts: p.Hosts, Secure: p.Secure, Workloads: p.Workloads, Faults: p.Faults, Bug: p.Bug}

	load := p.startLoad(ctx, cluster, recorder)
	defer load.giveUp()
	err := p.torment(ctx, nemesis, recorder, progress)
	run.Length = recorder.Now()
	if err != nil {
		// With the nodes dead, no call has to time out. That the workloads were cut short is no news.
		load.giveUp()
		err = errors.Join(err, cluster.Kill())
		_ = load.finish()
	} else if err = load.finish(); err == nil {
		run.Complete = true
		run.States, err = cluster.States(ctx, checkers.RecoveryLimit)
	}
	if err != nil {
		run.Trouble = err.Error()
	}
	run.Strikes, run.Majorities, run.Ops = nemesis.Strikes, nemesis.Majorities, recorder.Ops()
	return run
}

// torment strikes until the time is up and every fault has had its turn, and then lets faults pile up.
// A stall ends it early.
func (p *plan) torment(ctx context.Context, nemesis *faults.Nemesis, recorder *history.Recorder, progress io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if p.FailFast {
		go p.stopAtViolation(ctx, recorder, stop)
	}
	shown := 0
	show := func() {
		for ; shown < len(nemesis.Strikes); shown++ {
			fmt.Fprintln(progress, nemesis.Strikes[shown])
		}
	}
	defer show()
	workloads.Sleep(ctx, quietTime)
	for ; len(p.faults) > 0 && ctx.Err() == nil && !nemesis.Stalled(); show() {
		choices := p.faults
		if recorder.Now() >= p.Time {
			if choices = nemesis.Owed(); len(choices) == 0 {
				break
			}
		}
		if err := nemesis.Round(ctx, choices); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	if p.PileUp > 0 && ctx.Err() == nil {
		fmt.Fprintf(progress, "faults pile up for %s\n", p.PileUp)
		if err := nemesis.PileUp(ctx, recorder.Now()+p.PileUp); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	if len(p.faults) == 0 {
		workloads.Sleep(ctx, p.Time-recorder.Now())
	}
	workloads.Sleep(ctx, quietTime)
	return context.Cause(ctx)
}

// stopAtViolation keeps checking the history so far, for a fifth of the time at most.
func (p *plan) stopAtViolation(ctx context.Context, recorder *history.Recorder, stop context.CancelCauseFunc) {
	for ctx.Err() == nil {
		began, ops := time.Now(), recorder.Ops()
		if slices.ContainsFunc(p.workloads, func(w workloads.Workload) bool { return checkers.Violated(w.Check(ops[w.Name])) }) {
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

func (p *plan) startLoad(ctx context.Context, cluster *nodes.Cluster, recorder *history.Recorder) *load {
	var targets []workloads.Target
	for _, n := range cluster.Nodes {
		targets = append(targets, workloads.Target{Name: n.Name, Place: n.Place})
	}
	abort, giveUp := context.WithCancel(ctx)
	working, end := context.WithCancel(abort)
	l := &load{errs: make([]error, len(p.workloads)), end: end, giveUp: giveUp}
	for i, w := range p.workloads {
		env := &workloads.Env{Workload: w.Name, Nodes: targets, Access: cluster.Access, Seed: p.Seed, Recorder: recorder, Abort: abort}
		l.running.Go(func() {
			if err := w.Run(working, env); err != nil {
				l.errs[i] = fmt.Errorf("the workload %s: %w", w.Name, err)
			}
		})
	}
	return l
}

// finish ends the workloads once their calls are answered, and returns their errors.
func (l *load) finish() error {
	l.end()
	defer time.AfterFunc(checkers.RecoveryLimit, l.giveUp).Stop()
	l.running.Wait()
	return errors.Join(l.errs...)
}
