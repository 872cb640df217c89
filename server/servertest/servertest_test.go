package servertest_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/server/servertest"
)

// This test is written as a user would write one.
func TestIDsRiseThroughAFailover(t *testing.T) {
	cluster := servertest.Start(t, 3)
	c, ctx := cluster.Client(), t.Context()
	if _, err := c.CreateSequence(ctx, "orders", client.SequenceConfig{}); err != nil {
		t.Fatal(err)
	}
	before, err := c.Block(ctx, "orders", client.BlockRequest{Size: 10})
	if err != nil {
		t.Fatal(err)
	}

	cluster.Stop(cluster.Leader())

	after, err := c.Block(ctx, "orders", client.BlockRequest{Size: 10})
	if err != nil || after.First <= before.Last {
		t.Fatalf("got %+v after %+v: %v", after, before, err)
	}
}

func TestAnyNodeReturnsFromAWipeAtItsAddresses(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 3)
	c, addrs := cluster.Client(), slices.Concat(cluster.URLs(), cluster.RedisAddrs())
	if _, err := c.CreateSequence(t.Context(), "orders", client.SequenceConfig{}); err != nil {
		t.Fatal(err)
	}
	old, err := c.Nodes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for i := range 3 {
		cluster.Wipe(i)
		cluster.Restart(i)
		if got, want := redis(t, cluster.RedisAddrs()[i], "INCR orders"), fmt.Sprint(":", i+1); got != want {
			t.Errorf("node %d answers %s, want %s", i, got, want)
		}
	}
	if got := slices.Concat(cluster.URLs(), cluster.RedisAddrs()); !slices.Equal(got, addrs) {
		t.Errorf("the nodes were at %v, and are at %v", addrs, got)
	}
	status, err := c.Status(t.Context())
	if err != nil || slices.ContainsFunc(old.Nodes, func(n client.Node) bool { return n.ID == status.ID }) {
		t.Errorf("%s has outlived its wipe: %v", status.ID, err)
	}
}

func TestAStoppedClusterRestartsOneNodeAtATime(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 3)
	for i := range 3 {
		cluster.Stop(i)
	}
	for i := range 3 {
		cluster.Restart(i)
	}
	leader := cluster.Leader()
	if nodes, err := cluster.Client().Nodes(t.Context()); err != nil || nodes.Leader != fmt.Sprint("n", leader+1) {
		t.Errorf("Leader gives %d, and the cluster says %q: %v", leader, nodes.Leader, err)
	}
}

func TestASecureClusterWantsAToken(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 1, servertest.Secure(t))
	if _, err := cluster.Client().CreateSequence(t.Context(), "orders", client.SequenceConfig{}); err != nil {
		t.Fatal(err)
	}
	if _, err := cluster.Client(client.WithToken("")).Sequence(t.Context(), "orders"); !errors.Is(err, client.ErrUnauthorized) {
		t.Errorf("without a token: %v", err)
	}
	if got := redis(t, cluster.RedisAddrs()[0], "AUTH "+servertest.AdminToken); got != "+OK" {
		t.Errorf("AUTH gives %s", got)
	}
}

func TestAMistakeFailsTheTestAtOnce(t *testing.T) {
	t.Parallel()
	for want, mistake := range map[string]func(testing.TB){
		"1, 3 or 5 nodes, not 2": func(t testing.TB) { servertest.Start(t, 2) },
		"there is no node 1":     func(t testing.TB) { servertest.Start(t, 1).Stop(1) },
		"wiping the only node":   func(t testing.TB) { servertest.Start(t, 1).Wipe(0) },
		"node 0 is stopped": func(t testing.TB) {
			cluster := servertest.Start(t, 1)
			cluster.Stop(0)
			cluster.WaitReady(0)
		},
	} {
		test := &failingTest{TB: t}
		done := make(chan struct{})
		go func() {
			defer close(done)
			mistake(test)
		}()
		if <-done; !strings.Contains(test.failure, want) {
			t.Errorf("the test fails with %q, want %q", test.failure, want)
		}
	}
}

// A failingTest records a fatal failure in place of reporting it.
type failingTest struct {
	testing.TB
	failure string
}

func (f *failingTest) Fatal(args ...any) { f.Fatalf("%s", fmt.Sprint(args...)) }

func (f *failingTest) Fatalf(format string, args ...any) {
	f.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

// redis sends one command and returns the first line of the reply.
func redis(t *testing.T, addr, command string) string {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s\r\n", command)
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(reply)
}

type recordedTest struct {
	*testing.T
	output bytes.Buffer
}

func (r *recordedTest) Output() io.Writer { return &r.output }

// A worker of memberlist's can outlive its node, and a write to a finished test's output panics.
func TestNodesLogToTheTestOnlyWhileItRuns(t *testing.T) {
	var test recordedTest
	var logger *slog.Logger
	t.Run("with a cluster", func(t *testing.T) {
		test.T = t
		logger = servertest.Start(&test, 1).Config(0).Cluster.Logger
		logger.Warn("in time")
	})
	logger.Warn("too late")
	if got := test.output.String(); !strings.Contains(got, "in time") || strings.Contains(got, "too late") {
		t.Errorf("the test's output is %q", got)
	}
}
