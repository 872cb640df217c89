package main

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
)

func savedWhen(o restore.Origin) string {
	if o.Saved == "" {
		return "never"
	}
	return fmt.Sprintf("%s, %v ago", o.Saved, o.Age.Round(time.Second))
}

type inspection struct {
	restore.Origin
	Generators []pace   `json:"generators"`
	Tokens     []string `json:"tokens"`
}

// pace is how far a generator had moved when it was saved, and how fast.
type pace struct {
	Kind      fsm.Kind `json:"kind"`
	Name      string   `json:"name"`
	Retired   bool     `json:"retired"`
	UsedRatio float64  `json:"used_ratio"`
	// A snowflake has none of these: it skips time, not a count.
	Moved       string  `json:"moved,omitempty"`
	PerHour     string  `json:"per_hour,omitempty"`
	OverSeconds float64 `json:"over_seconds,omitempty"`
}

func paceOf(u fsm.Usage, saved *restore.Saved) pace {
	p := pace{Kind: u.Kind, Name: u.Name, Retired: u.Retired, UsedRatio: u.Share}
	if u.Kind != fsm.Snowflakes {
		perHour, over := saved.Rate(u)
		p.Moved, p.PerHour, p.OverSeconds = strconv.FormatUint(u.Distance, 10), wholeNumber(perHour), over.Seconds()
	}
	return p
}

func wholeNumber(n float64) string { return strconv.FormatFloat(math.Ceil(n), 'f', 0, 64) }

// percent rounds down, so that only what is used up shows as 100%.
func percent(share float64) string { return fmt.Sprintf("%.1f%%", math.Floor(share*1000)/10) }

// readSaved loads a backup or a stopped node's data.
func readSaved(c *cli.Context, path string) (*restore.Saved, error) {
	if looksLikeArchive(path) {
		return nil, advise(fmt.Errorf("%s is an archive, not a backup or a data directory", path),
			"To see what a restore from it would give, run 'ticketd archive restore %s --data-dir NEW_DIR --dry-run'.", shellWord(path))
	}
	if isDir(path) {
		return restore.ReadDataDir(path)
	}
	backup, err := openBackup(c, path)
	if err != nil {
		return nil, err
	}
	defer backup.Close()
	saved, err := restore.ReadBackup(backup)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

func backupInspect(c *cli.Context) error {
	saved, err := readSaved(c, c.Args().First())
	if err != nil {
		return err
	}
	now := clock.Now()
	found := inspection{Origin: saved.Origin(now), Generators: []pace{}, Tokens: saved.TokenNames()}
	usages, _ := saved.State.Usages(now.UnixMilli())
	for _, u := range usages {
		found.Generators = append(found.Generators, paceOf(u, saved))
	}
	return printResult(c, found, func() { found.print(c) })
}

func (i inspection) print(c *cli.Context) {
	printTable(c, [][]string{
		{"Cluster:", i.ClusterID}, {"Node:", i.Node}, {"Saved:", savedWhen(i.Origin)}, {"Index:", fmt.Sprint(i.Index)},
		{"Generators:", fmt.Sprint(len(i.Generators))}, {"Tokens:", fmt.Sprint(len(i.Tokens))},
	})
	if i.Removed {
		say(c, "This node was removed, and its cluster went on without it.")
	}
	if i.Successor != "" {
		say(c, "This cluster was replaced by the cluster %s, so to recover it takes --force.", i.Successor)
	}
	if i.YieldedTo != "" {
		say(c, "This node found the cluster %s still running and issued nothing, so to recover it takes --force.", i.YieldedTo)
	}
	if i.Fault != "" {
		say(c, "This node had stopped itself with the fault %q, so to recover it takes --force.", i.Fault)
	}
	if i.Drill {
		say(c, "This is the state of a drill, not of the real cluster.")
	}
	if len(i.Generators) == 0 {
		return
	}
	rows := [][]string{{"GENERATOR", "USED", "MOVED", "PER HOUR", "MEASURED OVER"}}
	for _, p := range i.Generators {
		name, over := restore.Path(p.Kind, p.Name), ""
		if p.Retired {
			name += " (retired)"
		}
		if p.OverSeconds > 0 {
			over = (time.Duration(p.OverSeconds) * time.Second).String()
		}
		rows = append(rows, []string{name, percent(p.UsedRatio), p.Moved, p.PerHour, over})
	}
	say(c, "")
	printTable(c, rows)
	say(c, "")
	say(c, "For --skip, multiply the rate by the hours that the cluster ran on, add any advance, and take many times that.")
}
