package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ticketd/ticketd/bench/internal/report"
)

// keptRuns is how many runs of a suite its headlines range over.
const keptRuns = 3

// resultsPage is bench/RESULTS.md. It takes the figures, and then the targets.
const resultsPage = `# Benchmark results

This page is generated from the newest saved run of each suite, so do not edit it. [The README](README.md) gives the method.

The suites are run at different times. **Each figure holds for the commit that its suite names**, and later code may differ.

## Figures

A cell is the median of its rounds, with the lowest and the highest in brackets.

%s
## Targets

A ratio is that of two medians. Brackets hold the lowest and the highest ratio within one round.

%s`

// publish saves reports. From all that is saved, it then writes the page of results, the chart and the headline table.
func publish(root string, fresh ...*report.Report) error {
	dir := results(filepath.Join(root, "bench", "results"))
	for _, r := range fresh {
		if err := dir.save(r); err != nil {
			return err
		}
	}

	var newest, all []*report.Report
	var sections []string
	for _, s := range suites {
		runs, err := dir.load(s.name)
		if err != nil {
			return err
		}
		if len(runs) == 0 {
			continue
		}
		newest, all, sections = append(newest, runs[0]), append(all, runs...), append(sections, runs[0].Figures())
		if s.chart != nil {
			if err := os.WriteFile(filepath.Join(root, "docs", "bench.svg"), []byte(s.chart(runs[0])), 0o644); err != nil {
				return err
			}
		}
	}
	page := fmt.Sprintf(resultsPage, strings.Join(sections, "\n"), report.Targets(newest...))
	headlines := report.Headlines(all...)
	return errors.Join(
		os.WriteFile(filepath.Join(root, "bench", "RESULTS.md"), []byte(page), 0o644),
		rewriteHeadlines(filepath.Join(root, "README.md"), headlines),
		rewriteHeadlines(filepath.Join(root, "docs", "evidence.md"), headlines))
}

// rewriteHeadlines replaces the marked table in a page.
func rewriteHeadlines(file, table string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	page, err := report.Replace(string(data), "headlines", table)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return os.WriteFile(file, []byte(page), 0o644)
}

// results is the directory of saved runs. A suite's newest is SUITE.json. One with
// headlines keeps the runs before it too, as SUITE.2.json and so on.
type results string

func (dir results) file(suite string, age int) string {
	if age > 0 {
		suite = fmt.Sprint(suite, ".", age+1)
	}
	return filepath.Join(string(dir), suite+".json")
}

func (dir results) save(r *report.Report) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err == nil {
		err = os.MkdirAll(string(dir), 0o755)
	}
	for age := keptRuns - 1; err == nil && age > 0 && len(r.Headlines) > 0; age-- {
		if err = os.Rename(dir.file(r.Suite, age-1), dir.file(r.Suite, age)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return os.WriteFile(dir.file(r.Suite, 0), append(data, '\n'), 0o644)
}

// load returns the newest run of a suite, and then the earlier runs of the same code.
func (dir results) load(suite string) (runs []*report.Report, err error) {
	for age := range keptRuns {
		file, r := dir.file(suite, age), new(report.Report)
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err == nil {
			err = json.Unmarshal(data, r)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if len(runs) == 0 || r.Commit == runs[0].Commit {
			runs = append(runs, r)
		}
	}
	return runs, nil
}
