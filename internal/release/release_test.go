package release

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

func TestACloneWithoutTheCommitIsMissingIt(t *testing.T) {
	t.Chdir(t.TempDir())
	if out, err := exec.Command("git", "init").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := Source(t.Context()); !errors.Is(err, ErrMissing) {
		t.Errorf("got %v, want %v", err, ErrMissing)
	}
}

func TestTestsThatExportAtOnceAllGetTheWholeSource(t *testing.T) {
	Need(t)
	dir := filepath.Join(t.TempDir(), "release")
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			err := export(t.Context(), "../..", dir)
			if _, missing := os.Stat(filepath.Join(dir, "transport", "mux.go")); err != nil || missing != nil {
				t.Error(err, missing)
			}
		})
	}
	all.Wait()
}
