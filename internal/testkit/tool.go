package testkit

import (
	"os"
	"os/exec"
	"testing"
)

// Tool returns the path of a program that a test needs. Without the program it skips the
// test, or fails it if REQUIRE_TOOLS is set, as it is in CI.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("REQUIRE_TOOLS") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}
