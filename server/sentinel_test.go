package server_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// masterAt asks a node's Sentinel where the master is.
func masterAt(t *testing.T, addr string) string {
	conn := testkit.Must(net.Dial("tcp", addr))(t)
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(conn, "SENTINEL get-master-addr-by-name ticketd\nQUIT\n")
	var words []string
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if !strings.ContainsAny(lines.Text(), "*$+") {
			words = append(words, lines.Text())
		}
	}
	return strings.Join(words, ":")
}

func TestEverySentinelNamesTheLeaderOrElseItself(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 3)
	addr := func(node int) string { return c.Config(node).RESPAddr }
	awaitMaster := func(asked int, master func() int) {
		t.Helper()
		testkit.Eventually(t, func() error {
			if got, want := masterAt(t, addr(asked)), addr(master()); got != want {
				return fmt.Errorf("node %d names %s, not %s", asked, got, want)
			}
			return nil
		})
	}
	for node := range 3 {
		awaitMaster(node, c.Leader)
	}
	first := c.Leader()
	c.Stop(first)
	awaitMaster((first+1)%3, c.Leader)
	awaitMaster((first+2)%3, c.Leader)

	second := c.Leader()
	c.Stop(second)
	last := 3 - first - second
	awaitMaster(last, func() int { return last })
}

func TestASentinelNameIsOneWord(t *testing.T) {
	config := server.Config{SentinelName: "my master"}
	config.Cluster.Name = "n1"
	if err := config.Check(); err == nil || !strings.Contains(err.Error(), "--sentinel-name") {
		t.Errorf("got %v", err)
	}
}
