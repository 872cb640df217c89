package service_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/diskspace"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestAnImportLeavesTheLogItsRoomOnDisk(t *testing.T) {
	cluster := servertest.Start(t, 1)
	u := useSpace(t, cluster, client.CodeSpaceConfig{})
	// A sparse file stands for a snapshot so large that the next one needs all the disk.
	dir := cluster.Config(0).Cluster.DataDir
	snapshot := testkit.Must(os.Create(filepath.Join(dir, "snapshots", "large")))(t)
	defer snapshot.Close()
	u.check(snapshot.Truncate(2 * testkit.Must(diskspace.Free(dir))(t)))

	_, err := u.load("code,note\nabc,"+strings.Repeat("x", 600_000)+"\ndef,"+strings.Repeat("x", 600_000),
		client.ImportOptions{Column: "code"})
	u.refused(err, client.ErrTooLarge, "too little room for its log")
	_, err = u.load(numberedCodes(50_000), client.ImportOptions{})
	u.refused(err, client.ErrTooLarge, "on each node's disk")

	_, err = u.load("small\n", client.ImportOptions{})
	if err != nil || u.aliases() != 1 {
		t.Errorf("%d codes were claimed: %v", u.aliases(), err)
	}
}
