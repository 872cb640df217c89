package servers

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Command runs ticketd's command line, and returns what it printed.
func (h *Host) Command(args ...string) (string, error) {
	binary, err := h.buildTicketd()
	if err != nil {
		return "", err
	}
	return h.Run(binary, args...)
}

// RunToFile runs ticketd's command line against a cluster that is not secure, with its output in a file.
func (c *Ticketd) RunToFile(path string, args ...string) error {
	binary, err := c.host.buildTicketd()
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var remarks strings.Builder
	cmd := exec.CommandContext(c.host.ctx, binary, append(args, "--addr", c.URL(0))...)
	cmd.Stdout, cmd.Stderr = file, &remarks
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("ticketd %s: %w: %s", strings.Join(args, " "), err, &remarks)
	}
	return nil
}
