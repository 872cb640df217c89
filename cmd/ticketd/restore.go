package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
)

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name: "recover", Action: recoverNode,
		Usage:       "make a survivor of a lost majority a new cluster of one node",
		Description: "Stop every node first, and recover only one. With --archive, every generator goes on from its horizon. Without it, " + skipHelp,
		Flags: restoreFlags(
			&cli.StringFlag{Name: "archive", Usage: "the `URL` of the cluster's archive, in place of --skip"},
			skipFlag(false),
			dataDirFlag("the survivor's `DIR`, which is changed in place"),
			&cli.StringFlag{Name: "name", Usage: "the `NAME` of the new node", DefaultText: "the survivor's"},
		),
	}
}

func skipFlag(required bool) cli.Flag {
	return &cli.StringSliceFlag{Name: "skip", Usage: "burn `N` IDs or codes of each generator; repeat as KIND/NAME=N for one that differs", Required: required}
}

func restoreFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.BoolFlag{Name: "dry-run", Usage: "show the result and change nothing"},
		&cli.BoolFlag{Name: "drill", Usage: "make a cluster for practice, which stops no other and says \"drill\" in its status"},
		&cli.BoolFlag{Name: "force", Usage: "go on even if a generator is used up, or despite another stated objection"},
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
	saved, err := readBackup(c, path)
	if err != nil {
		return err
	}
	return found(c, saved, skips)
}

func recoverNode(c *cli.Context) error {
	if given(c, "archive") {
		if skips, _ := parseSkips(c.StringSlice("skip"), true); skips.hasUsual && fromVariable(c, "archive") {
			return usagef("--skip N means two things, and %s is set: add --archive URL to skip N past the horizons, or --archive '' to do without the archive", envName("archive"))
		}
		r := archiveRestorer{c: c, url: c.String("archive"), inPlace: true}
		return r.run()
	}
	if !c.IsSet("skip") {
		return usagef("give --archive URL if the cluster has an archive, and otherwise --skip N")
	}
	skips, err := parseSkips(c.StringSlice("skip"), false)
	if err != nil {
		return err
	}
	saved, err := cluster.ReadDataDir(c.String("data-dir"))
	if err != nil {
		return err
	}
	defer saved.Close()
	return found(c, saved, skips)
}

// restoration is what a restore or a recovery has done, or would do.
type restoration struct {
	DryRun     bool         `json:"dry_run"`
	Drill      bool         `json:"drill"`
	ID         string       `json:"id,omitempty"`
	ClusterID  string       `json:"cluster_id,omitempty"`
	Clock      string       `json:"clock"` // this machine's, by which snowflakes skip
	From       origin       `json:"from"`
	LastRecord string       `json:"last_record,omitempty"` // in the archive
	Generators []skipReport `json:"generators"`
	Tokens     []string     `json:"tokens"`
	Objections []string     `json:"objections"` // each needs --force
	Warnings   []string     `json:"warnings"`
	Unknown    []string     `json:"unknown"`

	name       string // of the new node
	archiveURL string // which the new cluster takes over, if any
}

type skipReport struct {
	Kind      fsm.Kind `json:"kind"`
	Name      string   `json:"name"`
	Skip      string   `json:"skip,omitempty"`
	UsedRatio float64  `json:"used_ratio"`
	UsedUp    bool     `json:"used_up"`         // by this skip
	Short     bool     `json:"short,omitempty"` // of its horizon, so it is frozen
	Summary   string   `json:"summary"`

	before fsm.Usage
}

// unknowable returns what no saved state can tell.
func unknowable(now string) []string {
	return []string{
		"Whether --skip is enough. If a generator has moved further since, the difference will be issued again.",
		"Whether this machine's clock is right. It said " + now + ", and snowflakes go on from there. If that is behind the old cluster's time, they may be issued again: set the clock and start over.",
		"Generators created since. They are gone: create them again above their highest ID, or import their codes.",
		"Aliases claimed since. Every code space is frozen: import them, then run 'ticketd codespace resume'.",
		"Rows of ledgers since. Their IDs show as skipped, and a repeat with one of their keys gets a fresh grant.",
		"Other changes since, such as a raised max, a deletion or a revoked token. Make them again.",
		"Whether old nodes still run. Stop every one, and start no second cluster from the same state.",
	}
}

// found moves a saved state past what its cluster may have issued, and makes it a new cluster.
func found(c *cli.Context, saved *cluster.Saved, skips skips) error {
	now := clock.Now()
	r, err := skipAll(c, saved, skips, now, func(kind fsm.Kind, name string) fsm.Skip {
		return fsm.Skip{Count: skips.of(kind, name), NowMS: now.UnixMilli()}
	})
	if err != nil {
		return err
	}
	r.reviewGuess(saved, skips)
	if err := r.checkObjections(c); err != nil {
		return err
	}
	return r.finish(c, saved)
}

func newRestoration(saved *cluster.Saved, now time.Time) restoration {
	return restoration{
		Clock: now.UTC().Format(time.RFC3339), From: originOf(saved, now), Tokens: tokenNames(saved.State),
		Generators: []skipReport{}, Objections: []string{}, Warnings: []string{},
	}
}

// skipAll moves every generator on, in memory, and reports what became of each.
func skipAll(c *cli.Context, saved *cluster.Saved, skips skips, now time.Time, skipFor func(fsm.Kind, string) fsm.Skip) (restoration, error) {
	r := newRestoration(saved, now)
	r.DryRun, r.Drill, r.name = c.Bool("dry-run"), c.Bool("drill"), nodeName(c)
	if c.Command.Name == "recover" && !given(c, "name") {
		r.name = saved.Node
	}
	saved.Drill, saved.EvenIfReplaced = r.Drill, true // that is one of the objections
	if err := saved.CheckFound(c.String("data-dir"), r.name); err != nil {
		return r, err
	}
	if !r.DryRun {
		if err := checkWritable(c.String("data-dir")); err != nil {
			return r, advise(err, "Nothing was changed. Make the directory, and give it to the user that runs this command and the node.")
		}
	}
	skipped := saved.State.SkipAll(skipFor)
	for _, g := range skipped {
		kind, name := g.After.Kind, g.After.Name
		report := skipReport{Kind: kind, Name: name, UsedRatio: g.After.Share, UsedUp: g.After.Share >= 1 && g.Before.Share < 1, Short: g.Short, Summary: g.Summary, before: g.Before}
		if kind != fsm.Snowflakes && (skips.hasUsual || skips.names(kind, name)) {
			report.Skip = strconv.FormatUint(skips.of(kind, name), 10)
		}
		r.Generators = append(r.Generators, report)
	}
	return r, skips.checkNames(skipped)
}

// checkWritable fails if a directory can be neither written to nor made. A restore must
// know that before it takes an archive over, which stops the old cluster for good.
func checkWritable(dir string) error {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return checkWritable(filepath.Dir(dir))
	}
	const writeAndSearch = 0o3
	if err := syscall.Access(dir, writeAndSearch); err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	return nil
}

// named lists the generators that meet a condition.
func (r *restoration) named(condition func(skipReport) bool) string {
	var paths []string
	for _, g := range r.Generators {
		if condition(g) {
			paths = append(paths, generatorPath(g.Kind, g.Name))
		}
	}
	return listSome(paths)
}

// reviewGuess looks for signs that a skip which the operator has chosen is wrong.
func (r *restoration) reviewGuess(saved *cluster.Saved, skips skips) {
	r.Unknown = unknowable(r.Clock)
	if usedUp := r.named(func(g skipReport) bool { return g.UsedUp }); usedUp != "" {
		r.Objections = append(r.Objections, "the skip would use up "+usedUp)
	}
	r.Objections = append(r.Objections, objectionsToSource(saved)...)
	r.reviewCost(skips)
	hasSnowflake := slices.ContainsFunc(r.Generators, func(g skipReport) bool { return g.Kind == fsm.Snowflakes })
	if hasSnowflake && r.From.age.Milliseconds() < -fsm.MaxSkewMS {
		r.Objections = append(r.Objections, fmt.Sprintf("this machine's clock is %v before the time of saving, and snowflakes skip by that clock: set it right", -r.From.age.Round(time.Second)))
	}
	var outrun []string
	for _, g := range r.Generators {
		perHour, _ := recentRate(g.before, saved.SavedMS)
		if since := perHour * r.From.age.Hours(); g.Kind != fsm.Snowflakes && since > float64(skips.of(g.Kind, g.Name)) && g.UsedRatio < 1 {
			outrun = append(outrun, fmt.Sprintf("%s (%s)", generatorPath(g.Kind, g.Name), wholeNumber(since)))
		}
	}
	if len(outrun) > 0 {
		r.Warnings = append(r.Warnings, "at their recent rates until now, these would have moved further than their skip: "+listSome(outrun))
	}
	if saved.State.Archive().Mode == fsm.ArchiveEnabled && !r.Drill {
		r.Warnings = append(r.Warnings, "this cluster had an archive, from which 'ticketd archive restore' and 'ticketd recover --archive' need no guess. "+
			"After a restore with --skip alone, never restore from that archive, and give the new cluster an empty one")
	}
}

// reviewCost warns of what a restore burns for good, if the operator has not asked for it by name.
func (r *restoration) reviewCost(skips skips) {
	if r.Drill {
		return
	}
	unnamed := func(condition func(skipReport) bool) string {
		return r.named(func(g skipReport) bool {
			return !g.UsedUp && !g.before.Retired && !skips.names(g.Kind, g.Name) && condition(g)
		})
	}
	costly := unnamed(func(g skipReport) bool {
		return g.Kind != fsm.Snowflakes && g.UsedRatio-g.before.Share > (1-g.before.Share)/10
	})
	if costly != "" && skips.hasUsual {
		r.Warnings = append(r.Warnings, "over a tenth of what is left is burned in "+costly+"; --skip KIND/NAME=N gives one a skip of its own")
	}
	if gapped := unnamed(func(g skipReport) bool { return g.before.Partitioned }); gapped != "" && (skips.usual > 0 || r.archiveURL != "") {
		r.Warnings = append(r.Warnings, "every partition of "+gapped+" gets a gap, which cannot be closed once the cluster has started. "+
			"For numbers without gaps, restore with --skip sequences/NAME=0, and let no client in until 'ticketd sequence import' has set them from your database")
	}
}

func (r *restoration) checkObjections(c *cli.Context) error {
	if len(r.Objections) > 0 && !r.DryRun && !c.Bool("force") {
		return advise(errors.New(strings.Join(r.Objections, "; and ")), "Nothing was changed. --dry-run shows the whole result; --force goes ahead.")
	}
	return c.Err() // an interrupt while a large state was loading
}

// finish writes the data directory, unless this is a dry run, and prints the result.
func (r *restoration) finish(c *cli.Context, saved *cluster.Saved) (err error) {
	if !r.DryRun {
		r.ID, r.ClusterID, err = saved.Found(c.String("data-dir"), r.name)
	}
	if err != nil && r.archiveURL != "" && !r.Drill {
		return advise(err, "The archive has been taken over, so the old cluster cannot go on. Mend this, and run the command again.")
	} else if err != nil {
		return err
	}
	return printResult(c, r, func() { r.print(c) })
}

// objectionsToSource returns the signs that another cluster has gone further than a saved state.
func objectionsToSource(saved *cluster.Saved) (objections []string) {
	if saved.Drill {
		return nil // nobody uses its IDs
	}
	if saved.Removed {
		objections = append(objections, "this node was removed, and its cluster went on without it and may still run: prefer a member's directory or a later backup")
	}
	if saved.Successor != "" {
		objections = append(objections, fmt.Sprintf("this node's cluster was replaced by the cluster %.40q: stop that one first, and skip all that it burned and issued too", saved.Successor))
	}
	if saved.YieldedTo != "" {
		objections = append(objections, fmt.Sprintf("this node found the cluster %.40q still running: stop that one first, and skip all that it has issued since", saved.YieldedTo))
	}
	if saved.Fault != "" {
		objections = append(objections, fmt.Sprintf("this node had stopped itself with the fault %q, so its data may lack grants: prefer another member's directory", saved.Fault))
	}
	if saved.FromDrill() {
		objections = append(objections, "this is the state of a drill, which knows nothing of what the real cluster has issued since and cannot stop it: use the real cluster's, or add --drill")
	}
	return objections
}

func (r *restoration) print(c *cli.Context) {
	if r.From.Node != "" {
		say(c, "From the node %s of the cluster %s, saved %s.", r.From.Node, r.From.ClusterID, r.From.when())
	} else {
		say(c, "From the records of the cluster %s alone: the archive has no backup that is whole.", r.From.ClusterID)
	}
	if r.LastRecord != "" {
		say(c, "The archive's last record is from %s.", r.LastRecord)
	}
	if len(r.Generators) > 0 {
		rows := [][]string{{"GENERATOR", "USED", "RESULT"}}
		for _, g := range r.Generators {
			rows = append(rows, []string{generatorPath(g.Kind, g.Name), percent(g.UsedRatio), g.Summary})
		}
		say(c, "")
		printTable(c, rows)
	}
	if len(r.Tokens) > 0 {
		say(c, "")
		say(c, "These tokens come back, even if they were revoked since: %s.", strings.Join(r.Tokens, ", "))
	}
	say(c, "")
	say(c, "What ticketd cannot know:")
	for _, line := range r.Unknown {
		say(c, "  - %s", line)
	}
	say(c, "")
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
	}
	say(c, "Made the cluster %s, with the one node %s. Start it, then have empty nodes join it:", r.ClusterID, r.ID)
	start := "ticketd server --data-dir " + shellWord(c.String("data-dir"))
	if r.archiveURL != "" && !r.Drill {
		start += " --archive " + shellWord(r.archiveURL)
	}
	say(c, "  %s", start)
	if short := r.named(func(g skipReport) bool { return g.Short }); short != "" && !r.Drill {
		say(c, "These are frozen, short of their horizons. Move them past every ID in use before you resume them: %s.", short)
	}
}
