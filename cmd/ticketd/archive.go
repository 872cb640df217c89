package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/clock"
)

func archiveCommand() *cli.Command {
	return &cli.Command{
		Name:  "archive",
		Usage: "look at the archive, switch it, or restore from it",
		Subcommands: []*cli.Command{{
			Name: "status", Action: remote(archiveStatus), Flags: remoteFlags(),
			Usage: "show the last record and backup, and the generators nearest their horizons",
		}, {
			Name: "enable", Action: remote(archiveEnable), Flags: remoteFlags(),
			Usage:       "use the archive again after 'archive disable'",
			Description: "The nodes must run with --archive. The first time, that flag alone is enough.",
		}, {
			Name: "disable", Action: remote(archiveDisable),
			Usage:       "stop using the archive, and lift the horizons",
			Description: "The archive is told, so that a restore from it asks for --skip.",
			Flags:       remoteFlags(&cli.BoolFlag{Name: "force", Usage: "even if the archive cannot be told; a restore from it would then issue IDs again"}),
		}, archiveRestoreCommand()},
	}
}

// archiveStates says what each state means for the operator.
var archiveStates = map[string]string{
	"unused":      "a restore needs --skip. To change that, start every node with --archive",
	"enabled":     "a restore repeats nothing, and needs no --skip",
	"disabled":    "a restore needs --skip until you run 'ticketd archive enable'",
	"unchecked":   "nothing is issued until the archive answers",
	"rolled_back": "nothing is issued",
	"replaced":    "nothing is issued",
}

func archiveStatus(c *cli.Context, api *session) error {
	archive, err := api.Archive(api.ctx)
	return api.print(err, func() {
		printTable(c, archiveDetails(archive, clock.Now()))
		if len(archive.Nearest) > 0 {
			say(c, "")
			printTable(c, horizonRows(archive.Nearest))
		}
		printArchiveProblems(c, archive)
	})
}

func archiveDetails(archive client.Archive, now time.Time) [][]string {
	when := func(t time.Time) string {
		if t.IsZero() {
			return "none"
		}
		return fmt.Sprintf("%s (%v ago)", t.Format(time.RFC3339), max(now.Sub(t), 0).Round(time.Second))
	}
	rows := [][]string{{"State", archive.State}, {"Archive", archive.URL}}
	if meaning, known := archiveStates[archive.State]; known {
		rows[0][1] += ": " + meaning
	}
	if archive.Generation == 0 {
		return rows
	}
	rows = append(rows, []string{"Generation", fmt.Sprint(archive.Generation)},
		[]string{"Last record", when(archive.LastRecord)}, []string{"Last backup", when(archive.LastBackup)})
	if archive.WaitingCount > 0 {
		rows = append(rows, []string{"Waiting", "the partitions of " + waitingSequences(archive)})
	}
	return rows
}

func waitingSequences(archive client.Archive) string {
	names := strings.Join(archive.Waiting, ", ")
	if more := archive.WaitingCount - len(archive.Waiting); more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return names
}

func horizonRows(horizons []client.Horizon) [][]string {
	const year = 365 * 24 * time.Hour
	rows := [][]string{{"GENERATOR", "LEFT BEFORE HORIZON", "LASTS"}}
	for _, h := range horizons {
		var lasts string
		switch {
		case h.Seconds == nil:
		case *h.Seconds > year.Seconds():
			lasts = "over a year"
		default:
			lasts = (time.Duration(*h.Seconds) * time.Second).String()
		}
		rows = append(rows, []string{h.Kind + "/" + h.Name, fmt.Sprint(h.Left), lasts})
	}
	return rows
}

func printArchiveProblems(c *cli.Context, archive client.Archive) {
	for _, problem := range archive.Problems {
		say(c, "Warning: %s", problem)
	}
}

func archiveEnable(c *cli.Context, api *session) error {
	_, err := api.EnableArchive(api.ctx)
	return api.print(err, func() { say(c, "The archive is enabled, and knows how far every generator has come.") })
}

func archiveDisable(c *cli.Context, api *session) error {
	archive, err := api.DisableArchive(api.ctx, c.Bool("force"))
	if errors.Is(err, client.ErrConflict) {
		return advise(err, "Bring the archive back and run this again. If it is lost for good, add --force.")
	}
	return api.print(err, func() {
		say(c, "The archive is disabled, and the horizons are lifted. A restore needs --skip until you run 'ticketd archive enable'.")
		printArchiveProblems(c, archive)
	})
}
