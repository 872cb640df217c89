package nodes

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"

	"github.com/ticketd/ticketd/internal/selfsigned"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

const (
	keyFile  = "cluster.key"
	certFile = "tls.crt"
)

// secure gives every node a cluster key, an admin token and a certificate, all made for this run.
func (c *Cluster) secure() (err error) {
	if c.Key, err = c.NewSecret(); err != nil {
		return err
	}
	if c.Access.Token, err = c.NewSecret(); err != nil {
		return err
	}
	var ips []net.IP
	for _, n := range c.Nodes {
		ips = append(ips, net.ParseIP(n.Place.IP))
	}
	cert, key, err := selfsigned.New("", ips...)
	if err != nil {
		return err
	}
	c.Access.TLS = &tls.Config{RootCAs: x509.NewCertPool(), CurvePreferences: []tls.CurveID{tls.X25519}}
	c.Access.TLS.RootCAs.AppendCertsFromPEM(cert)
	return Each(c.Nodes, func(n *Node) error {
		give := func(flag, name, content string) error {
			n.flags = append(n.flags, flag, n.file(name))
			return n.WriteFile(n.file(name), content)
		}
		return errors.Join(give("--cluster-key-file", keyFile, c.Key), give("--admin-token-file", "admin.token", c.Access.Token),
			give("--tls-cert", certFile, string(cert)), give("--tls-key", "tls.key", string(key)))
	})
}

// NewSecret returns what `ticketd keygen` prints.
func (c *Cluster) NewSecret() (string, error) {
	n := c.Nodes[0]
	out, err := hosts.Run(n.Host, hosts.Quote(n.binary(), "keygen"))
	return strings.TrimSpace(out), err
}

// SetKeys replaces the node's cluster key file, which it reads when it starts.
func (n *Node) SetKeys(keys ...string) error {
	return n.WriteFile(n.file(keyFile), strings.Join(keys, "\n")+"\n")
}
