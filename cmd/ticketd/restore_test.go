package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

// By a clock that is behind, a snowflake would not skip the leases granted since.
func TestARestoreRefusesAClockThatIsBehindTheBackup(t *testing.T) {
	c := servertest.Start(t, 1)
	var out strings.Builder
	if run(t.Context(), []string{"snowflake", "create", "posts", "--addr", c.URLs()[0]}, nil, io.Discard, &out) != exitDone {
		t.Fatal(out.String())
	}
	c.Stop(0)
	saved := testkit.Must(restore.ReadDataDir(c.Config(0).Cluster.DataDir))(t)
	saved.SavedMS = time.Now().Add(time.Hour).UnixMilli()
	backup, _, _ := saved.Encode()

	dir := filepath.Join(t.TempDir(), "new")
	code := run(t.Context(), []string{"backup", "restore", "-", "--data-dir", dir, "--name", "n1", "--skip", "1"}, backup, io.Discard, &out)
	if _, err := os.Stat(dir); code != exitFailed || !strings.Contains(out.String(), "clock") || err == nil {
		t.Errorf("exit %d, with %q; the directory: %v", code, out.String(), err)
	}
}

func TestAShellReadsAPrintedWordAsItWas(t *testing.T) {
	t.Parallel()
	for _, word := range []string{"/var/lib/ticketd", "s3://b/p?endpoint=http://h:9", "my data", "it's", "$HOME;*", "~x", ""} {
		got := testkit.Must(exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+shellWord(word)).Output())(t)
		if string(got) != "["+word+"]" {
			t.Errorf("%q is printed as %s, which a shell reads as %s", word, shellWord(word), got)
		}
	}
}
