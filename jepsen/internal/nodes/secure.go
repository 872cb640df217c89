package nodes

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"strings"
	"time"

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
	cert, key, err := c.selfSigned()
	if err != nil {
		return err
	}
	c.Access.TLS = &tls.Config{RootCAs: x509.NewCertPool(), CurvePreferences: []tls.CurveID{tls.X25519}}
	c.Access.TLS.RootCAs.AppendCertsFromPEM([]byte(cert))
	return Each(c.Nodes, func(n *Node) error {
		give := func(flag, name, content string) error {
			n.flags = append(n.flags, flag, n.file(name))
			return n.WriteFile(n.file(name), content)
		}
		return errors.Join(give("--cluster-key-file", keyFile, c.Key), give("--admin-token-file", "admin.token", c.Access.Token),
			give("--tls-cert", certFile, cert), give("--tls-key", "tls.key", key))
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

// selfSigned returns a certificate for every node's address, and its key, in PEM.
func (c *Cluster) selfSigned() (cert, key string, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0)}
	for _, n := range c.Nodes {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(n.Place.IP))
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return "", "", err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return encode("CERTIFICATE", certDER), encode("PRIVATE KEY", keyDER), err
}
