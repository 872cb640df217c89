package servers

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/ticketd/ticketd/internal/selfsigned"
)

// makeSecrets writes a cluster key, an admin token and a certificate to dir,
// and returns the flags that name them.
func (c *Ticketd) makeSecrets(binary, dir string) (flags []string, err error) {
	clusterKey, err := c.host.Run(binary, "keygen")
	if err != nil {
		return nil, err
	}
	cert, key, err := selfsigned.New("", net.IPv4(127, 0, 0, 1))
	if err != nil {
		return nil, err
	}
	c.adminToken = rand.Text() + rand.Text()
	c.tls = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	c.tls.RootCAs.AppendCertsFromPEM(cert)

	for flag, content := range map[string][]byte{
		"cluster-key-file": []byte(clusterKey), "admin-token-file": []byte(c.adminToken), "tls-cert": cert, "tls-key": key,
	} {
		file := filepath.Join(dir, flag)
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return nil, err
		}
		flags = append(flags, "--"+flag, file)
	}
	return flags, nil
}

// makeClientToken gives the load a replicated token, as an application would have.
func (c *Ticketd) makeClientToken() error {
	body, err := c.Call(0, http.MethodPut, "/v1/tokens/load", `{"role": "issue"}`)
	if err != nil {
		return err
	}
	var reply struct{ Token string }
	err = json.Unmarshal(body, &reply)
	for i := range c.Endpoints {
		c.Endpoints[i].Token = reply.Token
	}
	return err
}
