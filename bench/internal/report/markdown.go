package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Figures returns the report as a section of Markdown.
func (r *Report) Figures() string {
	text := fmt.Sprintf("### %s\n\n%s\n\n", r.Title, r.Method)
	for _, rows := range r.Tables {
		text += table(rows) + "\n"
	}
	return text + fmt.Sprintf("`go run . %s` at commit %s: %s.\n", r.Suite, r.Commit, r.Setting)
}

func table(rows []*Row) string {
	var metrics []Metric
	head := []string{""}
	for _, row := range rows {
		for _, series := range row.Series {
			if !slices.Contains(metrics, series.Metric) {
				metrics, head = append(metrics, series.Metric), append(head, string(series.Metric))
			}
		}
	}
	text := line(head...) + "|---|" + strings.Repeat("--:|", len(metrics)) + "\n"
	for _, row := range rows {
		cells := []string{row.Name}
		for _, metric := range metrics {
			cell := ""
			if series := row.Of(metric); len(series.Rounds) > 0 {
				cell = Number(series.Median()) + spread(series.Rounds)
			}
			cells = append(cells, cell)
		}
		text += line(cells...)
	}
	return text
}

// Targets returns the verdicts of reports as one table.
func Targets(reports ...*Report) string {
	text := line("Suite", "Commit", "What", "Target", "Result", "") + "|---|---|---|---|--:|---|\n"
	for _, r := range reports {
		for _, v := range r.Verdicts {
			word := "**missed**"
			if v.Met {
				word = "met"
			}
			text += line(r.Suite, r.Commit, v.What, v.Target, v.Result, word)
		}
	}
	return text
}

func line(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func spread(values []float64) string {
	if text := span(values); strings.Contains(text, "–") {
		return " (" + text + ")"
	}
	return ""
}

// Number keeps three significant digits, which is already more than runs agree on.
func Number(value float64) string {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	text := strconv.FormatFloat(value, 'f', -1, 64)
	for i := len(text) - 3; i > 0 && value >= 1000 && !math.IsInf(value, 0); i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Replace puts content between the lines <!-- name --> and <!-- /name --> of a page.
func Replace(page, name, content string) (string, error) {
	opening, closing := "<!-- "+name+" -->", "<!-- /"+name+" -->"
	before, rest, opened := strings.Cut(page, opening)
	_, after, closed := strings.Cut(rest, closing)
	if !opened || !closed {
		return "", fmt.Errorf("the page lacks %s or %s", opening, closing)
	}
	return before + opening + "\n" + content + closing + after, nil
}
