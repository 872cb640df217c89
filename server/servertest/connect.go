package servertest

import (
	"context"
	"crypto/tls"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/clusterkey"
	"github.com/ticketd/ticketd/internal/secretfile"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
)

// AdminToken is the admin token of a cluster that has the option [Secure].
const AdminToken = "the-admin-token-of-a-test-cluster"

// Secure gives the nodes a cluster key, and makes them require tokens of clients.
func Secure(t testing.TB) Option {
	t.Helper()
	key, token := testkit.SecretFile(t, clusterkey.Generate()), testkit.SecretFile(t, AdminToken)
	return func(config *server.Config) { config.Secrets.ClusterKeyFile, config.Secrets.AdminTokenFile = key, token }
}

// Client returns a new client of every node, which is closed when the test ends.
// It has the admin token, if there is one. An option such as [client.WithToken]
// overrides that.
func (c *Cluster) Client(options ...client.Option) *client.Client {
	c.t.Helper()
	api, err := c.nodes[0].connect(c.URLs(), options...)
	c.check(err)
	c.t.Cleanup(api.Close)
	return api
}

// URLs returns the base URL of every node, running or not, in the nodes' order.
func (c *Cluster) URLs() []string { return c.each((*node).url) }

// RedisAddrs returns the host:port of every node's Redis port, in the nodes' order.
func (c *Cluster) RedisAddrs() []string {
	return c.each(func(n *node) string { return n.config.RESPAddr })
}

func (c *Cluster) gossipAddrs() []string {
	return c.each(func(n *node) string { return n.config.Cluster.GossipAddr })
}

func (c *Cluster) each(address func(*node) string) (all []string) {
	for _, n := range c.nodes {
		all = append(all, address(n))
	}
	return all
}

func (n *node) url() string {
	if n.config.Secrets.TLSCert != "" {
		return "https://" + n.config.HTTPAddr
	}
	return "http://" + n.config.HTTPAddr
}

// connect returns a client of urls that has this node's admin token.
func (n *node) connect(urls []string, options ...client.Option) (*client.Client, error) {
	var defaults []client.Option
	if file := n.config.Secrets.AdminTokenFile; file != "" {
		tokens, err := secretfile.Read(file)
		if err != nil {
			return nil, err
		}
		defaults = append(defaults, client.WithToken(tokens[0].Text))
	}
	if n.config.Secrets.TLSCert != "" {
		// The nodes are in this process, at a random loopback address that no certificate names.
		defaults = append(defaults, client.WithTLS(&tls.Config{InsecureSkipVerify: true}))
	}
	return client.New(urls, append(defaults, options...)...)
}

// leads reports whether the node runs and takes itself for the leader.
func (n *node) leads() bool {
	if n.server == nil {
		return false
	}
	api, err := n.connect([]string{n.url()})
	if err != nil {
		return false
	}
	defer api.Close()
	status, err := api.Status(context.Background())
	return err == nil && cluster.Role(status.Role) == cluster.RoleLeader
}
