package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

// By a clock that is behind, a snowflake would not skip the leases granted since.
func TestARestoreRefusesAClockThatIsBehindTheBackup(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 1)
	var out strings.Builder
	if run(t.Context(), []string{"snowflake", "create", "posts", "--addr", c.URLs()[0]}, nil, io.Discard, &out) != exitDone {
		t.Fatal(out.String())
	}
	c.Stop(0)
	saved := testkit.Must(cluster.ReadDataDir(c.Config(0).Cluster.DataDir))(t)
	saved.SavedMS = time.Now().Add(time.Hour).UnixMilli()
	backup, _ := saved.Encode()

	dir := filepath.Join(t.TempDir(), "new")
	code := run(t.Context(), []string{"backup", "restore", "-", "--data-dir", dir, "--name", "n1", "--skip", "1"}, backup, io.Discard, &out)
	if _, err := os.Stat(dir); code != exitFailed || !strings.Contains(out.String(), "clock") || err == nil {
		t.Errorf("exit %d, with %q; the directory: %v", code, out.String(), err)
	}
}

// A clock that is slow, yet past the backup's time, cannot be detected. The operator must see it.
func TestARestoreSaysWhichClockItWentBy(t *testing.T) {
	t.Parallel()
	slow := time.Date(2030, 5, 2, 11, 0, 0, 0, time.FixedZone("", 2*3600))
	saved := &cluster.Saved{State: fsm.New(), SavedMS: slow.Add(-23 * time.Hour).UnixMilli()}
	r := newRestoration(saved, slow)
	r.reviewGuess(saved, skips{})
	const want = "2030-05-02T09:00:00Z"
	if r.Clock != want || !strings.Contains(strings.Join(r.Unknown, "\n"), want) {
		t.Errorf("the clock is given as %q, and what cannot be known as %q; want %s in both", r.Clock, r.Unknown, want)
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
