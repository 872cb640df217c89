package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

// etcd's runbook restores on every host, so operators do that here too.
func TestARestoreOnEveryHostIssuesNothingUntilOneClusterIsLeft(t *testing.T) {
	nodes := startCluster(t, 3)
	saved := filepath.Join(t.TempDir(), "backup")
	last := nodes[0].grantAbove(block{})
	ticketd(t, "backup", "save", saved, "--addr", nodes[0].url)
	for i, p := range nodes {
		p.wipe()
		copied := filepath.Join(t.TempDir(), "backup")
		testkit.Must(0, os.WriteFile(copied, testkit.Must(os.ReadFile(saved))(t), 0o600))(t)
		ticketd(t, "backup", "restore", copied, "--data-dir", p.dir, "--name", fmt.Sprint("n", i+1), "--skip", "1000")
	}
	for _, p := range nodes {
		p.start()
	}
	for _, p := range nodes {
		testkit.Eventually(t, func() error {
			if err := p.call(t.Context(), "GET /readyz", nil); err == nil || !strings.Contains(err.Error(), "another cluster") {
				return fmt.Errorf("/readyz answers %w", err)
			}
			return nil
		})
		if err := p.call(t.Context(), "POST "+blocksPath, nil); err == nil || !strings.Contains(err.Error(), "another cluster") {
			t.Fatalf("a request for a block got %v", err)
		}
	}

	for _, p := range nodes[1:] {
		p.wipe() // both first, or one might join the other's cluster
	}
	for _, p := range nodes[1:] {
		p.start()
	}
	waitReady(nodes...)
	for _, p := range nodes {
		last = p.grantAbove(last)
	}
}
