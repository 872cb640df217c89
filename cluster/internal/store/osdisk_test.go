package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestADirectoryIsFreeOnceClosedThoughAChildSharesItsLock(t *testing.T) {
	dir := t.TempDir()
	lock, err := OSDisk{}.Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	inChild, err := syscall.Dup(int(lock.(dirLock).dir.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(inChild)
	lock.Close()
	if err := CheckUnused(dir); err != nil {
		t.Error(err)
	}
}

func TestARemovedFileStaysWholeForAReaderAndUnderAnotherName(t *testing.T) {
	const size = 3 * freeStep
	for _, kept := range []string{"by a reader", "by a link", "by nothing"} {
		path := filepath.Join(t.TempDir(), "snapshot")
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
		var reader io.ReadSeekCloser
		var err error
		if kept == "by a reader" {
			reader, err = OSDisk{}.Open(path)
		} else {
			reader, err = os.Open(path) // this takes no lock, and so sees what happens
		}
		if kept == "by a link" {
			err = errors.Join(err, os.Link(path, path+".copy"))
		}
		writer, openErr := os.OpenFile(path, os.O_WRONLY, 0)
		if err := errors.Join(err, openErr, os.Remove(path)); err != nil {
			t.Fatal(err)
		}
		freeInSteps(writer)
		if left, _ := io.Copy(io.Discard, reader); (left == size) == (kept == "by nothing") {
			t.Errorf("of a file that is kept %s, %d of %d bytes are left", kept, left, size)
		}
		reader.Close()
	}
}
