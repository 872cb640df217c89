package server_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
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

func TestALeaderThatIsCutOffDisconnectsItsClientsAndNamesANodeThatServes(t *testing.T) {
	t.Parallel()
	var peers testkit.Switch
	c := servertest.Start(t, 3, func(config *server.Config) { config.Cluster.Network = peers.Cable() })
	create := testkit.Must(testkit.NewRequest(t.Context(), "http://"+c.Config(0).HTTPAddr, "PUT /v1/sequences/orders"))(t)
	testkit.Must(testkit.Do(create))(t)
	leader := c.Config(c.Leader())
	// countAt takes IDs on one connection until a reply is as wanted, or the connection ends.
	countAt := func(addr string, wanted func(reply string) bool) error {
		conn := testkit.Must(net.Dial("tcp", addr))(t)
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		replies := bufio.NewReader(conn)
		for {
			fmt.Fprint(conn, "INCR orders\n")
			reply, err := replies.ReadString('\n')
			if err != nil || wanted(reply) {
				return err
			}
		}
	}

	err := countAt(leader.RESPAddr, func(string) bool {
		leader.Cluster.Network.(*testkit.Cable).Cut()
		return false
	})
	if !errors.Is(err, io.EOF) {
		t.Fatalf("the node did not close the connection: %v", err)
	}
	err = countAt(masterAt(t, leader.RESPAddr), func(reply string) bool { return strings.HasPrefix(reply, ":") })
	if err != nil {
		t.Fatalf("the node that it names does not serve: %v", err)
	}
}

func TestASentinelNameIsOneWord(t *testing.T) {
	config := server.Config{SentinelName: "my master"}
	config.Cluster.Name = "n1"
	if err := config.Check(); err == nil || !strings.Contains(err.Error(), "--sentinel-name") {
		t.Errorf("got %v", err)
	}
}
