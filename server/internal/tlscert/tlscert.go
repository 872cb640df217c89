// Package tlscert serves a certificate from files that may be replaced at any time.
package tlscert

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/ticketd/ticketd/internal/secretfile"
)

const (
	// checkInterval is how often, at most, a handshake looks at the files.
	checkInterval = time.Second
	maxFileBytes  = 1 << 20
)

// A Source is a certificate and its key, on disk.
type Source struct {
	certPath, keyPath string
	logger            *slog.Logger

	mu              sync.Mutex
	checked         time.Time
	certPEM, keyPEM []byte
	current         *tls.Certificate
	complaint       string // the last one logged
}

// Load reads a PEM certificate chain and its key, which may share a file.
func Load(certPath, keyPath string, logger *slog.Logger) (*Source, error) {
	s := &Source{certPath: certPath, keyPath: keyPath, logger: logger, checked: time.Now()}
	if err := s.read(); err != nil {
		return nil, err
	}
	return s, nil
}

// Config returns the settings for a listener that serves the certificate.
func (s *Source) Config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate}
}

// Expires returns the end of the certificate that a client would get now.
func (s *Source) Expires() time.Time {
	current, _ := s.certificate(nil) // it never fails
	return current.Leaf.NotAfter
}

func (s *Source) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.checked) < checkInterval {
		return s.current, nil
	}
	s.checked = time.Now()
	// A renewal writes two files, and between the writes they do not match.
	if err := s.read(); err == nil {
		s.complaint = ""
	} else if err.Error() != s.complaint {
		s.complaint = err.Error()
		s.logger.Warn("keeping the old TLS certificate", "reason", s.complaint)
	}
	return s.current, nil
}

// read compares contents, since a copy or a swapped link may keep the old time stamp.
func (s *Source) read() error {
	certPEM, err := readPEM(s.certPath)
	if err != nil {
		return fmt.Errorf("read the TLS certificate: %w", err)
	}
	keyPEM, err := readPEM(s.keyPath)
	if err != nil {
		return fmt.Errorf("read the TLS key: %w", err)
	}
	if s.current != nil && bytes.Equal(certPEM, s.certPEM) && bytes.Equal(keyPEM, s.keyPEM) {
		return nil
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return fmt.Errorf("%s and %s are not a PEM certificate and its key: %w", s.certPath, s.keyPath, err)
	}
	if !isValid(pair.Leaf) {
		complaint := fmt.Errorf("%s is valid only from %s to %s", s.certPath, pair.Leaf.NotBefore.Format(time.RFC3339), pair.Leaf.NotAfter.Format(time.RFC3339))
		if s.current != nil && isValid(s.current.Leaf) {
			return complaint
		}
		s.logger.Warn("clients will refuse the TLS certificate", "reason", complaint.Error())
	}
	s.certPEM, s.keyPEM, s.current = certPEM, keyPEM, &pair
	s.logger.Info("loaded the TLS certificate", "file", s.certPath, "expires", pair.Leaf.NotAfter)
	return nil
}

func isValid(cert *x509.Certificate) bool {
	return !time.Now().Before(cert.NotBefore) && !time.Now().After(cert.NotAfter)
}

func readPEM(path string) ([]byte, error) {
	file, err := secretfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}
