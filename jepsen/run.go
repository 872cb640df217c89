package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"text/tabwriter"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/bugs"
	"github.com/ticketd/ticketd/jepsen/internal/faults"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/runner"
	"github.com/ticketd/ticketd/jepsen/internal/workloads"
)

// commonFlags returns the flags of a command that makes runs.
func commonFlags(command string, o *runner.Options) *flag.FlagSet {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	flags.Uint64Var(&o.Seed, "seed", rand.Uint64N(1e6), "seeds the choice of faults and calls, but not their timing; a new one each time")
	flags.StringVar(&o.Out, "out", "jepsen-out/"+command, "`directory` for histories, logs and reports")
	return flags
}

func run(ctx context.Context, args []string, out io.Writer) error {
	o := runner.Options{Workloads: []string{runner.All}, Faults: []string{"kill", "pause"}}
	flags := commonFlags("run", &o)
	flags.Var((*names)(&o.Workloads), "workload", "`names` of workloads to run side by side, or all")
	flags.Var((*names)(&o.Faults), "faults", "`names` of faults, or all that the hosts allow; all leaves out upgrade unless that is named too")
	flags.IntVar(&o.Nodes, "nodes", 3, "3 or 5")
	flags.DurationVar(&o.Time, "time", 15*time.Second, "how long to strike; a fault that has not struck by then still gets its turn")
	flags.DurationVar(&o.PileUp, "pile-up", 0, "how long to go on after that with faults that are not healed between rounds")
	flags.BoolVar(&o.Secure, "secure", false, "run the nodes with a cluster key, an admin token and TLS")
	flags.BoolVar(&o.Archive, "archive", false, "give the nodes an archive, so that all includes its faults and the disasters")
	flags.StringVar(&o.Bug, "bug", "", "`name` of a bug to plant")
	flags.BoolVar(&o.FailFast, "fail-fast", false, "check while running, and stop at the first violation")
	flags.StringVar(&o.Hosts, "hosts", "", "`kind` of hosts: local, netns, ssh or sshd (default local, or netns if a fault needs it)")
	flags.Var((*names)(&o.SSHHosts), "ssh-hosts", "for ssh hosts: a `list` with the IP or NAME=IP of each")
	flags.StringVar(&o.SSHConfig, "ssh-config", "", "for ssh hosts: an ssh_config `file`")
	if _, err := parse(flags, args, 0); err != nil {
		return err
	}
	fmt.Fprintf(out, "building ticketd for a run with seed %d\n", o.Seed)
	verdict, err := runner.Run(ctx, o, out)
	if err != nil {
		return err
	}
	return conclude(verdict, out)
}

func check(_ context.Context, args []string, out io.Writer) error {
	dirs, err := parse(flag.NewFlagSet("check", flag.ContinueOnError), args, 1)
	if err != nil {
		return err
	}
	if len(dirs) == 0 {
		fmt.Fprintln(os.Stderr, "jepsen check: name the directory of a run")
		return errUsage
	}
	saved, err := history.Load(dirs[0])
	if err != nil {
		return err
	}
	verdict, err := runner.Judge(saved, dirs[0])
	if err != nil {
		return err
	}
	return conclude(verdict, out)
}

func conclude(verdict *runner.Verdict, out io.Writer) error {
	verdict.Print(out)
	if !verdict.Passed() {
		return errFailed
	}
	return nil
}

func list(_ context.Context, args []string, out io.Writer) error {
	if _, err := parse(flag.NewFlagSet("list", flag.ContinueOnError), args, 0); err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Workloads")
	for _, w := range workloads.Catalog.All() {
		fmt.Fprintf(table, "  %s\t%s\n", w.Name, w.About)
	}
	fmt.Fprintln(table, "\nFaults")
	for _, f := range faults.Catalog.All() {
		fmt.Fprintf(table, "  %s\t%s\n", f.Name, f.About)
	}
	fmt.Fprintln(table, "\nBugs")
	for _, b := range bugs.Catalog.All() {
		fmt.Fprintf(table, "  %s\t%s\n", b.Name, b.About)
	}
	return table.Flush()
}
