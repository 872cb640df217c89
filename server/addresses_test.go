package server_test

import (
	"net"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestAnIPv6AddressIsAdvertisedWithOrWithoutBrackets(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6:", err)
	}
	listener.Close()
	for _, host := range []string{"::1", "[::1]"} {
		c := servertest.Start(t, 1, func(config *server.Config) {
			config.Cluster.RaftAddr, config.Cluster.GossipAddr, config.Cluster.Advertise = "[::1]:0", "[::1]:0", host
		})
		if got := c.Config(0).Cluster.GossipAddr; !strings.HasPrefix(got, "[::1]:") {
			t.Errorf("with --advertise %s the node is at %s", host, got)
		}
	}
}
