// Bench measures ticketd beside etcd, PostgreSQL and Redis, and keeps the
// figures in RESULTS.md up to date. README.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

// options are the flags.
type options struct {
	runs       int
	rounds     int
	turn       time.Duration
	smoke      bool
	profileDir string
	dataDir    string
	firstPort  int
}

const defaultPort = 21400

const (
	fullRounds = 3 // the fewest that are fit to publish
	fullTurn   = 3 * time.Second
	leastTurn  = 2 * time.Second // that is fit to publish
)

func (o options) publishable() bool {
	return o.rounds >= fullRounds && o.turn >= leastTurn && !o.smoke && o.profileDir == ""
}

func main() {
	var o options
	flag.IntVar(&o.runs, "runs", 1, "how many times to run the suites, on fresh servers each time")
	flag.IntVar(&o.rounds, "rounds", fullRounds, "how many turns each contender gets; fewer than the default are not saved")
	flag.DurationVar(&o.turn, "turn", fullTurn, "how long a turn is measured; shorter than 2s is not saved")
	flag.BoolVar(&o.smoke, "smoke", false, "only see that the suites work: one short round on little data, not saved")
	flag.StringVar(&o.profileDir, "profile", "", "write CPU profiles of the ticketd nodes to this `directory`; not saved")
	flag.StringVar(&o.dataDir, "dir", "/var/tmp", "the `directory` for the servers' data; it must be on a real disk")
	flag.IntVar(&o.firstPort, "port", defaultPort, "the first of 600 loopback ports to pick from")
	redraw := flag.Bool("redraw", false, "measure nothing; write the pages and the chart from the saved results")
	flag.Usage = usage

	var names []string // flags may follow them
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) {
		names = append(names, flag.Arg(0))
	}
	if o.smoke {
		o.rounds, o.turn = 1, fullTurn/6
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	root, err := findRoot()
	switch {
	case err != nil:
	case *redraw:
		err = publish(root)
	default:
		err = run(ctx, root, o, names)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	out := flag.CommandLine.Output()
	fmt.Fprint(out, "Usage: go run . [flags] [suite ...]\n\nSuites (with none named, all but soak, sentinel, clients, java and restore):\n")
	for _, s := range suites {
		fmt.Fprintf(out, "  %-10s %s\n", s.name, s.title)
	}
	fmt.Fprint(out, "\nFlags:\n")
	flag.PrintDefaults()
}

func findRoot() (string, error) {
	if _, err := os.Stat("../cmd/ticketd"); err != nil {
		return "", errors.New("run this in the bench directory of the repository")
	}
	return filepath.Abs("..")
}

// run goes on after a suite has failed, and reports all failures at the end. A
// missed target is a result, not a failure.
func run(ctx context.Context, root string, o options, names []string) error {
	picked, err := pick(names)
	if err != nil {
		return err
	}
	if o.runs < 1 || o.rounds < 1 || o.turn <= 0 {
		return errors.New("-runs, -rounds and -turn must be above 0")
	}
	if o.profileDir != "" {
		if o.profileDir, err = filepath.Abs(o.profileDir); err != nil {
			return err
		}
		if err := os.MkdirAll(o.profileDir, 0o755); err != nil {
			return err
		}
	}
	host, err := servers.NewHost(ctx, root, o.dataDir, o.firstPort, o.profileDir != "")
	if err != nil {
		return err
	}
	defer host.Close()

	var reports []*report.Report
	var failures []error
	for _, s := range slices.Repeat(picked, o.runs) {
		fmt.Fprintf(os.Stderr, "%s: building and starting servers\n", s.name)
		r, err := s.measure(ctx, host, o)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err == nil {
			fmt.Printf("\n%s\n", r.Figures())
			if reports = append(reports, r); o.publishable() {
				err = publish(root, r)
			}
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	if len(reports) > 0 {
		fmt.Print(report.Targets(reports...))
	}
	return errors.Join(failures...)
}
