package servertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/clusterkey"
	"github.com/ticketd/ticketd/server"
)

// AdminToken is what nodes that have the option [Secure] accept.
const AdminToken = "the-admin-token-of-a-test-cluster"

// Secure returns an option that gives nodes a common cluster key and [AdminToken].
func Secure(t testing.TB) func(*server.Config) {
	key, token := SecretFile(t, clusterkey.Generate()), SecretFile(t, AdminToken)
	return func(config *server.Config) { config.Secrets.ClusterKeyFile, config.Secrets.AdminTokenFile = key, token }
}

// SecretFile saves keys or tokens in a new file and returns its path.
func SecretFile(t testing.TB, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
