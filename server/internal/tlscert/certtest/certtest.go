// Package certtest makes certificates for tests.
package certtest

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/ticketd/ticketd/internal/selfsigned"
)

// Write saves a self-signed certificate for 127.0.0.1, and its key, in dir. They
// replace those of an earlier call.
func Write(t testing.TB, dir, commonName string) (certPath, keyPath string) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	cert, key, err := selfsigned.New(commonName, net.IPv4(127, 0, 0, 1))
	check(err)
	certPath, keyPath = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	check(os.WriteFile(certPath, cert, 0o600))
	check(os.WriteFile(keyPath, key, 0o600))
	return certPath, keyPath
}
