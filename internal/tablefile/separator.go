package tablefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// separators are those that a file may have without saying so. Of two that are as likely, the first is taken.
const separators = "\t;,|"

// ParseSeparator turns what a user calls a separator into [Options.Separator].
func ParseSeparator(name string) (string, error) {
	switch {
	case strings.EqualFold(name, "tab"), name == `\t`:
		return "\t", nil
	case len(name) <= 1 && strings.Contains(separators, name):
		return name, nil
	}
	return "", fmt.Errorf(`separator must be ",", ";", "|" or "tab", not %.60q`, name)
}

// namedSeparator returns the separator if text starts with Excel's way to name it, a line such as sep=;
func namedSeparator(text string) string {
	const size = len("sep=;")
	if len(text) >= size && strings.EqualFold(text[:size-1], "sep=") && indexFrom(text, 0, "\r\n") == size {
		return text[size-1 : size]
	}
	return ""
}

// A candidate is the file as one separator splits it.
type candidate struct {
	layout
	err      error // newLayout's
	widths   []int // of the rows, counting the separator only outside quoted cells
	agreeing int   // how many rows have the commonest
}

// findLayout reads the file with the likeliest separator: the one that gives
// the most rows the same number of cells.
func findLayout(text string, options Options) (layout, error) {
	all := dialect{cmp.Or(options.Separator, namedSeparator(text), separators), options.Quotes == nil || *options.Quotes}
	rows := all.head(text)
	var candidates []candidate
	for separator := range strings.SplitSeq(all.separators, "") {
		var c candidate
		c.layout, c.err = newLayout(text, dialect{separator, all.quotes}, options)
		for _, r := range rows {
			c.widths = append(c.widths, 1+strings.Count(r.text, separator)-strings.Count(strings.Join(r.cells, ""), separator))
		}
		_, c.agreeing = commonest(c.widths)
		candidates = append(candidates, c)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.agreeing, a.agreeing) })
	most := candidates[0].agreeing

	// Only a header is reason to take a separator that is less likely.
	fits := func(c candidate) bool { return c.header.line > 0 || c.err == nil && c.agreeing == most }
	chosen := candidates[max(0, slices.IndexFunc(candidates, fits))]
	if chosen.err != nil {
		return layout{}, chosen.err
	}
	for _, rival := range candidates {
		if line := chosen.disputedBy(rival); line > 0 {
			return layout{}, refuse(line, "the cells may be separated by %q or by %q: set separator to one of them", chosen.name(), rival.name())
		}
		// Where every row has stray quotes, only that all lines are equally wide shows an export that quotes nothing.
		unquoted, err := newLayout(text, dialect{separators: rival.separators}, options)
		uneven := func(r record) bool { return len(r.cells) != unquoted.width && !isRule(r.text) }
		if options.Quotes == nil && err == nil && !slices.ContainsFunc(unquoted.head, uneven) {
			if line, value := chosen.misses(unquoted); line > 0 {
				return layout{}, refuseQuotes(line, value)
			}
		}
	}
	return chosen.layout, nil
}

// disputedBy returns a line that rival reads otherwise, if it splits at least as many rows as far as the column; or else 0.
func (c candidate) disputedBy(rival candidate) (line int) {
	header := c.head[max(0, slices.IndexFunc(c.head, func(r record) bool { return r.line == c.header.line }))]
	switch {
	case count(rival.widths, func(width int) bool { return width > max(1, rival.column) }) < max(1, c.agreeing):
	case rival.column != noColumn:
		line, _ = c.misses(rival.layout)
	case rival.agreeing > c.agreeing && strings.Contains(header.text, rival.separators):
		line = header.line // with the likelier separator, it may be a word in the middle of a cell
	}
	return line
}

// misses returns the first value in the head that other finds and l does not, and its line; or else 0.
func (l layout) misses(other layout) (line int, value string) {
	found := map[string]bool{}
	for _, r := range l.head {
		found[l.cell(r)] = true
	}
	for _, r := range other.head {
		if value := other.cell(r); r.line > other.header.line && !found[value] && l.IsValue(value) {
			return r.line, value
		}
	}
	return 0, ""
}

// name returns the separator as users give it.
func (c candidate) name() string { return strings.ReplaceAll(c.separators, "\t", "tab") }
