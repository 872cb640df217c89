package pgtest

import (
	"os"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

// Quick are settings for a server whose data need not outlast the machine.
var Quick = []string{"fsync=off", "shared_buffers=16MB", "max_connections=300"}

// Require returns the Installations. With none it skips the test, or fails it if REQUIRE_TOOLS is set, as it is in CI.
func Require(t testing.TB) []string {
	t.Helper()
	const missing = "PostgreSQL's server is not installed; see scripts/postgres-server.sh"
	found := Installations()
	if len(found) == 0 && os.Getenv("REQUIRE_TOOLS") != "" {
		t.Fatal(missing)
	} else if len(found) == 0 {
		t.Skip(missing)
	}
	return found
}

// StartNewest runs the last of the Installations until the test ends.
func StartNewest(t testing.TB) *Server {
	t.Helper()
	found := Require(t)
	return Keep(Start(found[len(found)-1], Quick...))(t)
}

// Keep fails the test if a server did not start, and otherwise closes it when the test ends: Keep(Start(bin))(t).
func Keep(s *Server, err error) func(testing.TB) *Server {
	return func(t testing.TB) *Server {
		t.Helper()
		t.Cleanup(testkit.Must(s, err)(t).Close)
		return s
	}
}
