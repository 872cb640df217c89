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
	err    error // newLayout's
	widths tally // of the rows, counting the separator only outside quoted cells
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
			c.widths.add(1 + strings.Count(r.text, separator) - strings.Count(strings.Join(r.cells, ""), separator))
		}
		candidates = append(candidates, c)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.widths.agreeing, a.widths.agreeing) })

	// Only a header is reason to take a separator that is less likely.
	chosen := candidates[max(0, slices.IndexFunc(candidates, func(c candidate) bool { return c.headerLine > 0 }))]
	if chosen.err != nil {
		return layout{}, chosen.err
	}
	for _, rival := range candidates {
		if rival.separators == chosen.separators || rival.widths.atLeast(rival.column+1) < max(1, chosen.widths.agreeing) {
			continue
		}
		if line, disputed := chosen.disputedBy(rival); disputed {
			return layout{}, refuse(line, "the cells may be separated by %s or by %s: set separator to one of them", chosen.name(), rival.name())
		}
	}
	return chosen.layout, nil
}

// disputedBy returns a line that rival, which splits at least as many rows as far as the column, reads otherwise.
func (c candidate) disputedBy(rival candidate) (line int, disputed bool) {
	if rival.column == noColumn {
		// With the likelier separator, what c took for the header may be a word in the middle of a cell.
		i := max(0, slices.IndexFunc(c.head, func(r record) bool { return r.line == c.headerLine }))
		return c.head[i].line, rival.widths.agreeing > c.widths.agreeing && strings.Contains(c.head[i].text, rival.separators)
	}
	found := map[string]bool{}
	for _, r := range c.head {
		found[c.cell(r)] = true
	}
	for _, r := range rival.head {
		if value := rival.cell(r); r.line > rival.headerLine && !found[value] && c.IsValue(value) {
			return r.line, true
		}
	}
	return 0, false
}

// name returns the separator as users give it.
func (c candidate) name() string {
	return fmt.Sprintf("%q", strings.ReplaceAll(c.separators, "\t", "tab"))
}
