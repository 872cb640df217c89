package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/release"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// jepsen runs a command line, and returns what it printed and the last line of that.
func jepsen(t *testing.T, args ...string) (all, last string, err error) {
	t.Helper()
	var out strings.Builder
	err = dispatch(t.Context(), args, &out)
	all = strings.TrimSpace(out.String())
	return all, all[strings.LastIndex(all, "\n")+1:], err
}

func TestAShortRunPassesAndASpoiledCopyDoesNot(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and runs ticketd")
	}
	dir := t.TempDir()
	out, verdict, err := jepsen(t, "run", "--workload", "all", "--faults", "kill,pause,wipe", "--time", "1s", "--pile-up", "2s", "--out", dir)
	if err != nil || !strings.HasPrefix(verdict, "PASS: ") {
		t.Fatalf("run: %v\n%s", err, out)
	}
	if _, again, err := jepsen(t, "check", dir); err != nil || again != verdict {
		t.Fatalf("check: %v: got %q, want %q", err, again, verdict)
	}

	saved, err := history.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(saved.Strikes, func(s history.Strike) bool { return s.Piled }) || len(saved.Majorities) == 0 {
		t.Fatalf("no fault piled up, or liveness was never checked:\n%s", out)
	}
	last := &saved.Majorities[len(saved.Majorities)-1]
	last.End, last.Calls = last.Start+time.Minute, nil
	twin := *saved.Ops["ids"][0]
	saved.Workloads, saved.Ops["ids"] = []string{"ids"}, append(saved.Ops["ids"], &twin)
	if err := saved.Save(dir); err != nil {
		t.Fatal(err)
	}
	if out, verdict, err := jepsen(t, "check", dir); !errors.Is(err, errFailed) || !strings.HasPrefix(verdict, "VIOLATION: ") || !strings.Contains(out, "granted no block") {
		t.Errorf("check of a history with a duplicate and a stall: %v\n%s", err, out)
	}

	if err := os.Truncate(filepath.Join(dir, history.OpsFile), 100); err != nil {
		t.Fatal(err)
	}
	if _, _, err := jepsen(t, "check", dir); err == nil || !strings.Contains(err.Error(), history.OpsFile) {
		t.Errorf("check of a history that is cut short: %v", err)
	}
}

func TestAnUpgradeFromTheReleaseAndBackLosesNoCallOfTheGoClient(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and runs ticketd")
	}
	release.Need(t)
	dir := t.TempDir()
	out, verdict, err := jepsen(t, "run", "--workload", "all", "--faults", "upgrade", "--secure", "--time", "1s", "--out", dir)
	if err != nil || !strings.HasPrefix(verdict, "PASS: ") {
		t.Fatalf("run: %v\n%s", err, out)
	}
	saved, err := history.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	if len(saved.Strikes) < 7 {
		t.Errorf("only %d of the upgrade's 7 steps were taken", len(saved.Strikes))
	}
	for _, op := range saved.Ops["next"] {
		if op.Error != "" {
			t.Fatalf("at %s, Counter.Next failed: %s", op.Start, op.Error)
		}
	}
}

func TestABadRunIsRefusedBeforeAnythingIsMade(t *testing.T) {
	for flags, want := range map[string]string{
		"--nodes 4":                        "must be 3 or 5",
		"--time 0s":                        "--time must be",
		"--pile-up -1s":                    "--pile-up must be",
		"--pile-up 1s --faults restart":    "a fault that can pile up",
		"--faults disk-hang --hosts local": "not possible on local hosts",
		"--workload block":                 `no workload is named "block"`,
		"--faults kill,flood":              `no fault is named "flood"`,
		"--faults power --hosts local":     "not possible on local hosts",
		"--faults rotate-key":              "needs --secure",
		"--faults all,rotate-key":          "needs --secure",
		"--faults restore,upgrade":         "cannot run with an archive",
		"--archive --hosts ssh":            "share no directory",
		"--hosts cloud":                    `no hosts of kind "cloud"`,
		"--bug none":                       `no bug is named "none"`,
	} {
		dir := filepath.Join(t.TempDir(), "out")
		_, _, err := jepsen(t, append([]string{"run", "--out", dir}, strings.Fields(flags)...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", flags, err, want)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: the output directory was made", flags)
		}
	}
}
