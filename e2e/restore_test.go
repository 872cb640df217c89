package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/launch"
	"github.com/ticketd/ticketd/internal/objectstore/objectstoretest"
	"github.com/ticketd/ticketd/internal/testkit"
)

type lease struct {
	Lease   string `json:"lease"`
	FromMS  int64  `json:"from_ms"`
	UntilMS int64  `json:"until_ms"`
}

func TestNothingIssuedAfterABackupIsIssuedAgain(t *testing.T) {
	nodes := startCluster(t, 3)
	ctx, c, backup := t.Context(), connect(t, nodes...), filepath.Join(t.TempDir(), "backup")
	testkit.Must(c.CreateSequence(ctx, "messages", client.SequenceConfig{Partitioned: true}))(t)
	// So small a space that a restore which forgot a range would repeat codes at once.
	testkit.Must(c.CreateCodeSpace(ctx, "pins", client.CodeSpaceConfig{Alphabet: "digits", Length: 6}))(t)
	testkit.Must(c.CreateSnowflake(ctx, "posts", client.SnowflakeConfig{MaxTTL: "1s", Workers: "0-0"}))(t)
	issued := map[string]bool{}
	issue := func(p *process, partition string) {
		c := connect(t, p)
		ids, _ := named("id", testkit.Must(c.IDs(ctx, "s", 100))(t), nil)
		block, _ := named("id", slices.Collect(testkit.Must(c.Block(ctx, "s", client.BlockRequest{}))(t).All()), nil)
		messages, _ := named(partition, slices.Collect(testkit.Must(c.Block(ctx, "messages", client.BlockRequest{Partition: partition, Size: 5}))(t).All()), nil)
		codes, _ := named("pin", testkit.Must(c.Codes(ctx, "pins", 3000))(t), nil)
		for _, value := range slices.Concat(ids, block, messages, codes) {
			if issued[value] {
				t.Fatalf("%s was issued twice", value)
			}
			issued[value] = true
		}
	}
	issue(nodes[0], "old")
	ticketd(t, "backup", "save", backup, "--addr", nodes[1].url)

	for _, p := range nodes {
		issue(p, "old")
		issue(p, "new")
	}
	alias := client.AliasRequest{Alias: "launch"}
	testkit.Must(c.ClaimAlias(ctx, "pins", alias))(t)
	var before, after lease
	nodes[0].must("POST", "/v1/snowflakes/posts/leases", &before)
	for _, p := range nodes {
		_ = p.stop(syscall.SIGKILL)
		testkit.Must(0, os.RemoveAll(p.dir))(t)
	}

	ticketd(t, "backup", "restore", backup, "--data-dir", nodes[0].dir, "--name", "n1", "--skip", "1000000", "--skip", "codespaces/pins=50000")
	for _, p := range nodes {
		p.start()
	}
	waitReady(nodes...)
	if _, err := c.ClaimAlias(ctx, "pins", alias); !errors.Is(err, client.ErrFrozen) {
		t.Errorf("before the import, a claim gives %v", err)
	}
	testkit.Must(c.ImportCodes(ctx, "pins", strings.NewReader("launch\n"), client.ImportOptions{}))(t)
	testkit.Must(c.ResumeCodeSpace(ctx, "pins"))(t)
	if _, err := c.ClaimAlias(ctx, "pins", alias); !errors.Is(err, client.ErrAliasTaken) {
		t.Errorf("after the import, a claim gives %v", err)
	}
	for _, p := range nodes {
		issue(p, "old")
		issue(p, "new")
	}
	if nodes[0].must("POST", "/v1/snowflakes/posts/leases", &after); after.FromMS < before.UntilMS {
		t.Errorf("the one worker was leased as %+v, and then as %+v", before, after)
	}
}

// The command line's scripts try each runbook. This shows what real processes do with --archive.
func TestAnArchiveRestoreEndsTheOldProcessesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for kind, newStore := range map[string]func(testing.TB) string{"directory": testing.TB.TempDir, "S3": objectstoretest.S3} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			archive := newStore(t)
			nodes := startClusterOf(t, 3, "env", "TICKETD_ARCHIVE="+archive, binary)
			last := nodes[1].grantAbove(block{})

			restored := newProcess(t, "n4", "--archive", archive)
			ticketd(t, "archive", "restore", archive, "--data-dir", restored.dir, "--name", "n4", "--force")
			// This needs a new record, so the leader looks at the archive at once.
			if err := nodes[0].call(t.Context(), "POST /v1/sequences/s/advance?past=5000000000", nil); err == nil {
				t.Error("the old cluster has passed its horizon")
			}
			for _, p := range nodes {
				if !p.cmd.ExitsWithin(time.Minute) {
					t.Fatal("an old node still runs")
				}
				code := p.cmd.ProcessState.ExitCode()
				saved := testkit.Must(restore.ReadDataDir(p.dir))(t).Origin(time.Now())
				if code != 1 || saved.Successor == "" {
					t.Errorf("an old node ended with %d, and knows the successor %q", code, saved.Successor)
				}
			}
			restored.start()
			restored.grantAbove(last)
		})
	}
}

// copyOfFixture returns a stopped node with a snapshot and a log.
func copyOfFixture(t *testing.T, fixture string, flags ...string) *process {
	p := newProcess(t, "n1", flags...)
	testkit.Must(0, os.CopyFS(p.dir, os.DirFS(filepath.Join(fixture, "data"))))(t)
	return p
}

// The store's own tests try thousands of cases. These show what a process does.
func TestADamagedFileStopsTheProcessWithItsNameAndARemedy(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"raft.db", "snapshots/*"} {
		for what, damage := range map[string]func([]byte) []byte{
			"emptied":     func([]byte) []byte { return nil },
			"cut short":   func(b []byte) []byte { return b[:len(b)/8] },
			"a byte lost": func(b []byte) []byte { return slices.Delete(b, 100, 101) },
			"flipped":     func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("launch"), []byte("lauoch")) },
			"overwritten": func(b []byte) []byte { return append(b[:len(b)/8], bytes.Repeat([]byte{2}, len(b))...) },
		} {
			p := copyOfFixture(t, firstFixture)
			path := testkit.Must(filepath.Glob(filepath.Join(p.dir, pattern)))(t)[0]
			testkit.Must(0, os.WriteFile(path, damage(testkit.Must(os.ReadFile(path))(t)), 0o600))(t)
			for _, args := range [][]string{p.args, {"recover", "--data-dir", p.dir, "--skip", "1", "--force"}} {
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				cmd := exec.CommandContext(ctx, binary, args...)
				out, _ := cmd.CombinedOutput()
				cancel()
				if cmd.ProcessState.ExitCode() != 1 || !bytes.Contains(out, []byte(path+" is damaged")) || !bytes.Contains(out, []byte("empty the data directory")) {
					t.Errorf("with %s %s, %s ends with %v: %s", pattern, what, args[0], cmd.ProcessState, out)
				}
			}
		}
	}
}

func TestAKilledRecoveryLeavesTheOldStateOrTheNew(t *testing.T) {
	t.Parallel()
	const skip = 1_000_000
	read := func(dir string) (clusterID string, distance uint64) {
		saved := testkit.Must(restore.ReadDataDir(dir))(t)
		usages, _ := saved.State.Usages(0)
		return saved.ClusterID, usages[slices.IndexFunc(usages, func(u fsm.Usage) bool { return u.Kind == fsm.Sequences })].Distance
	}
	// Each try is killed a little later than the last, from its first write on.
	for delay, finished := time.Duration(0), false; !finished; delay += 100*time.Microsecond + delay/4 {
		dir := copyOfFixture(t, firstFixture).dir
		oldID, oldDistance := read(dir)
		cmd := exec.CommandContext(t.Context(), binary, "recover", "--data-dir", dir, "--skip", fmt.Sprint(skip), "--force")
		recovery := testkit.Must(launch.Start(cmd))(t)
		for recovery.Running() && len(testkit.Must(os.ReadDir(dir))(t)) == 2 {
			time.Sleep(50 * time.Microsecond)
		}
		time.Sleep(delay)
		err := recovery.Stop(syscall.SIGKILL, time.Minute)
		if finished = cmd.ProcessState.Exited(); finished && err != nil {
			t.Fatal(err)
		}
		id, distance := read(dir)
		if isOld, isNew := id == oldID && distance == oldDistance, id != oldID && distance == oldDistance+skip; !isNew && (finished || !isOld) {
			t.Fatalf("killed after %v, the cluster %s at %d has become %s at %d", delay, oldID, oldDistance, id, distance)
		}
	}
}
