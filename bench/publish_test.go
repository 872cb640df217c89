package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/bench/internal/report"
)

func TestSeparateRunsAddUp(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(filepath.Join(root, "docs"), os.DirFS("../docs")); err != nil {
		t.Fatal(err)
	}
	for _, run := range [][2]string{{"soak", "first soak"}, {"grants", "only grants"}, {"soak", "second soak"}} {
		row := &report.Row{Name: run[1]}
		row.Add(rate, 1)
		if err := publish(root, &report.Report{Suite: run[0], Tables: [][]*report.Row{{row}}}); err != nil {
			t.Fatal(err)
		}
	}
	page, _ := os.ReadFile(filepath.Join(root, "docs/benchmarks.md"))
	_, afterGrants, _ := strings.Cut(string(page), "only grants")
	if !strings.Contains(afterGrants, "second soak") || !strings.Contains(afterGrants, "## Method") || strings.Contains(string(page), "first soak") {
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
