package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

const snapshotSize report.Metric = "Snapshot, KiB"

func init() {
	register(suite{
		name: "codesnapshot", order: 105, title: "The state after 100 million codes", run: runCodeSnapshot,
		method: "One node issues codes in batches of 10,000, and its snapshot is measured as a backup. " +
			"The scramble and the word filter are off to save time; the state holds the same indexes either way.",
	})
}

// loneNode starts a cluster of one, from the backup of an empty cluster. Every
// node holds the whole state, so one is enough to measure its size.
func (l *lab) loneNode() (*servers.Ticketd, error) {
	founders, err := l.Ticketd(servers.TicketdConfig{Nodes: 3})
	if err != nil {
		return nil, err
	}
	backup, err := founders.Call(0, http.MethodGet, "/v1/backup", "")
	founders.Stop()
	file := filepath.Join(founders.Nodes[0].Dir, "empty.backup")
	if err := errors.Join(err, os.WriteFile(file, backup, 0o600)); err != nil {
		return nil, err
	}
	return l.Ticketd(servers.TicketdConfig{Nodes: 1, Backup: file})
}

func runCodeSnapshot(l *lab) error {
	cluster, err := l.loneNode()
	if err != nil {
		return err
	}
	if err := cluster.Create("codespaces/links", `{"scramble": false, "filter_words": false}`); err != nil {
		return err
	}
	counts := []int{10_000_000, 100_000_000}
	if l.smoke {
		counts = []int{100_000, 1_000_000}
	}
	client, err := cluster.Post(codesPath("links"), fmt.Sprint("count=", codeBatch), load.ReadNothing)(0)
	if err != nil {
		return err
	}
	defer client.Close()
	var rows []*report.Row
	drawn := 0
	for _, count := range counts {
		for ; drawn < count && err == nil; drawn += codeBatch {
			_, err = client.Take()
		}
		backup, backupErr := cluster.Call(0, http.MethodGet, "/v1/backup", "")
		if err := errors.Join(err, backupErr); err != nil {
			return err
		}
		row := &report.Row{Name: fmt.Sprintf("After %g million codes", float64(count)/1e6)}
		row.Add(snapshotSize, float64(len(backup))/1024)
		rows = append(rows, row)
	}
	l.Tables = append(l.Tables, rows)
	early, late := rows[0].Of(snapshotSize), rows[1].Of(snapshotSize)
	// The one open range has a bitmap of up to 8 KiB, which comes and goes.
	growth := report.Series{Rounds: []float64{late.Median() - early.Median()}}
	l.Under("Snapshot growth from 10 to 100 million codes, KiB (an open range takes up to 8)", 8.1, growth)
	l.Under("Snapshot after 100 million codes, KiB", 5*1024, late)
	return nil
}
