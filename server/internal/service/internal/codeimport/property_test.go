package codeimport

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// An exporter writes cells as some program does.
type exporter struct {
	name   string
	quotes bool
	write  func(cell, separator string) string
}

var exporters = []exporter{
	{"CSV, quoted where needed", true, func(cell, separator string) string {
		if !strings.ContainsAny(cell, separator+"\"\r\n") {
			return cell
		}
		return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
	}},
	{"CSV, all quoted", true, func(cell, _ string) string {
		return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
	}},
	{"MySQL's INTO OUTFILE", true, func(cell, _ string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", "\\\n").Replace(cell) + `"`
	}},
	{"nothing quoted", false, func(cell, separator string) string {
		return strings.NewReplacer(separator, " ", "\r", " ", "\n", " ").Replace(cell)
	}},
}

// anyCell is made of all that has a meaning to the reader. Quotes at its ends do the most harm, so they are common.
var anyCell = rapid.Custom(func(t *rapid.T) string {
	end := rapid.SampledFrom([]string{"", "", `"`})
	piece := rapid.SampledFrom([]string{"word", "key", "7", " ", ",", ";", "|", "\t", `"`, `\`, "\n", "\r\n", "=", "--", "é", "/"})
	return end.Draw(t, "start") + strings.Join(rapid.SliceOfN(piece, 0, 5).Draw(t, "pieces"), "") + end.Draw(t, "end")
})

func TestEveryCodeIsClaimedOrTheImportIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		by := exporters[rapid.IntRange(0, len(exporters)-1).Draw(t, "exporter")]
		separator := rapid.SampledFrom([]string{",", ";", "|", "\t"}).Draw(t, "separator")
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		width := rapid.IntRange(2, 4).Draw(t, "width")
		column := rapid.IntRange(0, width-1).Draw(t, "column")
		var file strings.Builder
		write := func(others []string, code string) {
			cells := slices.Insert(others, column, code)
			for i, cell := range cells {
				cells[i] = by.write(cell, separator)
			}
			file.WriteString(strings.Join(cells, separator) + lineEnd)
		}

		options := Options{Column: strconv.Itoa(column + 1)}
		var codes []string
		if rapid.Bool().Draw(t, "header") {
			write([]string{"id", "title", "note"}[:width-1], "key")
			options.Column = rapid.SampledFrom([]string{"key", options.Column}).Draw(t, "named")
		}
		leastRows := 1
		if options.Column != "key" {
			leastRows = 2 // one row with no header is refused if it may be a list
		}
		for i := range rapid.IntRange(leastRows, 6).Draw(t, "rows") {
			codes = append(codes, fmt.Sprint("code", i))
			write(rapid.SliceOfN(anyCell, width-1, width-1).Draw(t, "cells"), codes[len(codes)-1])
		}
		dropped := func(claimed []string) bool {
			return slices.ContainsFunc(codes, func(code string) bool { return !slices.Contains(claimed, code) })
		}

		claimed, _, err := run(base62, file.String(), options)
		if err == nil && dropped(claimed) || err != nil && (!isRefusal(err, "") || len(claimed) > 0) {
			t.Fatalf("%s: %q by column %s: claimed %q, %v", by.name, &file, options.Column, claimed, err)
		}
		// No refusal is a dead end.
		options.Separator, options.Quotes = separator, &by.quotes
		if claimed, _, err = run(base62, file.String(), options); err != nil || dropped(claimed) {
			t.Fatalf("%s: %q by column %s, with separator and quotes: claimed %q, %v", by.name, &file, options.Column, claimed, err)
		}
	})
}
