package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/httpclient"
)

func codeImportCommand() *cli.Command {
	return &cli.Command{
		Name: "import", ArgsUsage: "NAME FILE", Action: codeImport,
		Usage: "claim the codes of an old system: one a line, or a column of CSV or TSV; - reads standard input",
		Flags: remoteFlags(
			&cli.StringFlag{Name: "column", Usage: "the `COLUMN` with the codes: a header's name, or a number from 1"},
			&cli.StringFlag{Name: "separator", Usage: "the `SEPARATOR` of the cells, if the file can be read in two ways: ',', ';', '|' or tab"},
			&cli.BoolFlag{Name: "quotes", Usage: `" quotes a cell; with --quotes=false it is ordinary text`, DefaultText: "true, unless that may hide a code"},
			&cli.BoolFlag{Name: "from-urls", Usage: "take each code from the last segment of a URL or path"},
			&cli.BoolFlag{Name: "skip-invalid", Usage: "pass over bad rows, where one would refuse the whole file"},
		),
	}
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

	progress := &importProgress{api: api, name: c.Args().First(), file: file}
	req := httpclient.ImportRequest(progress.name, query(c, "column", "separator", "quotes", "from-urls", "skip-invalid"), progress.newAttempt)
	stop := func() {}
	if screen, ok := c.App.ErrWriter.(*os.File); ok && term.IsTerminal(int(screen.Fd())) {
		stop = progress.show(c.Context, screen)
	}
	reply, err := api.Do(c.Context, req)
	stop()
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return advise(err, "A part may have been claimed. Run it again to finish it.")
	}
	if err != nil {
		return explain(err, req)
	}
	return printReply(c, reply, func(result client.ImportResult) { printImport(c, result) })
}

func printImport(c *cli.Context, result client.ImportResult) {
	say(c, "Claimed %d, already used %d, skipped %d.", result.Claimed, result.AlreadyUsed, result.Skipped)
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
	api  *httpclient.Caller
	name string
	file *codefile.Stored

	attempt atomic.Pointer[countingReader]
}

type countingReader struct {
	io.Reader
	bytes, lines atomic.Int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.bytes.Add(int64(n))
	r.lines.Add(int64(max(bytes.Count(p[:n], []byte("\n")), bytes.Count(p[:n], []byte("\r")))))
	return n, err
}

func (p *importProgress) newAttempt() io.Reader {
	r := &countingReader{Reader: p.file.Reader()}
	p.attempt.Store(r)
	return r
}

// show draws a bar until stop is called, which wipes it.
func (p *importProgress) show(ctx context.Context, screen io.Writer) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	before, _ := p.aliases(ctx)
	var drawing sync.WaitGroup
	drawing.Go(func() {
		tick := time.NewTicker(200 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				fmt.Fprint(screen, "\r\x1b[K")
				return
			case <-tick.C:
				fmt.Fprint(screen, p.frame(ctx, before))
			}
		}
	})
	return func() { cancel(); drawing.Wait() }
}

// frame returns the bar as it stands, or nothing if that is not known.
func (p *importProgress) frame(ctx context.Context, before int64) string {
	upload := p.attempt.Load()
	if upload == nil {
		return ""
	}
	if sent := upload.bytes.Load(); sent < p.file.Size() {
		return progressBar("Sending", sent, p.file.Size(), "bytes")
	}
	now, ok := p.aliases(ctx)
	if !ok {
		return ""
	}
	return progressBar("Claiming", now-before, upload.lines.Load(), "rows")
}

func (p *importProgress) aliases(ctx context.Context) (count int64, ok bool) {
	var space client.CodeSpace
	reply, err := p.api.Do(ctx, httpclient.Request{Method: http.MethodGet, Path: httpclient.Path("codespaces", p.name)})
	ok = err == nil && reply.Decode(&space) == nil
	return space.Aliases, ok
}

func progressBar(label string, done, total int64, unit string) string {
	const width = 30
	done = min(max(done, 0), total)
	filled := int(width * done / max(total, 1))
	return fmt.Sprintf("\r%-8s [%-*s] %d of %d %s\x1b[K", label, width, strings.Repeat("=", filled), done, total, unit)
}
