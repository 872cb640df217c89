// Package report holds what a suite measured, judges it against targets, and
// writes it as Markdown, JSON and a chart.
package report

import (
	"fmt"
	"slices"
)

// A Metric is a column of a table. Its name gives the unit.
type Metric string

// A Series is what one contender scored on one metric, round by round.
type Series struct {
	Metric Metric    `json:"metric"`
	Rounds []float64 `json:"rounds"`
}

// Median returns the middle round, or the mean of the middle two.
func (s Series) Median() float64 {
	sorted := slices.Sorted(slices.Values(s.Rounds))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// A Row is all that was measured of one contender.
type Row struct {
	Name   string   `json:"name"`
	Series []Series `json:"series"`
}

// Add notes one round's value.
func (r *Row) Add(metric Metric, value float64) {
	i := slices.IndexFunc(r.Series, func(s Series) bool { return s.Metric == metric })
	if i < 0 {
		i, r.Series = len(r.Series), append(r.Series, Series{Metric: metric})
	}
	r.Series[i].Rounds = append(r.Series[i].Rounds, value)
}

// Of returns the series of a metric, which has no rounds if it was not measured.
func (r *Row) Of(metric Metric) Series {
	for _, series := range r.Series {
		if series.Metric == metric {
			return series
		}
	}
	return Series{Metric: metric}
}

// A Verdict compares one result with its target.
type Verdict struct {
	What   string `json:"what"`
	Target string `json:"target"`
	Result string `json:"result"`
	Met    bool   `json:"met"`
}

// A Report is one run of one suite.
type Report struct {
	Suite     string     `json:"suite"`
	Title     string     `json:"title"`
	Method    string     `json:"method"`
	Setting   string     `json:"setting"` // the date, machine and versions
	Commit    string     `json:"commit"`  // of the code that was measured
	Tables    [][]*Row   `json:"tables"`
	Verdicts  []Verdict  `json:"verdicts"`
	Headlines []Headline `json:"headlines,omitempty"`
}

// AtLeast sets the target that ours is at least factor times theirs.
func (r *Report) AtLeast(what string, factor float64, ours, theirs Series) {
	ratio, result := compare(ours, theirs, factor)
	r.Verdicts = append(r.Verdicts, Verdict{what, fmt.Sprintf("at least %gx", factor), result, ratio >= factor})
}

// AtMost sets the target that ours is at most factor times theirs.
func (r *Report) AtMost(what string, factor float64, ours, theirs Series) {
	ratio, result := compare(ours, theirs, factor)
	r.Verdicts = append(r.Verdicts, Verdict{what, fmt.Sprintf("at most %gx", factor), result, ratio <= factor})
}

// Under sets the target that no round is above limit.
func (r *Report) Under(what string, limit float64, series Series) {
	worst := slices.Max(series.Rounds)
	r.Verdicts = append(r.Verdicts, Verdict{what, "at most " + Number(limit), Number(worst), worst <= limit})
}

// Over sets the target that no round is below limit.
func (r *Report) Over(what string, limit float64, series Series) {
	worst := slices.Min(series.Rounds)
	r.Verdicts = append(r.Verdicts, Verdict{what, "at least " + Number(limit), Number(worst), worst >= limit})
}

// None sets the target that a count is zero in every round.
func (r *Report) None(what string, counts ...Series) {
	var total float64
	for _, series := range counts {
		for _, count := range series.Rounds {
			total += count
		}
	}
	r.Verdicts = append(r.Verdicts, Verdict{what, "none", Number(total), total == 0})
}

// compare returns the ratio of the medians. Its text adds the lowest and the
// highest ratio within one round.
func compare(ours, theirs Series, target float64) (ratio float64, text string) {
	ratio = ours.Median() / theirs.Median()
	text = Number(ratio) + "x"
	if Number(ratio) == Number(target) { // show on which side it fell
		text = fmt.Sprintf("%.5gx", ratio)
	}
	if len(ours.Rounds) > 1 && len(ours.Rounds) == len(theirs.Rounds) {
		var ratios []float64
		for i, value := range ours.Rounds {
			ratios = append(ratios, value/theirs.Rounds[i])
		}
		text += spread(ratios)
	}
	return ratio, text
}
