package main

import "github.com/urfave/cli/v2"

func archiveCommand() *cli.Command {
	return &cli.Command{
		Name:        "archive",
		Usage:       "restore from the archive",
		Subcommands: []*cli.Command{archiveRestoreCommand()},
	}
}
