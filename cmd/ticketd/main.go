// Command ticketd runs a node of an ID service, and talks to a cluster of them.
//
// Each command lives in a file of its own, and is listed in app.go.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/ticketd/ticketd/client"
)

const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitUnknown     = 4
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to finish; a second one kills it.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run executes one command line and returns its exit code. Two calls must not overlap,
// as they would in parallel tests, since urfave/cli keeps its help flag in a global.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	out := &checkedWriter{w: stdout}
	app := newApp()
	app.Reader, app.Writer, app.ErrWriter = stdin, out, stderr

	line, err := parseLine(app.Commands, args)
	console := newConsole(line, args, stderr)
	if err == nil && line.leaf != nil && !line.help {
		line.useVariables()
		for _, warning := range line.strayVariables(app.Commands) {
			console.warn(warning)
		}
	}
	if err == nil {
		err = app.RunContext(ctx, line.canonical())
		if failed := (actionError{}); err != nil && !errors.As(err, &failed) {
			err = usageError{err} // the flag parser's
		}
	}
	if err == nil && out.err != nil {
		err = fmt.Errorf("write the output: %w", out.err)
	}
	if err == nil {
		return exitDone
	}
	console.fail(err)
	return exitCode(err)
}

func exitCode(err error) int {
	switch {
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.Is(err, client.ErrUnavailable):
		return exitUnavailable
	case errors.Is(err, client.ErrOutcomeUnknown):
		return exitUnknown
	default:
		return exitFailed
	}
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// advisedError is a failure with a line that says what to do about it.
type advisedError struct {
	error
	advice string
}

func (e advisedError) Unwrap() error { return e.error }

func advise(err error, format string, args ...any) error {
	return advisedError{err, fmt.Sprintf(format, args...)}
}

// checkedWriter remembers a failed write, so that IDs printed to a full disk
// are not taken for delivered, and commands need not check each print.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if c.err == nil {
		c.err = err
	}
	return n, err
}
