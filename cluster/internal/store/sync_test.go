package store

import (
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

// syncWatcher is the real disk. It notes each directory that is synced once it holds the Bolt file.
type syncWatcher struct {
	OSDisk
	boltPath string
	synced   []string
}

func (w *syncWatcher) SyncDir(dir string) error {
	if w.Exists(w.boltPath) {
		w.synced = append(w.synced, dir)
	}
	return w.OSDisk.SyncDir(dir)
}

// Short of a power cut, nothing shows that a sync is missing. The chaos tests cut the power.
func TestANewStoreSyncsItsDirectoryAndEveryWrite(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	watcher := &syncWatcher{boltPath: filepath.Join(dir, boltName)}
	s, err := Open(Config{Dir: dir, Disk: watcher, New: func() Identity { return Identity{ID: "n1-1"} }})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if !slices.Contains(watcher.synced, dir) {
		t.Errorf("a power cut could take %s with it: only %v were synced", boltName, watcher.synced)
	}
	// raft-boltdb keeps its database private.
	if db := reflect.ValueOf(s.bolt).Elem().FieldByName("conn").Elem(); db.FieldByName("NoSync").Bool() {
		t.Error("Bolt does not sync its writes")
	}
}
