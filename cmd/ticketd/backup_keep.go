package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ticketd/ticketd/cluster"
)

// maxKept bounds the backups of one other cluster that are kept beside a file.
const maxKept = 1000

// keepOtherClusters gives the backup at path a second name, which it returns, if the
// draft that is to replace it comes from another cluster. After a disaster a scheduled
// save may reach a new, empty cluster, and the old file is then the only good one.
func keepOtherClusters(path, draft string) (kept string, err error) {
	old, err := clusterOfBackup(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil || old == "" {
		return "", err
	}
	if next, err := clusterOfBackup(draft); err != nil || next == old {
		return "", err
	}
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
	return "", fmt.Errorf("it is a backup of another cluster, %s, and %d of those are kept beside it already; give each cluster a file of its own", old, maxKept)
}

func clusterOfBackup(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return cluster.BackupCluster(file)
}
