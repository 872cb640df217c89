package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// makeSecrets writes a cluster key, an admin token and a certificate to dir,
// and returns the flags that name them.
func (c *Ticketd) makeSecrets(binary, dir string) (flags []string, err error) {
	clusterKey, err := c.host.Run(binary, "keygen")
	if err != nil {
		return nil, err
	}
	cert, key, err := selfSigned()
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

func selfSigned() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), err
}
