package report

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth = 840
	barsLeft   = 375
	barsWidth  = 385
	barsTop    = 68
	rowHeight  = 32
	barHeight  = 20
)

// Chart draws one metric of rows as an SVG bar chart, the highest first. Rows
// whose name starts with ours stand out. It has its own background, so that it
// reads the same on a dark page.
func Chart(title, subtitle string, rows []*Row, metric Metric, ours string) string {
	rows = slices.SortedFunc(slices.Values(rows), func(a, b *Row) int {
		return cmp.Compare(b.Of(metric).Median(), a.Of(metric).Median())
	})
	var highest float64
	for _, row := range rows {
		highest = max(highest, slices.Max(row.Of(metric).Rounds))
	}
	x := func(value float64) float64 { return barsLeft + barsWidth*value/highest }

	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	height := barsTop + rowHeight*len(rows) + 8
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">`, chartWidth, height)
	add(`<title>%s</title>`, html.EscapeString(title))
	add(`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`)
	add(`<text x="16" y="28" font-size="16" font-weight="bold">%s</text>`, html.EscapeString(title))
	add(`<text x="16" y="48" fill="#59636e">%s</text>`, html.EscapeString(subtitle))
	for i, row := range rows {
		series, top := row.Of(metric), barsTop+i*rowHeight
		middle, low, high := top+barHeight/2, x(slices.Min(series.Rounds)), x(slices.Max(series.Rounds))
		colour, weight := "#afb8c1", "normal"
		if strings.HasPrefix(row.Name, ours) {
			colour, weight = "#4493f8", "bold"
		}
		name := html.EscapeString(strings.ReplaceAll(row.Name, "`", ""))
		add(`<text x="%d" y="%d" text-anchor="end" font-weight="%s">%s</text>`, barsLeft-10, middle+4, weight, name)
		add(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, barsLeft, top, x(series.Median())-barsLeft, barHeight, colour)
		add(`<path d="M%.1f %dv8m0 -4H%.1fm0 -4v8" fill="none" stroke="#1f2328"/>`, low, middle-4, high)
		add(`<text x="%.1f" y="%d" font-weight="%s">%s</text>`, high+8, middle+4, weight, Number(series.Median()))
	}
	add(`</svg>`)
	return svg.String()
}
