package structure

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

// go mod tidy also records what the tests of each imported package import. So client's own tests must not import the server.
func TestAProgramThatImportsOnlyTheClientHasFewModulesInItsGoSum(t *testing.T) {
	t.Parallel()
	newTree(t)
	dir := t.TempDir()
	checkout := testkit.Must(filepath.Abs(root))(t)
	for name, text := range map[string]string{
		"go.mod":  fmt.Sprintf("module example.com/shop\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, checkout),
		"go.sum":  string(testkit.Must(os.ReadFile(filepath.Join(root, "go.sum")))(t)), // so that no checksum database is asked
		"main.go": fmt.Sprintf("package main\nimport _ %q\nfunc main() {}\n", module+"/client"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tidy := exec.CommandContext(t.Context(), "go", "mod", "tidy")
	tidy.Dir = dir
	out, err := tidy.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	modules := map[string]bool{}
	for line := range strings.Lines(string(testkit.Must(os.ReadFile(filepath.Join(dir, "go.sum")))(t))) {
		modules[strings.Fields(line)[0]] = true
	}
	t.Log(slices.Sorted(maps.Keys(modules)))
	if len(modules) > 10 {
		t.Errorf("its go.sum has %d modules; a test that starts a node belongs in client/tests", len(modules))
	}
}
