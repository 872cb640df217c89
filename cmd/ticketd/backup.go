package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster/restore"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:  "backup",
		Usage: "save, inspect and restore backups",
		Subcommands: []*cli.Command{
			{
				Name: "save", ArgsUsage: "FILE", Action: remote(backupSave), Flags: remoteFlags(),
				Usage: "save all that the cluster has committed, through any node",
				Description: "FILE is replaced only once the backup is whole, and never by an older state. " +
					"Another cluster's backup is kept beside it. With - it goes to standard output.",
			},
			{
				Name: "inspect", ArgsUsage: "FILE_OR_DATA_DIR", Action: backupInspect, Flags: []cli.Flag{jsonFlag()},
				Usage: "check a backup or a stopped node's data, and show how fast each generator was moving",
			},
			{
				Name: "restore", ArgsUsage: "FILE", Action: backupRestore,
				Usage:       "make an empty directory a new cluster of one node, from a backup",
				Description: "Stop every node of the old cluster first. " + skipHelp,
				Flags:       restoreFlags(skipFlag(true), dataDirFlag("the empty `DIR` to restore into"), nameFlag()),
			},
		},
	}
}

func backupSave(c *cli.Context, api *session) error {
	path := c.Args().First()
	if path == "" {
		return usagef("FILE is empty")
	}
	if path == "-" && c.Bool("json") {
		return usagef("--json and the backup cannot both go to standard output")
	}
	var size int64
	var kept string
	var whole bytes.Buffer // output cannot be taken back, so it waits for the checksum
	err := api.Backup(c.Context, func(body io.Reader) (err error) {
		receive := func(to io.Writer) error {
			if err := restore.CopyBackup(to, body); err != nil {
				return fmt.Errorf("no whole backup arrived, so nothing was saved: %w", err)
			}
			return nil
		}
		if path == "-" {
			return receive(&whole)
		}
		size, kept, err = replaceBackup(path, receive)
		if err != nil {
			return fmt.Errorf("save %s: %w", path, err)
		}
		return nil
	})
	if err != nil {
		return explain(c, err)
	}
	if path == "-" {
		_, err := whole.WriteTo(c.App.Writer)
		return err
	}
	saved := struct {
		File  string `json:"file"`
		Bytes int64  `json:"bytes"`
		Kept  string `json:"kept,omitempty"`
	}{path, size, kept}
	if kept != "" {
		remark(c, "Warning: %s held a backup of another cluster, which is kept as %s. "+
			"If that is a surprise, check which cluster --addr leads to.", path, kept)
	}
	return printResult(c, saved, func() { say(c, "Saved %d bytes in %s. It holds the generators' secret keys.", size, path) })
}

// replaceBackup writes a file that only its owner can read. A crash leaves the
// old contents or the new. If the old are another cluster's, it says where it has kept them.
func replaceBackup(path string, write func(io.Writer) error) (size int64, kept string, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return 0, "", errors.New("it is not a plain file; name a file, or - for standard output")
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, "", err
	}
	defer dir.Close()
	draft, err := os.CreateTemp(dir.Name(), ".ticketd-backup-")
	if err != nil {
		return 0, "", err
	}
	err = write(draft)
	if err == nil {
		size, err = draft.Seek(0, io.SeekCurrent)
	}
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err == nil {
		kept, err = guardOldBackup(path, draft.Name())
	}
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		os.Remove(draft.Name())
		return 0, "", err
	}
	return size, kept, dir.Sync()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
