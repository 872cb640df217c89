// Package diskspace tells how much room a disk has left.
package diskspace

import (
	"io/fs"
	"syscall"
)

// Free returns how many bytes can still be written to the file system that holds dir, less those that are kept for root.
func Free(dir string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // the types differ between systems
}
