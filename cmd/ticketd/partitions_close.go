package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

func prefixFlag() cli.Flag {
	return &cli.StringFlag{Name: "prefix", Required: true, Usage: "the partitions that are `TEXT`, or start with it and then a separator"}
}

func closeCommand() *cli.Command {
	return &cli.Command{
		Name: "close", ArgsUsage: "NAME", Flags: remoteFlags(prefixFlag()),
		Usage:  "refuse new grants in the partitions under a prefix, used or not",
		Action: prefixAction((*client.Client).ClosePartitions, "are closed: they answer only repeats of earlier grants"),
	}
}

func reopenCommand() *cli.Command {
	return &cli.Command{
		Name: "reopen", ArgsUsage: "NAME", Flags: remoteFlags(prefixFlag()),
		Usage:  "undo close",
		Action: prefixAction((*client.Client).ReopenPartitions, "are open, but for those that were closed under a longer prefix"),
	}
}

func prefixAction(change func(*client.Client, context.Context, string, string) error, outcome string) cli.ActionFunc {
	return remote(func(c *cli.Context, api *session) error {
		name, prefix := c.Args().First(), c.String("prefix")
		err := change(api.Client, api.ctx, name, prefix)
		return api.print(err, func() { say(c, "The partitions of %s under %q %s.", name, prefix, outcome) })
	})
}

func forgetCommand() *cli.Command {
	return &cli.Command{
		Name: "forget", ArgsUsage: "NAME", Action: remote(forgetPartitions),
		Usage: "free the partitions, keys and ledger rows under a closed prefix; this cannot be undone",
		Flags: remoteFlags(
			prefixFlag(),
			&cli.StringFlag{Name: "csv", Usage: "first save the ledger's rows in this new `FILE`; a ledger needs it", TakesFile: true},
		),
	}
}

func forgetPartitions(c *cli.Context, api *session) error {
	name, prefix := c.Args().First(), c.String("prefix")
	seal, err := api.PreviewForget(c.Context, name, prefix)
	if err != nil {
		return explain(c, err)
	}
	if err := saveRowsToForget(c, api, name, prefix); err != nil {
		return err
	}
	freed, err := api.ForgetPartitions(c.Context, name, prefix, seal)
	if errors.Is(err, client.ErrConflict) {
		return advise(err, "The file may lack rows. Run this again with a new file.")
	}
	if err != nil {
		return advise(err, "Some may be forgotten already. Keep any file that this has written, and run it again to forget the rest.")
	}
	return printResult(c, freed, func() {
		say(c, "The partitions of %s under %q are forgotten, and closed for good. Partitions freed: %d. Ledger rows freed: %d.",
			name, prefix, freed.Partitions, freed.LedgerRows)
	})
}

// saveRowsToForget does nothing for a sequence without a ledger, or if an earlier run has begun to forget the prefix.
func saveRowsToForget(c *cli.Context, api *session, name, prefix string) error {
	path, filter := c.String("csv"), client.LedgerFilter{Prefix: prefix}
	sequence, err := api.Sequence(c.Context, name)
	switch {
	case err != nil:
		return explain(c, err)
	case !sequence.Ledger && path != "":
		return usagef("the sequence %s keeps no ledger, so there are no rows to save: leave out --csv", name)
	case !sequence.Ledger:
		return nil
	}
	_, _, err = api.LedgerPage(c.Context, name, filter, "", 1)
	switch {
	case errors.Is(err, client.ErrPartitionClosed):
		remark(c, "These rows were forgotten before, wholly or in part, so no file is written. This frees whatever is left.")
		return nil
	case err != nil:
		return explain(c, err)
	case path == "" || path == "-":
		return usagef("the sequence %s keeps a ledger: give --csv FILE, where its rows are saved before they are forgotten", name)
	}
	if err := saveLedger(path, api.Ledger(c.Context, name, filter)); err != nil {
		return advise(err, "Nothing was forgotten.")
	}
	remark(c, "The rows are saved in %s.", path)
	return nil
}

// saveLedger writes rows to a new file, and returns once the disk has them and they read back the same.
func saveLedger(path string, rows ledgerRows) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.Remove(path)) // a part must not pass for the whole
		}
	}()
	written := sha256.New()
	err = writeLedgerCSV(io.MultiWriter(file, written), rows)
	err = errors.Join(err, file.Sync(), file.Close(), syncDirectory(filepath.Dir(path)))
	if err != nil {
		return err
	}
	return checkFile(path, written.Sum(nil))
}

func syncDirectory(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// checkFile compares a file with the SHA-256 of what was written to it.
func checkFile(path string, want []byte) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	read := sha256.New()
	if _, err := io.Copy(read, file); err != nil {
		return err
	}
	if !bytes.Equal(read.Sum(nil), want) {
		return fmt.Errorf("%s does not read back as it was written", path)
	}
	return nil
}
