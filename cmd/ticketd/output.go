package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
)

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON instead of text"}
}

// safe spells out whatever a terminal would act on or hide, so that text from a
// server or a file cannot move the cursor or forge a line.
func safe(text string) string {
	if isPlain(text) {
		return text
	}
	var b strings.Builder
	for at, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[at:], string(r)): // a byte that is not UTF-8
			fmt.Fprintf(&b, `\x%02x`, text[at])
		case unicode.IsGraphic(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// isPlain reports whether a text is all printable ASCII, as most are.
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// unambiguous is safe for a name. It doubles each backslash, so that a tab and a typed \t print differently.
func unambiguous(name string) string { return safe(strings.ReplaceAll(name, `\`, `\\`)) }

// say prints one line of a command's result.
func say(c *cli.Context, format string, args ...any) {
	fmt.Fprintln(c.App.Writer, safe(fmt.Sprintf(format, args...)))
}

// remark prints one line of progress or warning, on standard error.
func remark(c *cli.Context, format string, args ...any) {
	fmt.Fprintln(c.App.ErrWriter, safe(fmt.Sprintf(format, args...)))
}

// printTable prints rows in aligned columns. A header is just the first row.
func printTable(c *cli.Context, rows [][]string) {
	out := bufio.NewWriter(c.App.Writer) // a tabwriter writes each cell and each gap on its own
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = unambiguous(cell)
			if cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
	out.Flush()
}

// printList prints a row for each item under header, or remarks that there is none.
func printList[T any](c *cli.Context, items []T, none string, header []string, row func(T) []string) {
	if len(items) == 0 {
		remark(c, "%s", none)
		return
	}
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	printTable(c, rows)
}

// printResult prints value under --json, and otherwise calls text.
func printResult[T any](c *cli.Context, value T, text func()) error {
	if c.Bool("json") {
		return printJSON(c, value)
	}
	text()
	return nil
}

// printJSON prints value on one line.
func printJSON(c *cli.Context, value any) error {
	line, err := safeJSON(value)
	if err == nil {
		fmt.Fprintln(c.App.Writer, line)
	}
	return err
}

// safeJSON encodes value with nothing in it that a terminal would act on.
func safeJSON(value any) (string, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	text := strings.TrimSpace(encoded.String())
	if isPlain(text) {
		return text, nil
	}
	// JSON lets some control characters stand unescaped in a string.
	var line strings.Builder
	for _, r := range text {
		if r <= 0xFFFF && !unicode.IsGraphic(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	return line.String(), nil
}

// sayEach prints one value a line.
func sayEach[T string | int64](c *cli.Context, values []T) {
	out := bufio.NewWriter(c.App.Writer)
	for _, value := range values {
		fmt.Fprintln(out, safe(fmt.Sprint(value)))
	}
	out.Flush()
}

// listSome joins as many items as suit one line, and counts the rest.
func listSome(items []string) string {
	const shown = 10
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
