package store

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

var successor = Identity{ID: "n1-next", Cluster: "next", Snapshot: Snapshot{Index: 41, Term: 1}}

// cutOffs returns a directory as a replacement leaves it at each step before its rename.
func cutOffs(t *testing.T, old files) []files {
	dir := t.TempDir()
	old.write(t, dir)
	must(t, (&Store{config: Config{Dir: dir}, identity: successor}).writeDraft(bytes.NewReader(stateAt(t, 40))))
	drafted := readFiles(t, dir)
	var snapshot string
	for path := range drafted {
		if old[path] == "" && path != draftName {
			snapshot = path
		}
	}
	steps := []files{
		{draftName: ""},
		{draftName: "", snapshot + unfinished: drafted[snapshot][:10]},
		{draftName: "", snapshot: drafted[snapshot]},
		{draftName: drafted[draftName][:5000], snapshot: drafted[snapshot]},
		drafted,
	}
	for _, step := range steps {
		maps.Copy(step, old)
	}
	return steps
}

func TestACutOffReplacementLeavesTheOldContents(t *testing.T) {
	t.Parallel()
	dir := lived(t)
	old := readFiles(t, dir)
	want, err := contents(dir)
	must(t, err)
	for i, step := range cutOffs(t, old) {
		started, retried := t.TempDir(), t.TempDir()
		step.write(t, started)
		if got, err := contents(started); got != want || len(readFiles(t, started)) != len(old) {
			t.Errorf("cut off at step %d, it has other contents or leftovers: %v", i, err)
		}

		step.write(t, retried)
		s, err := Read(Config{Dir: retried})
		must(t, err)
		must(t, s.Replace(successor, bytes.NewReader(stateAt(t, 40))))
		s.Close()
		wantSuccessor(t, retried)
	}
}

func wantSuccessor(t *testing.T, dir string) {
	t.Helper()
	s := open(t, dir)
	if last, _ := s.LastIndex(); s.Identity().ID != successor.ID || s.Identity().Snapshot.Index != 41 || last != 0 || len(readFiles(t, dir)) != 2 {
		t.Errorf("it is %+v, with a log up to %d and %d files", s.Identity(), last, len(readFiles(t, dir)))
	}
}

func TestAReplacementCutOffAfterItsRenameIsWhole(t *testing.T) {
	t.Parallel()
	steps, dir := cutOffs(t, readFiles(t, lived(t))), t.TempDir()
	steps[len(steps)-1].write(t, dir)
	must(t, os.Rename(filepath.Join(dir, draftName), filepath.Join(dir, boltName)))
	wantSuccessor(t, dir)
}

func TestACutOffCreationLeavesAnEmptyDirectory(t *testing.T) {
	t.Parallel()
	for i, step := range cutOffs(t, nil) {
		started, retried := t.TempDir(), t.TempDir()
		step.write(t, started)
		if identity := open(t, started).Identity(); identity.Cluster != "" || identity.Snapshot.Name != "" || len(readFiles(t, started)) != 1 {
			t.Errorf("cut off at step %d, it starts as %+v", i, identity)
		}
		step.write(t, retried)
		must(t, Create(Config{Dir: retried}, successor, bytes.NewReader(stateAt(t, 40))))
		wantSuccessor(t, retried)
	}
}

func TestCreateRefusesADirectoryThatHoldsAnything(t *testing.T) {
	t.Parallel()
	used, foreign, mounted := t.TempDir(), t.TempDir(), t.TempDir()
	open(t, used)
	must(t, os.WriteFile(filepath.Join(foreign, "notes"), nil, 0o600))
	for dir, want := range map[string]string{used: "in use", lived(t): "not empty", foreign: "not empty"} {
		before := readFiles(t, dir)
		if err := Create(Config{Dir: dir}, successor, bytes.NewReader(stateAt(t, 40))); err == nil || !strings.Contains(err.Error(), want) || !maps.Equal(before, readFiles(t, dir)) {
			t.Errorf("got %v, want %q and no change", err, want)
		}
	}
	must(t, os.Mkdir(filepath.Join(mounted, "lost+found"), 0o700))
	must(t, Create(Config{Dir: mounted}, successor, bytes.NewReader(stateAt(t, 40))))
}

func TestRootCreatesFilesForTheDirectorysOwner(t *testing.T) {
	const owner = 4321
	dir := t.TempDir()
	if os.Chown(dir, owner, owner) != nil {
		t.Skip("only root can give a file away")
	}
	must(t, Create(Config{Dir: dir}, successor, bytes.NewReader(stateAt(t, 40))))
	for path := range readFiles(t, dir) {
		info, err := os.Stat(filepath.Join(dir, path))
		must(t, err)
		if uid := info.Sys().(*syscall.Stat_t).Uid; uid != owner || info.Mode().Perm() != 0o600 {
			t.Errorf("%s belongs to %d, with the mode %v", path, uid, info.Mode())
		}
	}
}
