package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
)

// undo makes two calls that start at one address and are answered at another,
// then the two that they must never undo.
func undo(t *testing.T, first string, second *process) (check func()) {
	ctx, direct := t.Context(), connect(t, second)
	testkit.Must(direct.CreateCodeSpace(ctx, "links", client.CodeSpaceConfig{}))(t)
	testkit.Must(direct.FreezeCodeSpace(ctx, "links"))(t)
	hedged := func() *client.Client {
		c := testkit.Must(client.New([]string{first, second.url}))(t)
		t.Cleanup(c.Close)
		return c
	}
	testkit.Must(hedged().ResumeCodeSpace(ctx, "links"))(t)
	testkit.Must(hedged().CreateSequence(ctx, "orders", client.SequenceConfig{}))(t)
	testkit.Must(direct.FreezeCodeSpace(ctx, "links"))(t)
	testkit.Must(0, direct.DeleteSequence(ctx, "orders"))(t)
	return func() {
		if _, err := direct.Codes(ctx, "links", 1); !errors.Is(err, client.ErrFrozen) {
			t.Errorf("the frozen code space gave %v", err)
		}
		if _, err := direct.Block(ctx, "orders", client.BlockRequest{}); !errors.Is(err, client.ErrRetired) {
			t.Errorf("the deleted sequence gave %v", err)
		}
	}
}

// A proxy holds the calls back, and does not tell the node that their caller has gone.
func TestACallThatArrivesLateUndoesNothing(t *testing.T) {
	nodes := startCluster(t, 3)
	held := make(chan *http.Request, 2)
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		late, _ := http.NewRequestWithContext(context.Background(), r.Method, nodes[0].url+r.URL.Path, strings.NewReader(string(body)))
		late.Header = r.Header
		held <- late
		<-r.Context().Done()
	}))
	defer proxy.Close()

	check := undo(t, proxy.URL, nodes[1])
	for range 2 {
		if reply := testkit.Must(testkit.Do(<-held))(t); reply.Status != http.StatusPreconditionFailed {
			t.Errorf("the late copy got %d %s", reply.Status, reply.Body)
		}
	}
	check()
}

// These calls carry no revision, as those of curl or an older client.
func TestAPausedNodeDropsTheCallsOfThoseWhoHaveHungUp(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere, a node may learn too late that a caller has hung up")
	}
	nodes := startCluster(t, 3)
	_, followers := roles(nodes)
	paused := followers[0]
	paused.signal(syscall.SIGSTOP)
	var conns []*net.TCPConn
	for range 10 {
		for _, call := range []string{"POST /v1/codespaces/links/resume", "PUT /v1/sequences/orders"} {
			conn := testkit.Must(net.Dial("tcp", paused.flag("--http-addr")))(t).(*net.TCPConn)
			defer conn.Close()
			testkit.Must(io.WriteString(conn, call+" HTTP/1.1\r\nHost: localhost\r\n\r\n"))(t)
			testkit.Must(0, conn.CloseWrite())(t) // to the node it is a hang-up, but the test can wait for the end
			conns = append(conns, conn)
		}
	}
	check := undo(t, paused.url, followers[1])
	paused.signal(syscall.SIGCONT)
	for _, conn := range conns {
		if reply := string(testkit.Must(io.ReadAll(conn))(t)); !strings.Contains(reply, "closed before the change was made") {
			t.Errorf("an abandoned call got %s", reply)
		}
	}
	waitReady(paused)
	check()
}
