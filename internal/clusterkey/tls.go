package clusterkey

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"time"
)

// ErrMismatch marks a handshake that failed because the two nodes' keys differ.
var ErrMismatch = errors.New("the cluster keys differ")

func tlsConfig(keys []key) (*tls.Config, error) {
	private := make([]ed25519.PrivateKey, len(keys))
	for i, k := range keys {
		private[i] = ed25519.NewKeyFromSeed(k.derive("peer tls"))
	}
	// The certificate only carries the public key. Nobody reads its dates, so a
	// wrong clock cannot cut a node off.
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "ticketd node"},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private[0].Public(), private[0])
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private[0]}},
		// These two turn off only the search for an authority. The handshake still
		// proves that the peer holds the key that VerifyConnection sees.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			for _, k := range private {
				if k.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
					return nil
				}
			}
			return fmt.Errorf("%w: the peer's first key is not in this node's --cluster-key-file", ErrMismatch)
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}

// Client secures a connection that this node has dialled. The handshake runs at
// the first read or write; pass its error to Explain.
func (r *Ring) Client(raw net.Conn) net.Conn { return tls.Client(raw, r.tls) }

// Server is Client for a connection that this node has accepted.
func (r *Ring) Server(raw net.Conn) net.Conn { return tls.Server(raw, r.tls) }

// Explain puts a failed handshake in terms of cluster keys, where that is its cause.
func Explain(err error) error {
	// crypto/tls has no exported type for an alert that it has received.
	if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Op == "remote error" {
		return fmt.Errorf("%w: this node's first key is not in the peer's --cluster-key-file (%w)", ErrMismatch, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%w: the peer does not speak TLS, so it has no --cluster-key-file or is no ticketd node", ErrMismatch)
	}
	return err
}
