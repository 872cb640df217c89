package nodes

import (
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

// An Archive is a directory on the disk of a host that runs no node, for hosts that
// have the SharedFiles ability. Nodes reach it through a link, which a fault can bend.
type Archive struct{ Host hosts.Host }

// NewArchive makes an empty archive.
func NewArchive(host hosts.Host) (*Archive, error) {
	a := &Archive{host}
	if err := os.Mkdir(a.directory(), 0o700); err != nil {
		return nil, err
	}
	return a, a.Mend()
}

// URL is what nodes and commands are given.
func (a *Archive) URL() string { return path.Join(a.Host.Place().Dir, "archive") }

func (a *Archive) directory() string { return path.Join(a.Host.Place().Disk, "archive") }

// Break makes every call to the archive fail.
func (a *Archive) Break() error { return a.link(os.DevNull) }

// Unmount leaves an empty directory in the archive's place, as a file system does that is not mounted.
func (a *Archive) Unmount() error {
	empty, err := os.MkdirTemp(a.Host.Place().Dir, "unmounted-")
	if err != nil {
		return err
	}
	return a.link(empty)
}

// Mend undoes Break and Unmount.
func (a *Archive) Mend() error { return a.link(a.directory()) }

func (a *Archive) link(target string) error {
	if err := os.Symlink(target, a.URL()+".new"); err != nil {
		return err
	}
	return os.Rename(a.URL()+".new", a.URL())
}

// flags has backups taken as often as a node allows.
func (a *Archive) flags() []string {
	return []string{"--archive", a.URL(), "--archive-backup-every", "10s"}
}

// LogDir returns where, below a run's directory, the nodes of a generation have their logs.
func LogDir(out string, generation int) string {
	if generation == 1 {
		return out
	}
	return filepath.Join(out, fmt.Sprint("generation-", generation))
}
