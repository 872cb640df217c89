package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/fsm"
)

func init() {
	register(suite{
		name: "restore", order: 88, title: "Restoring from the archive", onDemand: true, run: runRestore,
		method: "One node starts with a ledger of 10 million rows, and writes a backup of it to a directory. " +
			"Then 64 clients add 7.2 million rows, which is an hour's worth at 2,000 a second, as fast as they can. " +
			"A copy of the archive gets every record but no later backup, so " +
			"`archive restore` must replay them all. Its time leaves out the wait for a young last record. Its largest resident set is compared " +
			"with the node's at the end of the load.",
	})
}

const restoreSeconds report.Metric = "Seconds"

func runRestore(l *lab) error {
	rows, grants := 10_000_000, int64(2000*3600)
	if l.smoke {
		rows, grants = rows/1000, grants/1000
	}
	archive, err := newMirror(l)
	if err != nil {
		return err
	}
	cluster, err := l.startWithLedger(rows, archive.source)
	if err != nil {
		return err
	}
	for archive.backup == "" && err == nil {
		err = errors.Join(l.sleep(100*time.Millisecond), cluster.Nodes[0].Alive(), archive.update())
	}
	if err != nil {
		return err
	}
	if err := l.growLedger(cluster, int64(rows)+grants, archive); err != nil {
		return err
	}
	nodeMemory, err := cluster.Nodes[0].Memory()
	cluster.Stop()
	if err := errors.Join(err, archive.update()); err != nil {
		return err
	}

	node := newContender("The running node", nil, func(row *report.Row) error {
		row.Add(memoryMB, megabytes(nodeMemory))
		return nil
	})
	restore := newContender("`archive restore`", nil, func(row *report.Row) error {
		took, memory, err := l.RestoreArchive(archive.dir)
		row.Add(restoreSeconds, took.Seconds())
		row.Add(memoryMB, megabytes(memory))
		return err
	})
	if err := l.inTurns(restore, node); err != nil {
		return err
	}
	l.Under("Seconds to restore a backup and an hour of journal", 60, restore.Of(restoreSeconds))
	l.AtMost("Memory of that restore, against a running node's", 1.3, restore.Of(memoryMB), node.Of(memoryMB))
	return nil
}

func (l *lab) startWithLedger(rows int, archive string) (*servers.Ticketd, error) {
	backup, err := l.Backup(func(yield func(fsm.Command) bool) {
		more := yield(&fsm.PutSequence{Name: "big", Start: 1, Step: 1, Max: -1, Partitioned: true, Ledger: true})
		for i := 0; more && i < rows; i++ {
			more = yield(&fsm.Grant{Name: "big", Partition: fmt.Sprint("tenant-", i%1000), Key: fmt.Sprintf("%036d", i)})
		}
	})
	if err != nil {
		return nil, err
	}
	return l.Ticketd(servers.TicketdConfig{Nodes: 1, Backup: backup, Flags: []string{"--archive", archive, "--max-ledger-rows", "100000000"}})
}

// growLedger keeps the load up until the ledger has so many rows.
func (l *lab) growLedger(cluster *servers.Ticketd, rows int64, archive *mirror) error {
	run, err := load.Start(fullLoad, keyedPosts(cluster, blocksPath("big"), `{"partition":"tenant-0"}`))
	if err != nil {
		return err
	}
	for held := int64(0); held < rows && err == nil; {
		held, err = ledgerRows(cluster, "big")
		err = errors.Join(err, archive.update(), l.sleep(time.Second))
	}
	return errors.Join(err, run.Stop().Err())
}

// A mirror is a copy of an archive that prunes nothing, and takes only its first backup.
type mirror struct {
	source, dir string
	backup      string
	copied      map[string]bool
}

func newMirror(l *lab) (*mirror, error) {
	source, err := l.TempDir("archive")
	if err != nil {
		return nil, err
	}
	dir, err := l.TempDir("mirror")
	return &mirror{source: source, dir: dir, copied: map[string]bool{}}, err
}

// update must run more often than the node prunes. If it misses a record, the restore is not exact, and fails the suite.
func (m *mirror) update() error {
	files, err := os.ReadDir(m.source)
	if err != nil {
		return err
	}
	for _, file := range files {
		name := file.Name()
		if strings.HasPrefix(name, "backup-") && m.backup == "" {
			m.backup = name
		}
		wanted := name == m.backup || strings.HasPrefix(name, "record-") || strings.HasPrefix(name, "generation-")
		if !wanted || m.copied[name] {
			continue
		}
		m.copied[name] = true
		err := os.Link(filepath.Join(m.source, name), filepath.Join(m.dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
