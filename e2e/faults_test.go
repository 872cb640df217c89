package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

func TestTwoProcessesOnCopiesOfADirectoryStopAndSayWhy(t *testing.T) {
	nodes := startCluster(t, 3)
	original, addrs := nodes[2], freeAddrs(t, 3)
	clone := &process{t: t, url: "http://" + addrs[0], dir: t.TempDir(), args: slices.Clone(original.args)}
	for flag, value := range map[string]string{"--data-dir": clone.dir, "--http-addr": addrs[0], "--raft-addr": addrs[1], "--gossip-addr": addrs[2]} {
		clone.args[slices.Index(clone.args, flag)+1] = value
	}
	testkit.Must(0, original.stop(syscall.SIGTERM))(t)
	testkit.Must(0, os.CopyFS(clone.dir, os.DirFS(original.dir)))(t)
	original.start()
	waitReady(original)
	testkit.Must(connect(t, original).IDs(t.Context(), "s", 1))(t) // so that it has more in memory
	t.Cleanup(func() { _ = clone.stop(syscall.SIGKILL) })
	clone.start()

	for _, p := range []*process{clone, original, nodes[0]} {
		testkit.Eventually(t, func() error {
			if out, _ := exec.Command(binary, "status", "--addr", p.url).CombinedOutput(); !strings.Contains(string(out), "its data directory was copied") {
				return fmt.Errorf("status says %s", out)
			}
			return nil
		})
	}
	for _, p := range []*process{clone, original} {
		for _, request := range []string{"GET /readyz", "POST /v1/sequences/s/ids"} {
			if reply := testkit.Send(t, p.url, request); reply.Status != http.StatusServiceUnavailable {
				t.Errorf("%s gives %s", request, reply.Body)
			}
		}
		if metrics := testkit.Send(t, p.url, "GET /metrics").Body; !strings.Contains(metrics, `ticketd_node_fault{fault="copied"} 1`) {
			t.Errorf("the metrics are %s", metrics)
		}
	}
	nodes[1].grantAbove(nodes[0].grantAbove(block{}))
}
