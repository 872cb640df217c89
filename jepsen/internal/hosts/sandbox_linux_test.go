package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyADiskOfTheSandboxIsFrozenOrShutDown(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "disk")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	const harmless = 0 // no file system knows this request, so a failure of this test freezes none
	if err := controlDisk(dir, "a request", harmless, 0); err == nil || !strings.Contains(err.Error(), "refusing") {
		t.Errorf("got %v, want a refusal", err)
	}
}
