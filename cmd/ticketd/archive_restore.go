package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
)

// seemsAlive is the age of the last record up to which its cluster is taken to be running.
const seemsAlive = 30 * time.Second

func archiveRestoreCommand() *cli.Command {
	return &cli.Command{
		Name: "restore", ArgsUsage: "URL", Action: archiveRestore,
		Usage: "make an empty directory a new cluster of one node, from an archive",
		Description: "Every generator goes on from its horizon, which the old cluster cannot have passed, so no number is needed. " +
			"The new cluster takes the archive over, and the old one stops if it still runs.",
		Flags: restoreFlags(archiveSkipFlag(), dataDirFlag("the empty `DIR` to restore into"), nameFlag()),
	}
}

func archiveSkipFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "skip", Usage: "`KIND/NAME=N` moves one generator by N from the backup, in place of to its horizon; " +
		"N alone goes so far past every horizon, for an archive that was disabled or is damaged"}
}

func archiveRestore(c *cli.Context) error {
	url := c.Args().First()
	if info, err := os.Stat(url); err == nil && !info.IsDir() {
		return advise(fmt.Errorf("%s is a file, and an archive is a directory or a bucket", url),
			"If the file lies in an archive, give that directory. For a backup on its own, use 'ticketd backup restore'.")
	}
	r := archiveRestorer{c: c, url: url}
	return r.run()
}

// looksLikeArchive reports whether a command that reads something else was given an archive.
func looksLikeArchive(location string) bool {
	entries, _ := os.ReadDir(location) // what cannot be listed is no archive's directory
	return strings.HasPrefix(strings.ToLower(location), "s3://") ||
		slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), "generation-") })
}

// An archiveRestorer makes a new cluster from an archive's records, and either its
// newest backup or a node's own data directory.
type archiveRestorer struct {
	c       *cli.Context
	url     string
	inPlace bool
	skips   skips
	archive *cluster.Archive
}

func (a *archiveRestorer) run() (err error) {
	c := a.c
	if a.skips, err = parseSkips(c.StringSlice("skip"), true); err != nil {
		return err
	}
	if a.archive, err = (cluster.Config{Archive: cluster.ArchiveConfig{URL: a.url}}).ReadArchive(c.Context); err != nil {
		return err
	}
	// A trial comes first, because a takeover stops the old cluster for good.
	saved, r, err := a.prepare()
	if err != nil {
		return err
	}
	if err = r.checkObjections(c); err == nil && (r.DryRun || r.Drill) {
		err = r.finish(c, saved)
	}
	if saved.Close(); err != nil || r.DryRun || r.Drill {
		return err
	}

	if err := a.archive.TakeOver(c.Context, a.skips.hasUsual); err != nil {
		return advise(err, "No data directory was changed. Unless another restore is under way, run the command again.")
	}
	if saved, r, err = a.prepare(); err != nil {
		return advise(err, "The archive has been taken over, so the old cluster cannot go on. Run the command again.")
	}
	defer saved.Close()
	return r.finish(c, saved)
}

// prepare loads the state, and moves every generator to its horizon.
func (a *archiveRestorer) prepare() (saved *cluster.Saved, r restoration, err error) {
	if a.inPlace {
		saved, err = cluster.ReadDataDir(a.c.String("data-dir"))
	} else {
		saved, err = a.archive.LoadBackup(a.c.Context)
	}
	if err != nil {
		return nil, r, err
	}
	now, from := clock.Now(), originOf(saved, clock.Now())
	if err = a.recall(saved); err == nil {
		r, err = skipAll(a.c, saved, a.skips, now, func(kind fsm.Kind, name string) fsm.Skip {
			skip := a.archive.Skip(kind, now)
			skip.Count, skip.ToHorizon = a.skips.of(kind, name), !a.skips.names(kind, name)
			return skip
		})
	}
	if err != nil {
		saved.Close()
		return nil, r, err
	}
	r.From, r.archiveURL = from, strings.TrimSpace(a.url)
	a.review(&r, saved, now)
	return saved, r, nil
}

// recall adds the records to a state, and refuses to go by horizons that either puts in doubt.
func (a *archiveRestorer) recall(saved *cluster.Saved) error {
	if err := a.archive.Recall(saved); err != nil || a.archive.Doubt == "" || a.skips.hasUsual {
		return err
	}
	return advise(fmt.Errorf("the archive cannot say how far its cluster has come: %s", a.archive.Doubt),
		"Nothing was restored. Put back any files that are lost, or give --skip N, more than any generator has moved since the archive last knew. "+
			"Do not use an older copy of the archive without --skip: its horizons have been passed.")
}

func (a *archiveRestorer) review(r *restoration, saved *cluster.Saved, now time.Time) {
	last := a.archive.LastRecord
	if !last.IsZero() {
		r.LastRecord = last.Format(time.RFC3339)
	}
	r.Unknown = []string{
		"Aliases claimed since the state was saved. Every code space is frozen: import them, then run 'ticketd codespace resume'.",
		"Idempotency keys used, rows of ledgers, and tokens made or revoked since then. A repeat with such a key gets a fresh grant.",
	}
	if a.archive.Doubt == "" {
		r.Unknown = append(r.Unknown, "Whether old nodes run that cannot reach the archive. Their snowflakes alone could meet the new cluster's, so stop them.")
	} else {
		r.Unknown = append(r.Unknown, "Whether --skip is enough, and which generators are missing: "+a.archive.Doubt+".",
			"Whether old nodes still run. These horizons may not hold them back, so stop every one.")
	}
	for _, fault := range a.archive.Faults {
		r.Warnings = append(r.Warnings, "in the archive, "+fault)
	}
	if usedUp := r.named(func(g skipReport) bool { return g.UsedUp }); usedUp != "" && !a.skips.hasUsual {
		r.Warnings = append(r.Warnings, "these are used up, since nothing is left beyond their horizons: "+usedUp)
	} else if usedUp != "" {
		r.Objections = append(r.Objections, "the skip would use up "+usedUp)
	}
	if r.Drill {
		return // it stops nothing, and nobody uses its IDs
	}
	r.reviewCost(a.skips)
	if short := r.named(func(g skipReport) bool { return g.Short }); short != "" {
		r.Objections = append(r.Objections, "these would stop short of their horizons, and come back frozen until you have moved them past every ID in use: "+short)
	}
	switch age := now.Sub(last); {
	case a.inPlace && a.archive.ClusterID != saved.ClusterID && a.archive.ClusterID != "":
		r.Objections = append(r.Objections, fmt.Sprintf("the archive has since gone to the cluster %.40q, which would be stopped; 'ticketd archive restore' has its aliases and tokens", a.archive.ClusterID))
	case age < seemsAlive:
		r.Objections = append(r.Objections, fmt.Sprintf("the archive's last record is from %s, under %v ago by this clock: its cluster seems alive, and would be stopped for good. "+
			"If it has only just stopped, try again in %v", r.LastRecord, seemsAlive, (seemsAlive-age).Truncate(time.Second)+time.Second))
	}
}
