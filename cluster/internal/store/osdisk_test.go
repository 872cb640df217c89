package store

import (
	"syscall"
	"testing"
)

func TestADirectoryIsFreeOnceClosedThoughAChildSharesItsLock(t *testing.T) {
	dir := t.TempDir()
	lock, err := osDisk{}.Lock(dir)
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
