// Package runner carries out one chaos run: it builds ticketd, starts a cluster,
// sets workloads and faults on it, and judges what happened.
package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

const maxTime = 15 * time.Minute

// Run carries out a run, writing its course to progress. An error means that it
// could not be made; whatever the cluster did wrong is in the verdict.
//
// For hosts in a sandbox it starts this program again, with the argument SandboxCommand.
func Run(ctx context.Context, options Options, progress io.Writer) (*Verdict, error) {
	p, err := newPlan(options)
	if err != nil {
		return nil, err
	}
	if p.kind.Sandboxed {
		if err := hosts.CanSandbox(); err != nil {
			return nil, err
		}
	}
	if err := clearOutput(p.Out); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "jepsen-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	var binaries hosts.Binaries
	if p.founders == nodes.Released {
		if binaries.Released, err = build.Released(ctx, dir, p.build); err != nil {
			return nil, err
		}
	}
	if binaries.Today = p.Binary; p.Binary == "" {
		if binaries.Today, err = build.Binary(ctx, dir, p.build); err != nil {
			return nil, err
		}
	}
	if p.kind.Sandboxed {
		return runInSandbox(ctx, order{Options: p.Options, Binaries: binaries}, progress)
	}
	return p.run(ctx, binaries, progress)
}

// clearOutput makes the directory, and removes what an earlier run left there.
func clearOutput(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range []string{history.RunFile, history.OpsFile, reportFile, verdictFile, "n4.log", "n5.log"} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	for generation := 2; ; generation++ {
		logs := nodes.LogDir(dir, generation)
		if _, err := os.Stat(logs); errors.Is(err, os.ErrNotExist) {
			return nil
		} else if err := os.RemoveAll(logs); err != nil {
			return err
		}
	}
}

func (p *plan) run(ctx context.Context, binaries hosts.Binaries, progress io.Writer) (*Verdict, error) {
	run, err := p.record(ctx, binaries, progress)
	if err != nil {
		return nil, err
	}
	verdict, err := Judge(run, p.Out)
	if err != nil || p.DropHistory && verdict.Passed() {
		return verdict, err
	}
	return verdict, run.Save(p.Out)
}

func (p *plan) record(ctx context.Context, binaries hosts.Binaries, progress io.Writer) (_ *history.Run, err error) {
	machines, err := hosts.Open(hosts.Options{Kind: p.Hosts, Count: p.hostCount(), Binaries: binaries, Needs: p.needs, SSHConfig: p.SSHConfig, SSHHosts: p.SSHHosts})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, machines.Close()) }()
	generations, err := p.newLineage(machines.Hosts)
	if err != nil {
		return nil, err
	}
	if err := generations.start(ctx, 1, nil); err != nil {
		return nil, errors.Join(err, generations.close())
	}
	return generations.exercise(ctx, progress), nil
}
