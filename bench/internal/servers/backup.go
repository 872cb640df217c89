package servers

import (
	"cmp"
	"io"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
)

const commandsPerEntry = 4096

// Backup runs commands on an empty state, in this process, and returns a backup
// file of the result.
func (h *Host) Backup(commands iter.Seq[fsm.Command]) (string, error) {
	state, now := fsm.New(), time.Now().UnixMilli()
	state.Upgrade()
	limits := fsm.DefaultLimits()
	limits.LedgerRows = fsm.MaxLedgerRows
	limits.Partitions *= 2 // one sequence may not take all that the limit allows
	if err := apply(state, fsm.Header{NowMS: now, Limits: limits}, commands); err != nil {
		return "", err
	}
	dir, err := h.TempDir("backup")
	if err != nil {
		return "", err
	}
	file, err := os.Create(filepath.Join(dir, "backup"))
	if err != nil {
		return "", err
	}
	content, _, err := (&restore.Saved{State: state, ClusterID: "bench", SavedMS: now}).Encode()
	if err == nil {
		defer content.Close()
		_, err = io.Copy(file, content)
	}
	return file.Name(), cmp.Or(err, file.Close())
}

func apply(state *fsm.State, header fsm.Header, commands iter.Seq[fsm.Command]) error {
	leader := state.Lead(fsm.Holder{Term: 1})
	var batch []fsm.Command
	commit := func() error {
		requests := make([][]byte, len(batch))
		for i, cmd := range batch {
			requests[i] = fsm.Encode(cmd)
		}
		entry, applied := leader.Propose(header, fsm.ParseAll(requests...))
		results, err := state.Apply(state.Index()+1, entry)
		if err != nil {
			return err
		}
		for i, result := range applied(results) {
			err = cmp.Or(err, fsm.ReadResult(batch[i], result))
		}
		batch = batch[:0]
		return err
	}
	for cmd := range commands {
		if batch = append(batch, cmd); len(batch) == commandsPerEntry {
			if err := commit(); err != nil {
				return err
			}
		}
	}
	return commit()
}
