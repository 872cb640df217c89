package servers

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// buildTicketd builds the binary as users do. For profiling, an
// overlay adds one file to its main package without touching the source tree.
func (h *Host) buildTicketd() (string, error) {
	if !h.profiling {
		return h.build(".", "./cmd/ticketd")
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		filepath.Join(h.root, "cmd/ticketd/bench_profiler.go"): filepath.Join(h.root, "bench/internal/servers/testdata/profiler.go"),
	}})
	if err != nil {
		return "", err
	}
	file := filepath.Join(h.dir, "overlay.json")
	if err := os.WriteFile(file, overlay, 0o600); err != nil {
		return "", err
	}
	return h.build(".", "./cmd/ticketd", "-overlay", file)
}

// StartProfiles has each node write a CPU profile to a file that starts with prefix.
func (c *Ticketd) StartProfiles(prefix string) {
	for i, node := range c.Nodes {
		role := "follower"
		if c.Leads(i) {
			role = "leader"
		}
		fmt.Fprintf(node.stdin, "%s.n%d-%s.pprof\n", prefix, i+1, role)
	}
}

// StopProfiles tells the nodes to finish their profiles, which takes them a moment.
func (c *Ticketd) StopProfiles() {
	for _, node := range c.Nodes {
		fmt.Fprintln(node.stdin)
	}
}
