package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster/restore"
)

func archiveRestoreCommand() *cli.Command {
	return &cli.Command{
		Name: "restore", ArgsUsage: "URL", Action: archiveRestore,
		Usage: "make an empty directory a new cluster of one node, from an archive",
		Description: "Nothing that a client was told is lost, and no ID is repeated. " +
			"The new cluster takes the archive over, and the old one stops if it still runs.",
		Flags: restoreFlags(archiveSkipFlag(), dataDirFlag("the empty `DIR` to restore into"), nameFlag()),
	}
}

func archiveSkipFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "skip", Usage: "only for an archive that was disabled, is damaged or is an old copy: " +
		"go `N` past every horizon; KIND/NAME=N moves one generator by N from the saved state instead"}
}

func archiveRestore(c *cli.Context) error {
	url := c.Args().First()
	if url == "" {
		return errors.New("the archive's URL is empty")
	}
	info, err := os.Stat(url)
	if err == nil && !info.IsDir() {
		return advise(fmt.Errorf("%s is a file, and an archive is a directory or a bucket", url),
			"If the file lies in an archive, give that directory. For a backup on its own, use 'ticketd backup restore'.")
	}
	skips, err := parseSkips(c.StringSlice("skip"), true)
	if err != nil {
		return err
	}
	return runRestore(c, restore.Sources{}, url, skips)
}

// looksLikeArchive reports whether a command that reads something else was given an archive.
func looksLikeArchive(location string) bool {
	entries, _ := os.ReadDir(location) // what cannot be listed is no archive's directory
	return strings.HasPrefix(strings.ToLower(location), "s3://") ||
		slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), "generation-") })
}
