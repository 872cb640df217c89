package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAllAreKilledAndThenOneIsWiped(t *testing.T) {
	nodes := startCluster(t, 3)
	last, cluster := nodes[0].grantAbove(block{}), nodes[0].status().ClusterID
	for _, p := range nodes {
		_ = p.stop(syscall.SIGKILL)
	}
	for _, p := range nodes {
		p.start()
	}
	last = nodes[1].grantAbove(last)

	waitReady(nodes...)
	_ = nodes[2].stop(syscall.SIGKILL)
	if err := os.RemoveAll(nodes[2].dir); err != nil {
		t.Fatal(err)
	}
	nodes[2].start()
	waitReady(nodes[2])
	nodes[2].grantAbove(last)
	if got := nodes[2].status().ClusterID; got != cluster {
		t.Errorf("the wiped node is in the cluster %s, not %s", got, cluster)
	}
}

func TestAFollowerThatWasLongAwayIsFitAtOnce(t *testing.T) {
	leader, followers := roles(startCluster(t, 3))
	if err := followers[0].stop(syscall.SIGTERM); err != nil {
		t.Errorf("a graceful stop ended with %v", err)
	}
	// Left to itself, Raft would by then try it only every ten seconds.
	var last block
	for away := time.Now(); time.Since(away) < 20*time.Second; time.Sleep(500 * time.Millisecond) {
		last = leader.grantAbove(last)
	}
	followers[0].start()
	start := time.Now()
	waitReady(followers[0])
	_ = followers[1].stop(syscall.SIGKILL)
	leader.grantAbove(last)
	if took := time.Since(start); took > 5*time.Second {
		t.Errorf("it took %v to get a block on the returned node's vote", took)
	}
}

func TestAServerRefusesWhatIsNotSafe(t *testing.T) {
	p := startCluster(t, 3)[0]
	for want, args := range map[string][]string{
		"in use by another ticketd": p.args,
		"not a loopback address":    {"server", "--data-dir", t.TempDir(), "--http-addr", "0.0.0.0:0"},
		"must be 3 or 5":            {"server", "--data-dir", t.TempDir(), "--bootstrap-expect", "1"},
		"give HOST:PORT":            {"server", "--data-dir", t.TempDir(), "--join", "localhost"},
	} {
		out, err := exec.CommandContext(t.Context(), binary, args...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%q: %v, %s", args, err, out)
		}
	}
	p.grantAbove(block{})
}
