package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/ticketd/ticketd/cluster/restore"
)

// maxKept bounds the backups of one other cluster that are kept beside a file.
const maxKept = 1000

// guardOldBackup runs before a draft replaces the backup at path. After a disaster, a scheduled save may reach a
// cluster that is new and empty, or whose disks were rolled back, and the old file is then the only good one.
// It returns a second name that it has given the old file, if that comes from another cluster.
func guardOldBackup(path, draft string) (kept string, err error) {
	old, err := headOf(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil || old.ClusterID == "" {
		return "", err
	}
	next, err := headOf(draft)
	if err != nil {
		return "", err
	}
	if next.ClusterID != old.ClusterID {
		return keepBeside(path, old.ClusterID)
	}
	ahead := old.Ahead(next)
	// The start of a damaged file may say anything.
	if ahead == "" || restore.IsDamage(checkBackup(path)) {
		return "", nil
	}
	return "", advise(fmt.Errorf("it holds a later backup of the same cluster: %s", ahead),
		"Nothing was saved. The cluster's disks may have been rolled back, and it may be issuing IDs again: stop it, and restore that backup.")
}

func keepBeside(path, old string) (kept string, err error) {
	kept = path + "." + old
	for number := 2; number <= maxKept+1; number++ {
		if _, err := os.Lstat(kept); errors.Is(err, fs.ErrNotExist) {
			if os.Link(path, kept) == nil {
				return kept, nil
			}
			return kept, os.Rename(path, kept) // some file systems have no links
		} else if err != nil {
			return "", err
		}
		kept = fmt.Sprintf("%s.%s.%d", path, old, number)
	}
	return "", fmt.Errorf("it is a backup of another cluster, %s, and %d of those are kept beside it already; "+
		"give each cluster a file of its own", old, maxKept)
}

func headOf(path string) (restore.Head, error) {
	file, err := os.Open(path)
	if err != nil {
		return restore.Head{}, err
	}
	defer file.Close()
	return restore.ReadHead(file)
}

func checkBackup(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return restore.CopyBackup(io.Discard, file)
}
