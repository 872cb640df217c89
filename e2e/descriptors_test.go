package e2e

import (
	"fmt"
	"net"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

func TestIdleClientsLeaveALeaderItsDescriptors(t *testing.T) {
	t.Parallel()
	nodes := startClusterOf(t, 3, "sh", "-c", `ulimit -n 256 && exec "$0" "$@"`, binary)
	leader, followers := roles(nodes)
	away, other := followers[0], followers[1]
	away.wipe()
	for i := range 300 { // so that it needs the snapshot
		other.must("PUT", fmt.Sprint("/v1/sequences/s", i), nil)
	}
	term := other.status().Term
	for range 300 {
		conn := testkit.Must(net.Dial("tcp", leader.flag("--http-addr")))(t)
		defer conn.Close()
		// After a request, a connection may stay idle for minutes.
		testkit.Must(fmt.Fprint(conn, "GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n"))(t)
	}

	away.start()
	waitReady(away)
	if now := away.status().Term; now != term {
		t.Errorf("the leader was lost: the term went from %d to %d", term, now)
	}
}
