package main

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
)

// origin says where a saved state comes from.
type origin struct {
	ClusterID string `json:"cluster_id"`
	Node      string `json:"node"`
	Index     uint64 `json:"index"`
	Saved     string `json:"saved,omitempty"`
	Removed   bool   `json:"removed,omitempty"`
	Successor string `json:"successor,omitempty"`
	YieldedTo string `json:"yielded_to,omitempty"`
	Drill     bool   `json:"drill,omitempty"`
	Fault     string `json:"fault,omitempty"`

	age time.Duration
}

func originOf(saved *cluster.Saved, now time.Time) origin {
	o := origin{
		ClusterID: saved.ClusterID, Node: saved.Node, Index: saved.State.Index(),
		Removed: saved.Removed, Successor: saved.Successor, YieldedTo: saved.YieldedTo, Drill: saved.FromDrill(), Fault: string(saved.Fault),
	}
	if at := time.UnixMilli(saved.SavedMS); saved.SavedMS != 0 {
		o.Saved, o.age = at.UTC().Format(time.RFC3339), now.Sub(at)
	}
	return o
}

func (o origin) when() string {
	if o.Saved == "" {
		return "never"
	}
	return fmt.Sprintf("%s, %v ago", o.Saved, o.age.Round(time.Second))
}

type inspection struct {
	origin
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

func paceOf(u fsm.Usage, savedMS int64) pace {
	p := pace{Kind: u.Kind, Name: u.Name, Retired: u.Retired, UsedRatio: u.Share}
	if u.Kind != fsm.Snowflakes {
		perHour, over := recentRate(u, savedMS)
		p.Moved, p.PerHour, p.OverSeconds = strconv.FormatUint(u.Distance, 10), wholeNumber(perHour), over.Seconds()
	}
	return p
}

func recentRate(u fsm.Usage, savedMS int64) (perHour float64, over time.Duration) {
	over = max(time.UnixMilli(savedMS).Sub(time.UnixMilli(u.Earlier.AtMS)), time.Second)
	return float64(u.Distance-min(u.Earlier.Distance, u.Distance)) / over.Hours(), over
}

func wholeNumber(n float64) string { return strconv.FormatFloat(math.Ceil(n), 'f', 0, 64) }

// percent rounds down, so that only what is used up shows as 100%.
func percent(share float64) string { return fmt.Sprintf("%.1f%%", math.Floor(share*1000)/10) }

func backupInspect(c *cli.Context) (err error) {
	var saved *cluster.Saved
	if path := c.Args().First(); looksLikeArchive(path) {
		return advise(fmt.Errorf("%s is an archive, not a backup or a data directory", path),
			"To see what a restore from it would give, run 'ticketd archive restore %s --data-dir NEW_DIR --dry-run'.", shellWord(path))
	} else if isDir(path) {
		saved, err = cluster.ReadDataDir(path)
	} else {
		saved, err = readBackup(c, path)
	}
	if err != nil {
		return err
	}
	saved.Close()

	now := clock.Now()
	found := inspection{origin: originOf(saved, now), Generators: []pace{}, Tokens: tokenNames(saved.State)}
	usages, _ := saved.State.Usages(now.UnixMilli())
	for _, u := range usages {
		found.Generators = append(found.Generators, paceOf(u, saved.SavedMS))
	}
	return printResult(c, found, func() { found.print(c) })
}

func (i inspection) print(c *cli.Context) {
	printTable(c, [][]string{
		{"Cluster:", i.ClusterID}, {"Node:", i.Node}, {"Saved:", i.when()}, {"Index:", fmt.Sprint(i.Index)},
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
		name, over := generatorPath(p.Kind, p.Name), ""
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

func generatorPath(kind fsm.Kind, name string) string { return string(kind) + "/" + name }

func tokenNames(state *fsm.State) []string {
	names := []string{}
	for _, token := range state.Tokens() {
		names = append(names, token.Name)
	}
	return names
}
