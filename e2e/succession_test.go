package e2e

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/release"
)

func TestARestoreAtADeadMembersAddressLeavesAClusterOfTheReleaseAlone(t *testing.T) {
	t.Parallel()
	nodes := startClusterOf(t, 3, release.Binary(t))
	backup, dead := filepath.Join(t.TempDir(), "backup"), nodes[2]
	ticketd(t, "backup", "save", backup, "--addr", nodes[0].url)
	dead.wipe()
	last := nodes[0].grantAbove(block{})

	ticketd(t, "backup", "restore", backup, "--data-dir", dead.dir, "--name", "n3", "--skip", "0")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	server := exec.CommandContext(ctx, binary, dead.args...)
	if out, _ := server.CombinedOutput(); server.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "still runs with a majority") {
		t.Fatalf("the restored node ends with %v: %s", server.ProcessState, out)
	}
	nodes[1].grantAbove(nodes[0].grantAbove(last))

	recovery := []string{"recover", "--data-dir", dead.dir, "--skip", "1000000"}
	if out, err := exec.Command(binary, recovery...).CombinedOutput(); err == nil || !strings.Contains(string(out), "still running") {
		t.Errorf("with no --force, recover ends with %v: %s", err, out)
	}
	ticketd(t, append(recovery, "--force")...)
}
