package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/clusterkey"
	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/tlscert"
)

// Secrets names the files that secure a node. Each is optional on loopback.
type Secrets struct {
	ClusterKeyFile string
	AdminTokenFile string
	TLSCert        string
	TLSKey         string
}

// checkExposure refuses an address that strangers could use.
func (c *Config) checkExposure(flag, addr string, ip net.IP) error {
	var missing []string
	if c.Secrets.ClusterKeyFile == "" {
		missing = append(missing, "--cluster-key-file")
	}
	if c.Secrets.AdminTokenFile == "" {
		missing = append(missing, "--admin-token-file")
	}
	if ip.IsLoopback() || c.Insecure || len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("%s %s is not a loopback address, and anyone who can reach it could burn or forge IDs; "+
		"give %s (see `ticketd keygen`), or --insecure if the network is trusted",
		flag, addr, strings.Join(missing, " and "))
}

// checkEncryption refuses a port for clients at which tokens would cross the network in the clear.
func (c *Config) checkEncryption(flag, addr string, ip net.IP) error {
	if ip.IsLoopback() || c.Secrets.TLSCert != "" || c.Plaintext || c.Insecure {
		return nil
	}
	return fmt.Errorf("%s %s is not a loopback address, so tokens would cross the network in the clear; "+
		"give --tls-cert and --tls-key, or --plaintext if a proxy or a mesh encrypts", flag, addr)
}

// security is what a node has made of its Secrets. What is not in use is nil.
type security struct {
	keys        *clusterkey.Ring
	adminTokens []string
	certificate *tlscert.Source
}

func (s Secrets) load(logger *slog.Logger) (sec security, err error) {
	if s.ClusterKeyFile != "" {
		sec.keys, err = clusterkey.Load(s.ClusterKeyFile)
		if err != nil {
			return sec, fmt.Errorf("--cluster-key-file: %w", err)
		}
		logger.Info("loaded the cluster key", "fingerprints", sec.keys.String())
	}
	if s.AdminTokenFile != "" {
		sec.adminTokens, err = access.LoadAdminTokens(s.AdminTokenFile)
		if err != nil {
			return sec, fmt.Errorf("--admin-token-file: %w", err)
		}
	}
	if sec.keys != nil && slices.ContainsFunc(sec.adminTokens, sec.keys.Holds) {
		return sec, errors.New("the admin token is the cluster key, which must never leave the nodes; run `ticketd keygen` once for each")
	}
	if s.TLSCert != "" {
		sec.certificate, err = tlscert.Load(s.TLSCert, s.TLSKey, logger)
		if err != nil {
			return sec, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
	}
	return sec, nil
}

// forClients puts a listener under TLS, if the node has a certificate.
func (sec *security) forClients(listener net.Listener) net.Listener {
	if sec.certificate != nil {
		return tls.NewListener(listener, sec.certificate.Config())
	}
	return listener
}
