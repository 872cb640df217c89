package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/bench/internal/report"
)

// copyPages returns a directory with the pages that publish rewrites.
func copyPages(t *testing.T) (root string) {
	root = t.TempDir()
	readme, _ := os.ReadFile("../README.md")
	if err := errors.Join(os.CopyFS(filepath.Join(root, "docs"), os.DirFS("../docs")), os.WriteFile(filepath.Join(root, "README.md"), readme, 0o600)); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestHeadlinesRangeOverTheLastThreeRuns(t *testing.T) {
	root := copyPages(t)
	for _, h := range []report.Headline{{Ours: 99, Theirs: 1}, {Ours: 20, Theirs: 10}, {Ours: 30, Theirs: 5}, {Ours: 12, Theirs: 4}} {
		h.What, h.Peer = "Speed", "Other"
		if err := publish(root, &report.Report{Suite: "redis", Headlines: []report.Headline{h}}); err != nil {
			t.Fatal(err)
		}
	}
	for _, file := range []string{"README.md", "docs/evidence.md"} {
		if page, _ := os.ReadFile(filepath.Join(root, file)); !strings.Contains(string(page), "| Speed | 12–30 | Other | 4–10 | 2–6x | 3 |") {
			t.Errorf("%s is:\n%s", file, page)
		}
	}
}

func TestHeadlinesLeaveOutRunsOfEarlierCode(t *testing.T) {
	root := copyPages(t)
	for i, commit := range []string{"aaaaaaa", "bbbbbbb"} {
		headlines := []report.Headline{{What: "Speed", Peer: "Other", Ours: float64(i + 1), Theirs: 1}}
		if err := publish(root, &report.Report{Suite: "redis", Commit: commit, Headlines: headlines}); err != nil {
			t.Fatal(err)
		}
	}
	page, _ := os.ReadFile(filepath.Join(root, "README.md"))
	if !strings.Contains(string(page), "| Speed | 2 | Other | 1 | 2x | 1 |\n\nMeasured at commit bbbbbbb.") {
		t.Errorf("the page is:\n%s", page)
	}
}

func TestSeparateRunsAddUp(t *testing.T) {
	root := copyPages(t)
	for _, run := range [][2]string{{"soak", "first soak"}, {"grants", "only grants"}, {"soak", "second soak"}} {
		row := &report.Row{Name: run[1]}
		row.Add(rate, 1)
		if err := publish(root, &report.Report{Suite: run[0], Tables: [][]*report.Row{{row}}}); err != nil {
			t.Fatal(err)
		}
	}
	page, _ := os.ReadFile(filepath.Join(root, "bench/RESULTS.md"))
	_, afterGrants, _ := strings.Cut(string(page), "only grants")
	if !strings.Contains(afterGrants, "second soak") || !strings.Contains(afterGrants, "## Targets") ||
		strings.Contains(string(page), "first soak") {
		t.Errorf("the page is:\n%s", page)
	}
	if chart, _ := os.ReadFile(filepath.Join(root, "docs/bench.svg")); !strings.Contains(string(chart), "only grants") {
		t.Errorf("the chart is:\n%s", chart)
	}
}

func TestDistinct(t *testing.T) {
	if span, err := distinct([]int64{70, 5, 69, 6}); err != nil || span.First != 5 || span.Last != 70 {
		t.Errorf("got %v, %v", span, err)
	}
	if _, err := distinct([]int64{70, 5, 69, 70}); err == nil {
		t.Error("a duplicate went unseen")
	}
}
