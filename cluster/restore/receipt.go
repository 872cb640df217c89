package restore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"

	"github.com/ticketd/ticketd/fsm"
)

// A receipt lies beside a backup that has been restored. The backup does not know of the cluster that was made from
// it, so a second restore with the same skip would issue that cluster's IDs again. The receipt is named after the
// old cluster, so it also holds for that cluster's other backups in the directory.
type receipt struct {
	Restored string   `json:"restored"` // when the last restore was
	Clusters []string `json:"clusters"` // that restores have made
	// WentOnFrom is the furthest that a restore has moved each generator, by KIND/NAME.
	WentOnFrom map[string]uint64 `json:"went_on_from"`

	path string
	text []byte // of the file; nil if there is none yet
}

// readReceipt returns nil if the backup is no file, and so has no place for a receipt.
func readReceipt(backupPath, clusterID string) (*receipt, error) {
	info, err := os.Stat(backupPath)
	if backupPath == "" || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	backupPath, err = filepath.EvalSymlinks(backupPath)
	if err != nil {
		return nil, err
	}
	r := &receipt{path: filepath.Join(filepath.Dir(backupPath), "ticketd-restored-"+url.PathEscape(clusterID)+".json")}
	r.text, err = os.ReadFile(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(r.text, r); err != nil {
		return nil, &Error{
			Cause:  fmt.Errorf("%s says that this backup was restored before, but cannot be read: %w", r.path, err),
			Advice: "Nothing was changed. Remove that file, and give a --skip that also covers all that the earlier restore burned and issued.",
		}
	}
	return r, nil
}

func (r *Restoration) reviewReceipt() {
	if r.receipt == nil {
		r.Unknown = append(r.Unknown, "Whether this backup was restored before, since a stream has no place for a receipt. "+
			"If it was, --skip must also cover all that the earlier restore burned, and all that its cluster issued.")
		return
	}
	if err := checkWritable(filepath.Dir(r.receipt.path)); err != nil {
		r.object("no receipt can be left beside the backup, so a second restore of it would go unnoticed (%v): "+
			"move it to a directory that this user can write to", err)
	}
	repeated := r.list(func(g Generator) (string, bool) {
		earlier, known := r.receipt.WentOnFrom[g.Path()]
		burned := earlier - min(g.before.Distance, earlier)
		return fmt.Sprintf("%s (%d)", g.Path(), burned), known && g.after.Distance <= earlier && g.UsedRatio < 1 && !g.Short
	})
	if repeated != "" {
		r.object("%s says that a backup of this cluster was restored at %s, and this restore would issue the same IDs as that one. "+
			"Restore a backup of the new cluster instead, or give a --skip for both: all that was issued since, plus what was burned in %s",
			r.receipt.path, r.receipt.Restored, repeated)
	}
}

// sign adds a restore to the receipt.
func (r *receipt) sign(restoration *Restoration, clusterID string) error {
	next := receipt{Restored: restoration.Clock, Clusters: append([]string{clusterID}, r.Clusters...), WentOnFrom: map[string]uint64{}}
	maps.Copy(next.WentOnFrom, r.WentOnFrom)
	for _, g := range restoration.Generators {
		if g.Kind != fsm.Snowflakes {
			next.WentOnFrom[g.Path()] = max(next.WentOnFrom[g.Path()], g.after.Distance)
		}
	}
	text, err := json.MarshalIndent(next, "", "  ")
	if err != nil {
		return err
	}
	return r.write(append(text, '\n'))
}

// takeBack undoes sign, after a restore that has made no cluster.
func (r *receipt) takeBack() error {
	if r.text == nil {
		return os.Remove(r.path)
	}
	return r.write(r.text)
}

// write replaces the file. A crash leaves the old contents or the new.
func (r *receipt) write(text []byte) error {
	dir, err := os.Open(filepath.Dir(r.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	draft, err := os.CreateTemp(dir.Name(), ".ticketd-restored-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	// It holds no secret, and the next restore may run as another user.
	if err := errors.Join(err, draft.Chmod(0o644), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), r.path); err != nil {
		return err
	}
	return dir.Sync()
}
