package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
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
		Description: "Stop every node first, and recover only one. " + skipHelp,
		Flags: restoreFlags(
			dataDirFlag("the survivor's `DIR`, which is changed in place"),
			&cli.StringFlag{Name: "name", Usage: "the `NAME` of the new node", DefaultText: "the survivor's"},
		),
	}
}

func restoreFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.StringSliceFlag{Name: "skip", Usage: "burn `N` IDs or codes of each generator; repeat as KIND/NAME=N for one that differs", Required: true},
		&cli.BoolFlag{Name: "dry-run", Usage: "show the result and change nothing"},
		&cli.BoolFlag{Name: "drill", Usage: "make a cluster for practice, which stops no other and says \"drill\" in its status"},
		&cli.BoolFlag{Name: "force", Usage: "go on even if a generator is used up, or despite another stated objection"},
		jsonFlag(),
	)
}

func backupRestore(c *cli.Context) error {
	path := c.Args().First()
	skips, err := parseSkips(c.StringSlice("skip"))
	if err != nil {
		return err
	}
	if isDir(path) {
		return fmt.Errorf("%s is a directory, not a backup; to go on from a node's own data, use 'ticketd recover'", path)
	}
	saved, err := readBackup(c, path)
	if err != nil {
		return err
	}
	return found(c, saved, skips, nodeName(c))
}

func recoverNode(c *cli.Context) error {
	skips, err := parseSkips(c.StringSlice("skip"))
	if err != nil {
		return err
	}
	saved, err := cluster.ReadDataDir(c.String("data-dir"))
	if err != nil {
		return err
	}
	defer saved.Close()
	if given(c, "name") {
		return found(c, saved, skips, c.String("name"))
	}
	return found(c, saved, skips, saved.Node)
}

// restoration is what a restore or a recovery has done, or would do.
type restoration struct {
	DryRun     bool         `json:"dry_run"`
	Drill      bool         `json:"drill"`
	ID         string       `json:"id,omitempty"`
	ClusterID  string       `json:"cluster_id,omitempty"`
	Clock      string       `json:"clock"` // this machine's, by which snowflakes skip
	From       origin       `json:"from"`
	Generators []skipReport `json:"generators"`
	Tokens     []string     `json:"tokens"`
	Objections []string     `json:"objections"` // each needs --force
	Warnings   []string     `json:"warnings"`
	Unknown    []string     `json:"unknown"`
}

type skipReport struct {
	Kind      fsm.Kind `json:"kind"`
	Name      string   `json:"name"`
	Skip      string   `json:"skip,omitempty"`
	UsedRatio float64  `json:"used_ratio"`
	UsedUp    bool     `json:"used_up"` // by this skip
	Summary   string   `json:"summary"`
}

// unknowable returns what no saved state can tell.
func unknowable(now string) []string {
	return []string{
		"Whether --skip is enough. If a generator has moved further since, the difference will be issued again.",
		"Whether this machine's clock is right. It said " + now + ", and snowflakes go on from there. If that is behind the old cluster's time, they may be issued again: set the clock and start over.",
		"Generators created since. They are gone: create them again above their highest ID, or import their codes.",
		"Aliases claimed since. Every code space is frozen: import them, then run 'ticketd codespace resume'.",
		"Other changes since, such as a raised max, a deletion or a revoked token. Make them again.",
		"Whether old nodes still run. Stop every one, and start no second cluster from the same state.",
	}
}

// found moves a saved state past what its cluster may have issued, and makes it a new cluster.
func found(c *cli.Context, saved *cluster.Saved, skips skips, name string) error {
	dir, now := c.String("data-dir"), clock.Now()
	saved.Drill, saved.EvenIfReplaced = c.Bool("drill"), true // review objects to a replaced one
	if err := saved.CheckFound(dir, name); err != nil {
		return err
	}
	skipped := saved.State.SkipAll(func(kind fsm.Kind, name string) fsm.Skip {
		return fsm.Skip{Count: skips.of(kind, name), NowMS: now.UnixMilli()}
	})
	if err := skips.checkNames(skipped); err != nil {
		return err
	}
	r := review(saved, skips, skipped, now)
	if r.DryRun = c.Bool("dry-run"); !r.DryRun {
		if len(r.Objections) > 0 && !c.Bool("force") {
			return advise(fmt.Errorf("%s", strings.Join(r.Objections, "; and ")), "Nothing was changed. --dry-run shows the whole result; --force goes ahead.")
		}
		err := c.Err() // an interrupt while a large state was loading
		if err == nil {
			r.ID, r.ClusterID, err = saved.Found(dir, name)
		}
		if err != nil {
			return err
		}
	}
	return printResult(c, r, func() { r.print(c, dir) })
}

func review(saved *cluster.Saved, skips skips, skipped []fsm.Skipped, now time.Time) restoration {
	clockText := now.UTC().Format(time.RFC3339)
	r := restoration{
		Drill: saved.Drill, Clock: clockText, From: originOf(saved, now), Tokens: tokenNames(saved.State), Unknown: unknowable(clockText),
		Generators: []skipReport{}, Objections: []string{}, Warnings: []string{},
	}
	var usedUp, outrun []string
	for _, g := range skipped {
		kind, name := g.After.Kind, g.After.Name
		report := skipReport{Kind: kind, Name: name, UsedRatio: g.After.Share, UsedUp: g.After.Share >= 1 && g.Before.Share < 1, Summary: g.Summary}
		if report.UsedUp {
			usedUp = append(usedUp, generatorPath(kind, name))
		}
		if count := skips.of(kind, name); kind != fsm.Snowflakes {
			report.Skip = strconv.FormatUint(count, 10)
			perHour, _ := recentRate(g.Before, saved.SavedMS)
			if since := perHour * r.From.age.Hours(); since > float64(count) && g.After.Share < 1 {
				outrun = append(outrun, fmt.Sprintf("%s (%s)", generatorPath(kind, name), wholeNumber(since)))
			}
		}
		r.Generators = append(r.Generators, report)
	}

	if len(usedUp) > 0 {
		r.Objections = append(r.Objections, "the skip would use up "+listSome(usedUp))
	}
	r.Objections = append(r.Objections, objectionsToSource(saved)...)
	hasSnowflake := slices.ContainsFunc(skipped, func(g fsm.Skipped) bool { return g.After.Kind == fsm.Snowflakes })
	if hasSnowflake && r.From.age.Milliseconds() < -fsm.MaxSkewMS {
		r.Objections = append(r.Objections, fmt.Sprintf("this machine's clock is %v before the time of saving, and snowflakes skip by that clock: set it right", -r.From.age.Round(time.Second)))
	}
	if len(outrun) > 0 {
		r.Warnings = append(r.Warnings, "at their recent rates until now, these would have moved further than their skip: "+listSome(outrun))
	}
	return r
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
	if saved.FromDrill() {
		objections = append(objections, "this is the state of a drill, which knows nothing of what the real cluster has issued since and cannot stop it: use the real cluster's, or add --drill")
	}
	return objections
}

func (r restoration) print(c *cli.Context, dir string) {
	say(c, "From the node %s of the cluster %s, saved %s.", r.From.Node, r.From.ClusterID, r.From.when())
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
	say(c, "  ticketd server --data-dir %s", dir)
}
