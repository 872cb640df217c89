// Jepsen runs ticketd's chaos tests: real nodes, under faults, with every call
// recorded and checked. It follows the method of the Jepsen library, and shares
// no code with it. See jepsen/README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/ticketd/ticketd/jepsen/internal/runner"
)

const usage = `Usage: go run ./jepsen COMMAND [flags]

  run                 one run of some workloads under some faults
  check DIR           check a saved run again
  selftest [BUG...]   plant bugs, and require that each is caught
  campaign            runs on three and five nodes, until enough faults and calls add up
  simulate            random schedules of faults, on a simulated network and disks
  simulate-selftest   plant bugs, and require that the simulator finds each
  list                name the workloads, faults and bugs

COMMAND --help lists its flags.
`

var (
	// errFailed and errUsage end the program once the reason has been printed.
	errFailed = errors.New("failed")
	errUsage  = errors.New("usage")
)

var commands = map[string]func(ctx context.Context, args []string, out io.Writer) error{
	"run":               run,
	"check":             check,
	"selftest":          selftest,
	"campaign":          campaign,
	"simulate":          simulate,
	"simulate-selftest": simulateSelftest,
	"list":              list,
	runner.SandboxCommand: func(ctx context.Context, args []string, out io.Writer) error {
		return runner.InSandbox(ctx, strings.Join(args, " "), out)
	},
}

func main() {
	debug.SetGCPercent(300) // the history only grows, and scanning it takes time from the nodes
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)                            // a second Ctrl-C does not wait for the clean-up
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stdout must not skip the clean-up
	err := dispatch(ctx, os.Args[1:], os.Stdout)
	switch {
	case err == nil || errors.Is(err, flag.ErrHelp):
	case errors.Is(err, errUsage):
		os.Exit(2)
	case errors.Is(err, errFailed):
		os.Exit(1)
	default:
		fmt.Fprintln(os.Stderr, "jepsen:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string, out io.Writer) error {
	if len(args) > 0 {
		if command := commands[args[0]]; command != nil {
			return command(ctx, args[1:], out)
		}
		if name := strings.TrimLeft(args[0], "-"); name == "help" || name == "h" {
			fmt.Fprint(out, usage)
			return nil
		}
		fmt.Fprintf(os.Stderr, "jepsen: there is no command %q\n", args[0])
	}
	fmt.Fprint(os.Stderr, usage)
	return errUsage
}

// parse reads flags wherever they stand, and returns the other arguments, of which there may be up to most.
func parse(flags *flag.FlagSet, args []string, most int) (rest []string, err error) {
	for {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			return nil, err
		} else if err != nil {
			return nil, errUsage
		}
		if flags.NArg() == 0 {
			return rest, nil
		}
		if len(rest) == most {
			fmt.Fprintf(os.Stderr, "jepsen %s: unexpected argument %q\n", flags.Name(), flags.Arg(0))
			return nil, errUsage
		}
		rest, args = append(rest, flags.Arg(0)), flags.Args()[1:]
	}
}

// names is a flag that holds a list, with commas or spaces between its items.
type names []string

func (n *names) String() string { return strings.Join(*n, ",") }

func (n *names) Set(text string) error {
	*n = nil
	for _, name := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		if !slices.Contains(*n, name) {
			*n = append(*n, name)
		}
	}
	return nil
}
