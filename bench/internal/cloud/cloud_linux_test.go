package cloud

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const delay = 100 * time.Millisecond

func TestASyncOfAStartedProcessWaitsAndThenSucceeds(t *testing.T) {
	disk, err := NewDisk(delay)
	if err != nil {
		t.Skip(err)
	}
	defer disk.Close()
	for _, sync := range []string{"fsync", "fdatasync"} {
		dd := exec.Command("dd", "if=/dev/zero", "count=1", "of="+filepath.Join(t.TempDir(), "file"), "conv="+sync)
		start := time.Now()
		disk.Run(func() { err = dd.Run() })
		if took := time.Since(start); err != nil || took < delay {
			t.Errorf("%s took %v: %v", sync, took, err)
		}
	}
}

func TestALinkDelaysBothWaysAndChangesNothing(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer echo.Close()
	go func() {
		if conn, err := echo.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	link, err := NewLink(echo.Addr().String(), delay)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	conn, err := net.Dial("tcp", Far(echo.Addr().String()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	sent, received := make([]byte, 4*pieceBytes), make([]byte, 4*pieceBytes)
	rand.Read(sent)
	start := time.Now()
	go func() { _, _ = conn.Write(sent) }()
	_, err = io.ReadFull(conn, received)
	if took := time.Since(start); err != nil || took < delay || !bytes.Equal(sent, received) {
		t.Errorf("the echo took %v, and is the same: %v: %v", took, bytes.Equal(sent, received), err)
	}
}
