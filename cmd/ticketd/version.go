package main

import (
	"runtime"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/version"
)

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:  "version",
		Usage: "print this binary's version",
		Flags: []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return printResult(c, map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform}, func() {
				say(c, "ticketd %s (%s, %s)", version.String(), runtime.Version(), platform)
			})
		},
	}
}
