package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/codefile"
)

func codeImportCommand() *cli.Command {
	return &cli.Command{
		Name: "import", ArgsUsage: "NAME FILE", Action: codeImport,
		Usage: "claim the codes of an old system: one a line, or a column of CSV or TSV; - reads standard input",
		Flags: remoteFlags(
			&cli.StringFlag{Name: "column", Usage: "the `COLUMN` with the codes: a header's name, or a number from 1"},
			separatorFlag(), quotesFlag("a code"),
			&cli.BoolFlag{Name: "from-urls", Usage: "take each code from the last segment of a URL or path"},
			&cli.BoolFlag{Name: "skip-invalid", Usage: "pass over bad rows, where one would refuse the whole file"},
			&cli.BoolFlag{Name: "literal", Usage: "no spreadsheet has changed the codes: add no zeros; take dates, dots and any script"},
			dryRunFlag(),
		),
	}
}

func dryRunFlag() cli.Flag {
	return &cli.BoolFlag{Name: "dry-run", Usage: "check the whole file, show how its first rows were read, and change nothing"}
}

func separatorFlag() cli.Flag {
	return &cli.StringFlag{Name: "separator", Usage: "the `SEPARATOR` of the cells, if the file can be read in two ways: ',', ';', '|' or tab"}
}

func quotesFlag(hidden string) cli.Flag {
	return &cli.BoolFlag{Name: "quotes", Usage: `" quotes a cell; with --quotes=false it is ordinary text`, DefaultText: "true, unless that may hide " + hidden}
}

func codeImport(c *cli.Context) error {
	file, err := openImport(c.Args().Get(1), c.App.Reader)
	if err != nil {
		return err
	}
	defer file.Close()
	api, err := connect(c)
	if err != nil {
		return err
	}
	defer api.Close()

	progress := &importProgress{api: api.Client, name: c.Args().First(), file: file.Reader().(io.ReaderAt), size: file.Size()}
	stop := func() {}
	if screen, ok := c.App.ErrWriter.(*os.File); ok && term.IsTerminal(int(screen.Fd())) {
		stop = progress.show(c.Context, screen)
	}
	result, err := api.ImportCodes(api.ctx, progress.name, progress, client.ImportOptions{
		Column: c.String("column"), Separator: c.String("separator"), Quotes: optional(c, "quotes", c.Bool),
		FromURLs: c.Bool("from-urls"), SkipInvalid: c.Bool("skip-invalid"), Literal: c.Bool("literal"), DryRun: c.Bool("dry-run"),
	})
	stop()
	if errors.Is(err, client.ErrOutcomeUnknown) && !c.Bool("dry-run") {
		return advise(err, "A part may have been claimed. Run it again to finish it.")
	}
	return api.print(err, func() { printImport(c, result) })
}

func printImport(c *cli.Context, result client.ImportResult) {
	verb := "Claimed"
	if c.Bool("dry-run") {
		verb = "Would claim"
		read := [][]string{{"LINE", "CODE"}}
		for _, row := range result.FirstRows {
			read = append(read, []string{fmt.Sprint(row.Line), row.Code})
		}
		say(c, "This is a dry run, and changes nothing. The first rows read as:")
		printTable(c, read)
	}
	say(c, "%s %d, already used %d, skipped %d.", verb, result.Claimed, result.AlreadyUsed, result.Skipped)
	if result.Padded > 0 {
		say(c, "%s %d more, by putting zeros before short numbers.", verb, result.Padded)
	}
	for _, warning := range result.Warnings {
		remark(c, "Warning: %s.", warning)
	}
	if len(result.Rows) == 0 {
		return
	}
	rows := [][]string{{"LINE", "CODE", "RESULT"}}
	for _, row := range result.Rows {
		outcome := strings.ReplaceAll(row.Result, "_", " ")
		if row.Detail != "" {
			outcome += ": " + row.Detail
		}
		rows = append(rows, []string{fmt.Sprint(row.Line), row.Code, outcome})
	}
	printTable(c, rows)
	if more := result.AlreadyUsed + result.Skipped + result.PassedOver - int64(len(result.Rows)); more > 0 {
		say(c, "... and %d more.", more)
	}
}

// openImport returns a file that can be read again for each attempt.
func openImport(path string, stdin io.Reader) (*codefile.Stored, error) {
	if path == "-" {
		return codefile.Store(stdin, "")
	}
	return codefile.Open(path)
}

// importProgress follows an import: first the upload, then the space's count of
// aliases as it rises towards the number of lines sent.
type importProgress struct {
	api  *client.Client
	name string
	file io.ReaderAt
	size int64

	bytes, lines atomic.Int64 // sent in this attempt
}

// ReadAt reads the file for the upload, and counts what it has read.
func (p *importProgress) ReadAt(buf []byte, offset int64) (int, error) {
	n, err := p.file.ReadAt(buf, offset)
	if offset == 0 { // each attempt starts over
		p.lines.Store(0)
	}
	p.lines.Add(int64(max(bytes.Count(buf[:n], []byte("\n")), bytes.Count(buf[:n], []byte("\r")))))
	p.bytes.Store(offset + int64(n))
	return n, err
}

// show draws a bar until stop is called, which wipes it.
func (p *importProgress) show(ctx context.Context, screen io.Writer) (stop func()) {
	before, _ := p.api.CodeSpace(ctx, p.name) // if this fails, the import will say why
	halt := every(ctx, 200*time.Millisecond, func(ctx context.Context) { fmt.Fprint(screen, p.frame(ctx, before.Aliases)) })
	return func() {
		halt()
		fmt.Fprint(screen, "\r\x1b[K")
	}
}

// frame returns the bar as it stands, or nothing if that is not known.
func (p *importProgress) frame(ctx context.Context, before int64) string {
	sent := p.bytes.Load()
	if sent == 0 {
		return ""
	}
	if sent < p.size {
		return progressBar("Sending", sent, p.size, "bytes")
	}
	now, err := p.api.CodeSpace(ctx, p.name)
	if err != nil {
		return ""
	}
	return progressBar("Claiming", now.Aliases-before, p.lines.Load(), "rows")
}

func progressBar(label string, done, total int64, unit string) string {
	const width = 30
	done = min(max(done, 0), total)
	filled := int(width * done / max(total, 1))
	return fmt.Sprintf("\r%-8s [%-*s] %d of %d %s\x1b[K", label, width, strings.Repeat("=", filled), done, total, unit)
}
