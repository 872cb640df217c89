package objectstore_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/testkit"
)

func TestAMissingDirectoryIsNeitherCreatedNorEmpty(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ids # on NFS")
	wantNoVerdict(t, open(t, dir), "the directory does not exist")
	_, err := os.Stat(dir)
	wantError(t, err, fs.ErrNotExist)
}

func TestFilesArePrivateUnlessTheDirectorysGroupMayWrite(t *testing.T) {
	for dirMode, want := range map[fs.FileMode]fs.FileMode{0o700: 0o600, 0o755: 0o600, 0o770: 0o640} {
		dir := t.TempDir()
		wantError(t, os.Chmod(dir, dirMode), nil)
		s := open(t, dir)
		wantError(t, create(t.Context(), s, "a", "x"), nil)
		wantError(t, create(t.Context(), s, "a", "x"), fs.ErrExist)
		if got := testkit.Must(os.Stat(dir + "/a"))(t).Mode().Perm(); got != want {
			t.Errorf("in a directory of mode %v a file has %v, want %v", dirMode, got, want)
		}
		if entries := testkit.Must(os.ReadDir(dir))(t); len(entries) != 1 {
			t.Errorf("a temporary file was left: %v", entries)
		}
	}
}

func TestWhatRootWritesBelongsToTheDirectorysOwner(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chown(dir, 1234, 1234); err != nil {
		t.Skip("needs root: ", err)
	}
	wantError(t, create(t.Context(), open(t, dir), "a", "x"), nil)
	if owner := testkit.Must(os.Stat(dir + "/a"))(t).Sys().(*syscall.Stat_t).Uid; owner != 1234 {
		t.Errorf("the file belongs to user %d", owner)
	}
}

func TestOnlyStaleTemporaryFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	const stale, fresh, foreign = ".ticketd_partial_1", ".ticketd_partial_2", "my notes"
	for name, age := range map[string]time.Duration{stale: 2 * time.Hour, fresh: time.Minute, foreign: 2 * time.Hour} {
		wantError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600), nil)
		wantError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)), nil)
	}
	wantError(t, syscall.Mkfifo(dir+"/pipe", 0o600), nil)
	s := open(t, dir)
	wantError(t, create(t.Context(), s, "a", "x"), nil)
	wantNames(t, s, "a")
	wantError(t, getError(t.Context(), s, "pipe"), fs.ErrNotExist)
	for name, want := range map[string]error{stale: fs.ErrNotExist, fresh: nil, foreign: nil} {
		_, err := os.Stat(filepath.Join(dir, name))
		wantError(t, err, want)
	}
}

func TestAWrongPathIsNeitherAnEmptyStoreNorATakenName(t *testing.T) {
	dir := t.TempDir()
	wantError(t, os.WriteFile(dir+"/file", nil, 0o600), nil)
	wantEveryCallToFail(t, t.Context(), open(t, dir+"/file"), syscall.ENOTDIR)

	wantError(t, os.Symlink(dir+"/nowhere", dir+"/link"), nil)
	if err := create(t.Context(), open(t, dir+"/link"), "a", "x"); err == nil || errors.Is(err, fs.ErrExist) {
		t.Errorf("a write through a broken link gives %v", err)
	}
}

func TestAReadEndsWithItsContext(t *testing.T) {
	s := open(t, t.TempDir())
	wantError(t, create(t.Context(), s, "a", "x"), nil)
	ctx, cancel := context.WithCancel(t.Context())
	object := testkit.Must(s.Get(ctx, "a"))(t)
	defer object.Close()
	cancel()
	var err error
	for err == nil {
		_, err = object.Read(nil) // takes nothing, so the content does not run out
	}
	wantError(t, err, context.Canceled)
}
