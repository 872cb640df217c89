package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/release"
	"github.com/ticketd/ticketd/internal/testkit"
)

// swap restarts a node as another binary, as an operator would.
func (p *process) swap(to string) {
	p.t.Helper()
	testkit.Must(0, p.stop(syscall.SIGTERM))(p.t)
	p.command = []string{to}
	p.start()
	waitReady(p)
}

func (p *process) wipe() {
	_ = p.stop(syscall.SIGKILL)
	testkit.Must(0, os.RemoveAll(p.dir))(p.t)
}

// awaitEqualStates compares the digests of nodes that have no more to apply.
func awaitEqualStates(t *testing.T, nodes []*process) {
	t.Helper()
	testkit.Eventually(t, func() error {
		digests := map[string]bool{}
		for _, p := range nodes {
			var status struct {
				Digest string `json:"state_digest"`
			}
			p.must("GET", "/v1/status?digest=true", &status)
			digests[status.Digest] = true
		}
		if len(digests) != 1 || digests[""] {
			return fmt.Errorf("the digests are %v", digests)
		}
		return nil
	})
}

func wantRefusal(t *testing.T, err, code error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %v with %q", err, code, text)
		}
	}
}

// invoiceDraw takes numbers from a ledger, whose default size differs between the formats.
func invoiceDraw(t *testing.T, c *client.Client) draw {
	testkit.Must(c.CreateSequence(t.Context(), "invoices", client.SequenceConfig{Ledger: true}))(t)
	var orders atomic.Int64
	return func(ctx context.Context, c *client.Client) ([]string, error) {
		b, err := c.Block(ctx, "invoices", client.BlockRequest{IdempotencyKey: fmt.Sprint("order-", orders.Add(1))})
		return named("invoice", []int64{b.First}, err)
	}
}

// useArchive takes the first ID of a new sequence, which the archive must record first.
func useArchive(t *testing.T, c *client.Client) {
	t.Helper()
	testkit.Eventually(t, func() error {
		status, err := c.Archive(t.Context())
		if err == nil && (status.State != "enabled" || len(status.Problems) > 0) {
			return fmt.Errorf("the archive is %+v", status)
		}
		return err
	})
	name := rand.Text()
	testkit.Must(c.CreateSequence(t.Context(), name, client.SequenceConfig{}))(t)
	testkit.Must(c.Block(t.Context(), name, client.BlockRequest{}))(t)
}

// It does not run in parallel, since its load would starve the other tests.
func TestAClusterOfTheReleaseIsUpgradedTakenBackAndFinishedUnderLoad(t *testing.T) {
	old := release.Binary(t)
	nodes, archive := startClusterOf(t, 3, old), t.TempDir()
	for _, p := range nodes {
		p.args = append(p.args, "--archive", archive)
		p.swap(old)
	}
	ctx, operator := t.Context(), connect(t, nodes...)
	useArchive(t, operator)
	draws := append(everyDraw(t, operator), invoiceDraw(t, operator))
	traffic := startTraffic(t, nodes, draws)
	rollTo := func(to string, nodes ...*process) {
		for _, p := range nodes {
			p.swap(to)
			traffic.flows()
			// Each binary must lead the other, and follow it.
			testkit.Must(connect(t, p).TransferLeader(ctx, p.flag("--name")))(t)
			traffic.flows()
			// Each must also go on with the archive as the other has left it.
			useArchive(t, operator)
		}
	}

	rollTo(binary, nodes[0])
	if cluster := testkit.Must(connect(t, nodes[0]).TransferLeader(ctx, "n2"))(t); cluster.Format != 2 || cluster.Nodes[0].MaxFormat != 3 {
		t.Errorf("under an old leader: %+v", cluster)
	}
	_, err := connect(t, nodes[0]).FinishUpgrade(ctx)
	testkit.Must(operator.TransferLeader(ctx, "n1"))(t)
	wantRefusal(t, err, client.ErrConflict, "n2 is older", "n3 is older")

	// The new leader has only its snapshot to give to an old node that starts empty.
	testkit.Eventually(t, func() error {
		if snapshots, _ := filepath.Glob(filepath.Join(nodes[0].dir, "snapshots", "*[0-9]")); len(snapshots) == 0 || nodes[0].status().Applied < 1000 {
			return errors.New("its log may still start at the beginning")
		}
		return nil
	})
	nodes[2].wipe()
	nodes[2].start()
	waitReady(nodes[2])
	t.Logf("%d requests", traffic.stop())
	awaitEqualStates(t, nodes)
	seen := traffic.seen
	traffic = startTraffic(t, nodes, draws)

	rollTo(binary, nodes[1:]...)
	if cluster := testkit.Must(operator.Nodes(ctx))(t); cluster.Format != 2 ||
		!strings.Contains(fmt.Sprint(cluster.Warnings), "upgrade finish") {
		t.Errorf("before the finish: %+v", cluster)
	}
	backup := filepath.Join(t.TempDir(), "backup")
	ticketd(t, "backup", "save", backup, "--addr", nodes[0].url)
	if out, err := exec.Command(old, "backup", "inspect", backup).CombinedOutput(); err != nil {
		t.Errorf("the release cannot read the backup: %s", out)
	}
	dryRun := []string{"archive", "restore", archive, "--data-dir", t.TempDir(), "--name", "n1", "--dry-run", "--force"}
	if out, err := exec.Command(old, dryRun...).CombinedOutput(); err != nil || !strings.Contains(string(out), "invoices") {
		t.Errorf("the release cannot read the archive: %s", out)
	}
	rollTo(old, nodes...)
	rollTo(binary, nodes...)

	testkit.Must(0, nodes[1].stop(syscall.SIGTERM))(t)
	_, err = operator.FinishUpgrade(ctx)
	wantRefusal(t, err, client.ErrConflict, "n2 does not answer")
	nodes[1].start()
	waitReady(nodes[1])
	if cluster := testkit.Must(operator.FinishUpgrade(ctx))(t); cluster.Format != 3 {
		t.Errorf("after the finish: %+v", cluster)
	}
	testkit.Eventually(t, func() error { // under load, the node that has just returned may lag for a moment
		cluster, err := operator.Nodes(ctx)
		if len(cluster.Warnings) > 0 {
			return fmt.Errorf("after the finish: %+v", cluster)
		}
		return err
	})
	out, _ := exec.Command(binary, "upgrade", "finish", "--addr", nodes[0].url).CombinedOutput()
	if !strings.Contains(string(out), "away: messages.") {
		t.Errorf("the finish does not name the sequence that starts to wait: %s", out)
	}
	traffic.flows()
	testkit.Eventually(t, func() error { // it would restore to horizons that it takes for the last
		if out, _ := exec.Command(old, dryRun...).CombinedOutput(); !strings.Contains(string(out), "newer version") {
			return errors.New("the release does not refuse an archive with a journal: " + string(out))
		}
		return nil
	})
	rollTo(binary, nodes...)
	t.Logf("%d more requests; the slowest took %v", traffic.stop(), traffic.slowest)
	for value := range traffic.seen {
		if seen[value] {
			t.Errorf("%s was issued twice", value)
		}
	}
	awaitEqualStates(t, nodes)
}

func TestTheReleaseIsTurnedAwayFromAFinishedCluster(t *testing.T) {
	old := release.Binary(t)
	nodes := startCluster(t, 3)
	p, operator := nodes[2], connect(t, nodes[0])
	backup := filepath.Join(t.TempDir(), "backup")
	ticketd(t, "backup", "save", backup, "--addr", p.url)
	testkit.Must(0, p.stop(syscall.SIGTERM))(t)
	for _, args := range [][]string{p.args, {"backup", "inspect", backup}} {
		out, err := exec.CommandContext(t.Context(), old, args...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), "from a newer version of ticketd; upgrade this node") {
			t.Errorf("%s gave %v: %s", args[0], err, out)
		}
	}
	p.start()
	waitReady(p)

	newcomer := newProcess(t, "n4", "--join", p.flag("--gossip-addr"))
	newcomer.command = []string{old}
	newcomer.start()
	newcomer.must("GET", "/livez", nil)
	_, err := operator.AddNode(t.Context(), newcomer.flag("--gossip-addr"))
	wantRefusal(t, err, client.ErrConflict, "n4 cannot join", "only format 2")
	if cluster := testkit.Must(operator.Nodes(t.Context()))(t); cluster.Voters != 3 || !strings.Contains(fmt.Sprint(cluster.Warnings), "n4 cannot join") {
		t.Errorf("the cluster is %+v", cluster)
	}
	newcomer.swap(binary)
}

func TestAClusterFoundedWithTheReleaseHasItsFormat(t *testing.T) {
	old := release.Binary(t)
	nodes := startCluster(t, 3)
	for _, p := range nodes {
		p.wipe()
	}
	nodes[2].command = []string{old} // n1 has the lowest ID, and founds it
	for _, p := range nodes {
		p.start()
	}
	waitReady(nodes...)
	cluster := testkit.Must(connect(t, nodes[0]).Nodes(t.Context()))(t)
	if cluster.Format != 2 || cluster.Nodes[0].MaxFormat != 3 || cluster.Nodes[2].MaxFormat != 2 {
		t.Errorf("the cluster is %+v", cluster)
	}
	nodes[0].swap(old)
}
