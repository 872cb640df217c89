package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

// SandboxCommand is the first argument with which Run starts this program again.
// The program must then pass its second argument to InSandbox.
const SandboxCommand = "in-sandbox"

// An order is what the program in the sandbox is to do.
type order struct {
	Options  Options
	Binaries hosts.Binaries
}

func runInSandbox(ctx context.Context, o order, progress io.Writer) (*Verdict, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, SandboxCommand, string(text))
	cmd.Stdout, cmd.Stderr = progress, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Minute
	if err := hosts.RunSandboxed(cmd); err != nil {
		return nil, fmt.Errorf("the run in the sandbox ended early: %w", err)
	}
	saved, err := os.ReadFile(filepath.Join(o.Options.Out, verdictFile))
	if err != nil {
		return nil, err
	}
	verdict := new(Verdict)
	return verdict, json.Unmarshal(saved, verdict)
}

// InSandbox carries out the run that Run has ordered.
func InSandbox(ctx context.Context, argument string, progress io.Writer) error {
	var o order
	if err := json.Unmarshal([]byte(argument), &o); err != nil {
		return err
	}
	p, err := newPlan(o.Options)
	if err != nil {
		return err
	}
	_, err = p.run(ctx, o.Binaries, progress)
	return err
}
