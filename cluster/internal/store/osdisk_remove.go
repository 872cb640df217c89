package store

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// A file system frees a deleted file's blocks at once, and the log's syncs wait for
// that: a tenth of a second for the snapshot of a full state. So a large file is
// cut down in steps, after it has lost its name.
const (
	freeStep  = 1 << 20
	freePause = 5 * time.Millisecond
)

// Open takes a shared lock, which keeps the file whole for as long as it is read.
func (OSDisk) Open(path string) (io.ReadSeekCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (OSDisk) RemoveAll(path string) error {
	file, notAFile := os.OpenFile(path, os.O_WRONLY, 0)
	err := os.RemoveAll(path)
	if notAFile == nil {
		go freeInSteps(file)
	}
	return err
}

// freeInSteps closes a file. It first cuts it down, unless it still has a name or a reader.
func freeInSteps(file *os.File) {
	defer file.Close()
	var stat syscall.Stat_t
	if syscall.Fstat(int(file.Fd()), &stat) != nil || stat.Nlink > 0 || syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return
	}
	for size := stat.Size - freeStep; size > 0 && file.Truncate(size) == nil; size -= freeStep {
		time.Sleep(freePause)
	}
}
