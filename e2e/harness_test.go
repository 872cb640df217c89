package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/launch"
	"github.com/ticketd/ticketd/internal/testkit"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "ticketd-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "ticketd")
	if out, err := exec.Command("go", "build", "-o", binary, "../cmd/ticketd").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// A process is one node.
type process struct {
	t       *testing.T
	url     string
	dir     string
	args    []string
	command []string        // what runs in place of today's binary, if anything
	cmd     *launch.Process // nil while stopped
}

// startCluster returns ready nodes that have a sequence named "s".
func startCluster(t *testing.T, size int) []*process {
	t.Parallel()
	return startClusterOf(t, size)
}

// startClusterOf is startCluster for nodes that run another command, in a test that need not be parallel.
func startClusterOf(t *testing.T, size int, command ...string) []*process {
	addrs := freeAddrs(t, 3*size)
	httpAddrs, raftAddrs, gossipAddrs := addrs[:size], addrs[size:], addrs[2*size:]
	nodes := make([]*process, size)
	for i := range nodes {
		p := &process{t: t, url: "http://" + httpAddrs[i], dir: t.TempDir(), command: command}
		p.args = []string{
			"server", "--data-dir", p.dir, "--name", fmt.Sprint("n", i+1), "--bootstrap-expect", fmt.Sprint(size), "--snapshot-entries", "64",
			"--http-addr", httpAddrs[i], "--raft-addr", raftAddrs[i], "--gossip-addr", gossipAddrs[i], "--join", strings.Join(gossipAddrs, ","),
		}
		t.Cleanup(func() { _ = p.stop(syscall.SIGKILL) })
		p.start()
		nodes[i] = p
	}
	waitReady(nodes...)
	nodes[0].must("PUT", "/v1/sequences/s", nil)
	return nodes
}

func freeAddrs(t *testing.T, count int) (addrs []string) {
	host := testkit.Host()
	for range count {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs
}

func (p *process) start() {
	cmd := exec.Command(binary, p.args...)
	if p.command != nil {
		cmd = exec.Command(p.command[0], slices.Concat(p.command[1:], p.args)...)
	}
	cmd.Stderr = p.t.Output()
	p.run(cmd)
}

func (p *process) run(cmd *exec.Cmd) {
	launch.EndWithParent(cmd, syscall.SIGKILL)
	p.cmd = testkit.Must(launch.Start(cmd))(p.t)
}

func (p *process) signal(signal syscall.Signal) {
	if err := p.cmd.Send(signal); err != nil {
		p.t.Fatal(err)
	}
	if signal == syscall.SIGSTOP { // it takes a moment to reach every thread
		testkit.Must(syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil))(p.t)
	}
}

// stop returns how the process ended.
func (p *process) stop(signal syscall.Signal) error {
	if p.cmd == nil {
		return nil
	}
	defer func() { p.cmd = nil }()
	return p.cmd.Stop(signal, time.Minute)
}

// call sends "METHOD /target", and decodes a good reply into out, if that is not nil.
func (p *process) call(ctx context.Context, request string, out any) error {
	req, err := testkit.NewRequest(ctx, p.url, request)
	if err != nil {
		return err
	}
	reply, err := testkit.Do(req)
	if err == nil {
		err = reply.Decode(out)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", request, err)
	}
	return nil
}

// must repeats a call until it succeeds.
func (p *process) must(method, path string, out any) {
	p.t.Helper()
	testkit.Eventually(p.t, func() error { return p.call(p.t.Context(), method+" "+path, out) })
}

type block struct {
	First int64 `json:"first,string"`
	Last  int64 `json:"last,string"`
}

const blocksPath = "/v1/sequences/s/blocks?size=10"

func (p *process) grantAbove(earlier block) (b block) {
	p.t.Helper()
	if p.must("POST", blocksPath, &b); b.First <= earlier.Last {
		p.t.Fatalf("%+v was granted after %+v", b, earlier)
	}
	return b
}

func waitReady(nodes ...*process) {
	for _, p := range nodes {
		p.must("GET", "/readyz", nil)
	}
}

type status struct {
	Role      string `json:"role"`
	ClusterID string `json:"cluster_id"`
	Term      uint64 `json:"term"`
	Applied   uint64 `json:"applied_index"`
}

func (p *process) status() (s status) {
	p.must("GET", "/v1/status", &s)
	return s
}

func roles(nodes []*process) (leader *process, followers []*process) {
	testkit.Eventually(nodes[0].t, func() error {
		leader, followers = nil, nil
		for _, p := range nodes {
			if leader == nil && p.status().Role == "leader" {
				leader = p
			} else {
				followers = append(followers, p)
			}
		}
		if leader == nil {
			return fmt.Errorf("no node leads")
		}
		return nil
	})
	return leader, followers
}
