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

// publish saves reports in place of their suites' earlier ones, and writes the
// page and the chart from all that is saved.
func publish(root string, fresh ...*report.Report) error {
	dir := filepath.Join(root, "bench", "results")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, r := range fresh {
		data, err := json.MarshalIndent(r, "", " ")
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, r.Suite+".json"), append(data, '\n'), 0o644); err != nil {
			return err
		}
	}

	var saved []*report.Report
	for _, s := range suites {
		file, r := filepath.Join(dir, s.name+".json"), new(report.Report)
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = json.Unmarshal(data, r)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		saved = append(saved, r)
		if s.chart != nil {
			if err := os.WriteFile(filepath.Join(root, "docs", "bench.svg"), []byte(s.chart(r)), 0o644); err != nil {
				return err
			}
		}
	}
	return rewritePage(filepath.Join(root, "docs", "benchmarks.md"), saved)
}

func rewritePage(file string, reports []*report.Report) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var sections []string
	for _, r := range reports {
		sections = append(sections, r.Figures())
	}
	page := string(data)
	for name, content := range map[string]string{"targets": report.Targets(reports...), "figures": strings.Join(sections, "\n")} {
		if page, err = report.Replace(page, name, content); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return os.WriteFile(file, []byte(page), 0o644)
}
