package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/internal/objectstore"
)

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name: "recover", Action: recoverNode,
		Usage:       "make a survivor of a lost majority a new cluster of one node",
		Description: "Stop every node first, and recover only one. With --archive, no number is needed. Without it, " + skipHelp,
		Flags: restoreFlags(
			&cli.StringFlag{Name: "archive", Usage: "the `URL` of the cluster's archive, in place of --skip"},
			skipFlag(false),
			dataDirFlag("the survivor's `DIR`, which is changed in place"),
			&cli.StringFlag{Name: "name", Usage: "the `NAME` of the new node", DefaultText: "the survivor's"},
		),
	}
}

func restoreFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.BoolFlag{Name: "dry-run", Usage: "show the result and change nothing"},
		&cli.BoolFlag{Name: "drill", Usage: "make a cluster for practice, which stops no other and says \"drill\" in its status"},
		&cli.BoolFlag{Name: "force", Usage: "go on despite the objections that --dry-run lists, and even if the old cluster is alive"},
		jsonFlag(),
	)
}

func backupRestore(c *cli.Context) error {
	path := c.Args().First()
	skips, err := parseSkips(c.StringSlice("skip"), false)
	if err != nil {
		return err
	}
	if looksLikeArchive(path) {
		return fmt.Errorf("%s is an archive, not a backup; use 'ticketd archive restore', which needs no --skip", path)
	}
	if isDir(path) {
		return fmt.Errorf("%s is a directory, not a backup; to go on from a node's own data, use 'ticketd recover'", path)
	}
	backup, err := openBackup(c, path)
	if err != nil {
		return err
	}
	defer backup.Close()
	sources := restore.Sources{Backup: backup}
	if path != "-" {
		sources.BackupPath = path
	}
	return runRestore(c, sources, "", skips)
}

// openBackup opens a file, or with - standard input.
func openBackup(c *cli.Context, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(c.App.Reader), nil
	}
	return os.Open(path)
}

func recoverNode(c *cli.Context) error {
	hasArchive := given(c, "archive")
	if !hasArchive && !c.IsSet("skip") {
		return usagef("give --archive URL if the cluster has an archive, and otherwise --skip N")
	}
	skips, err := parseSkips(c.StringSlice("skip"), hasArchive)
	if err != nil {
		return err
	}
	if hasArchive && skips.HasUsual && fromVariable(c, "archive") {
		return usagef("--skip N means two things, and %s is set: add --archive URL to skip N past the horizons, "+
			"or --archive '' to do without the archive", envName("archive"))
	}
	return runRestore(c, restore.Sources{Survivor: true}, c.String("archive"), skips)
}

// runRestore is what the three commands that restore have in common.
func runRestore(c *cli.Context, sources restore.Sources, archiveURL string, skips restore.Skips) (err error) {
	defer tuneCollector()() // so that a machine which can run a node can restore one
	sources.Archive, err = openArchive(archiveURL)
	if err != nil {
		return err
	}
	options := restore.Options{DataDir: c.String("data-dir"), Skips: skips, Drill: c.Bool("drill"), Force: c.Bool("force")}
	if !sources.Survivor || given(c, "name") {
		options.Name = nodeName(c)
	}
	plan, err := restore.Plan(c.Context, sources, options)
	if err != nil {
		return withAdvice(err)
	}
	defer plan.Close()

	result := restoration{DryRun: c.Bool("dry-run"), Restoration: plan}
	if plan.Wait > 0 {
		remark(c, "The archive's last record is from %s, so its cluster seems alive. "+
			"A restore first waits %v, and refuses if another record comes.", plan.LastRecord, plan.Wait.Truncate(time.Second)+time.Second)
	}
	if !result.DryRun {
		if err := restore.Commit(c.Context, plan); err != nil {
			return withAdvice(err)
		}
		for _, objection := range plan.Objections {
			remark(c, "Warning: --force has overridden this: %s.", objection)
		}
	}
	return printResult(c, result, func() { result.print(c, archiveURL) })
}

// openArchive returns nil for an empty URL.
func openArchive(url string) (objectstore.Store, error) {
	if url == "" {
		return nil, nil
	}
	store, err := objectstore.Open(url)
	if err != nil {
		return nil, fmt.Errorf("--archive: %w", err)
	}
	return store, nil
}

// startLine returns the command that starts the node whose data directory has just been made.
func startLine(c *cli.Context, archiveURL string) string {
	line := "ticketd server --data-dir " + shellWord(c.String("data-dir"))
	if archiveURL != "" {
		line += " --archive " + shellWord(strings.TrimSpace(archiveURL))
	}
	return line
}

func withAdvice(err error) error {
	advised, ok := errors.AsType[*restore.Error](err)
	if ok {
		return advise(err, "%s", advised.Advice)
	}
	return err
}

// restoration is what a restore or a recovery has done, or would do.
type restoration struct {
	DryRun bool `json:"dry_run"`
	*restore.Restoration
}

func (r restoration) print(c *cli.Context, archiveURL string) {
	r.printState(c)
	for _, warning := range r.Warnings {
		remark(c, "Warning: %s.", warning)
	}
	if r.DryRun {
		for _, objection := range r.Objections {
			say(c, "It needs --force, because %s.", objection)
		}
		say(c, "This was a dry run: nothing was changed.")
		return
	}
	if r.Drill {
		say(c, "This is a drill: it stops no other cluster, so use none of its IDs.")
		archiveURL = ""
	}
	say(c, "Made the cluster %s, with the one node %s. Start it, then have empty nodes join it:", r.ClusterID, r.ID)
	say(c, "  %s", startLine(c, archiveURL))
	short := r.Paths(func(g restore.Generator) bool { return g.Short })
	if short != "" && !r.Drill {
		say(c, "These are frozen. Move them past every ID in use before you resume them: %s.", short)
	}
}

func (r restoration) printState(c *cli.Context) {
	if r.From.Node != "" {
		say(c, "From the node %s of the cluster %s, saved %s.", r.From.Node, r.From.ClusterID, savedWhen(r.From))
	} else {
		say(c, "From the records of the cluster %s alone: the archive has no backup that is whole.", r.From.ClusterID)
	}
	if r.LastRecord != "" {
		say(c, "The archive's last record is from %s.", r.LastRecord)
	}
	if len(r.Generators) > 0 {
		rows := [][]string{{"GENERATOR", "USED", "RESULT"}}
		for _, g := range r.Generators {
			rows = append(rows, []string{g.Path(), percent(g.UsedRatio), g.Summary})
		}
		say(c, "")
		printTable(c, rows)
	}
	say(c, "")
	if r.Exact {
		say(c, "The archive is whole: every definition, token, alias and ledger row that a client was told of is here.")
	} else if len(r.Tokens) > 0 {
		say(c, "These tokens come back, even if they were revoked since: %s.", strings.Join(r.Tokens, ", "))
	}
	if len(r.Unknown) > 0 {
		say(c, "What ticketd cannot know:")
	}
	for _, line := range r.Unknown {
		say(c, "  - %s", line)
	}
	say(c, "")
}
