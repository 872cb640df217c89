package client_test

import (
	"os/exec"
	"strings"
	"testing"
)

// A service that uses the client must not have to compile Raft.
func TestDependsOnlyOnTheStandardLibrary(t *testing.T) {
	const module = "github.com/ticketd/ticketd/"
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(out), module+"client") {
		t.Fatalf("go list did not name the client itself: %q", out)
	}
	for path := range strings.FieldsSeq(string(out)) {
		if !strings.HasPrefix(path, module) {
			t.Errorf("the client depends on %s", path)
		}
	}
}
