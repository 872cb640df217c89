// Package release gets the released ticketd out of git, for the tests that hold
// today's code against it.
package release

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/launch"
)

// Commit is the latest release.
const Commit = "c2b8234f526bd094cd937197bb3b335c172c0ecb"

// ErrMissing means that git, the repository or the released commit is not there.
var ErrMissing = errors.New("the released commit " + Commit[:7] + " is missing; in a shallow clone, run git fetch --unshallow")

// Source returns a directory with the release's source, which must not be changed.
// It stays in the user's cache directory, so that Go's build cache, which goes
// by path, makes every build but the first a mere link.
func Source(ctx context.Context) (string, error) {
	top, err := run(ctx, ".", "git", "rev-parse", "--show-toplevel")
	if err == nil {
		_, err = run(ctx, ".", "git", "cat-file", "-e", Commit)
	}
	if err != nil {
		return "", fmt.Errorf("%w (%w)", ErrMissing, err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "ticketd", "release-"+Commit)
	if exported(dir) {
		return dir, nil
	}
	return dir, export(ctx, strings.TrimSpace(top), dir)
}

func exported(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "go.mod"))
	return err == nil
}

// export makes dir appear whole or not at all, since tests run side by side.
func export(ctx context.Context, repository, dir string) error {
	// The chart has symbolic links, which cannot be copied out of a zip file.
	archive, err := run(ctx, repository, "git", "archive", "--format=zip", Commit, "--", ":!packaging/chart")
	if err != nil {
		return err
	}
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, files); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil && !exported(dir) {
		return err
	}
	return nil
}

// Need returns Source's directory. It skips the test where the commit is
// missing, unless REQUIRE_RELEASE is set, as it is in CI.
func Need(t testing.TB) string {
	t.Helper()
	source, err := Source(t.Context())
	if errors.Is(err, ErrMissing) && os.Getenv("REQUIRE_RELEASE") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// Binary builds the released ticketd for a test, and returns its path. It skips as Need does.
func Binary(t testing.TB) string {
	t.Helper()
	source, binary := Need(t), filepath.Join(t.TempDir(), "ticketd")
	if _, err := run(t.Context(), source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./cmd/ticketd"); err != nil {
		t.Fatal(err)
	}
	return binary
}

func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	return launch.Output(cmd)
}
