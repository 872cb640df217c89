package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/testcluster"
)

// By a clock that is behind, a snowflake would not skip the leases granted since.
func TestARestoreRefusesAClockThatIsBehindTheBackup(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1)
	var out strings.Builder
	if run(t.Context(), []string{"snowflake", "create", "posts", "--addr", c.URLs()[0]}, nil, io.Discard, &out) != exitDone {
		t.Fatal(out.String())
	}
	saved := cluster.Saved{State: c.Server(0).Node.State(), ClusterID: "old", SavedMS: time.Now().Add(time.Hour).UnixMilli()}
	backup, _ := saved.Encode()

	dir := filepath.Join(t.TempDir(), "new")
	code := run(t.Context(), []string{"backup", "restore", "-", "--data-dir", dir, "--name", "n1", "--skip", "1"}, backup, io.Discard, &out)
	if _, err := os.Stat(dir); code != exitFailed || !strings.Contains(out.String(), "clock") || err == nil {
		t.Errorf("exit %d, with %q; the directory: %v", code, out.String(), err)
	}
}
