package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

const (
	codesPerRequest = 10_000 // the API's limit
	// Progress is shown this often: as a bar on a terminal, and otherwise in lines, as for a log.
	barInterval  = 100 * time.Millisecond
	lineInterval = 5 * time.Second
)

func codeSpaceNext(c *cli.Context, api *session) error {
	name, count := c.Args().First(), c.Int("count")
	if count < 1 { // the API's refusal would name its own upper limit, which this command does not have
		return invalidf("count must be 1 or more, not %d", count)
	}
	if count <= codesPerRequest {
		codes, err := api.Codes(api.ctx, name, count)
		return api.print(err, func() { sayEach(c, codes) })
	}
	// Like a single request, one for more codes than are left takes none. A cluster that cannot
	// say may still have codes in memory, and any other trouble shows in the first draw.
	if space, err := api.CodeSpace(c.Context, name); err == nil && !space.Retired && space.Remaining < uint64(count) {
		return advise(fmt.Errorf("the code space %q has %d codes left, too few for %d", name, space.Remaining, count),
			"Nothing was drawn. Ask for fewer, or give the space a greater --max-length.")
	}

	out := &codeWriter{out: bufio.NewWriter(c.App.Writer), json: c.Bool("json")}
	progress := newDrawProgress(c, count)
	var drawErr, writeErr error
	for out.written < count && drawErr == nil && writeErr == nil {
		var codes []string
		codes, drawErr = api.Codes(c.Context, name, min(count-out.written, codesPerRequest))
		if drawErr == nil {
			writeErr = out.write(codes)
			progress.show(out.written)
		}
	}
	progress.end()
	writeErr = out.close()
	switch {
	case writeErr != nil:
		return advise(fmt.Errorf("write the codes: %w", writeErr), "The last line may be cut short. Codes that were drawn and not written are never issued.")
	case drawErr != nil && out.written > 0:
		remark(c, "Stopped after %d of %d codes. Those are good; draw the other %d later.", out.written, count, count-out.written)
	}
	if drawErr != nil {
		return explain(c, drawErr)
	}
	return nil
}

// A codeWriter prints batches of codes one a line, or as the one JSON reply of a single request.
type codeWriter struct {
	out     *bufio.Writer // it keeps its first error
	json    bool
	written int
}

func (w *codeWriter) write(codes []string) error {
	for _, code := range codes {
		switch {
		case !w.json:
			fmt.Fprintln(w.out, safe(code))
		case w.written == 0:
			fmt.Fprintf(w.out, `{"codes":[%+q`, code)
		default:
			fmt.Fprintf(w.out, `,%+q`, code)
		}
		w.written++
	}
	return w.out.Flush()
}

func (w *codeWriter) close() error {
	if w.json && w.written > 0 {
		fmt.Fprintln(w.out, "]}")
	}
	return w.out.Flush()
}

// drawProgress tells on standard error how many codes have been written.
type drawProgress struct {
	c       *cli.Context
	total   int
	bar     bool
	shownAt time.Time
}

func newDrawProgress(c *cli.Context, total int) *drawProgress {
	onTerminal := func(w io.Writer) bool {
		file, ok := w.(*os.File)
		return ok && term.IsTerminal(int(file.Fd()))
	}
	// A bar among the codes would garble them.
	return &drawProgress{c: c, total: total, bar: onTerminal(c.App.ErrWriter) && !onTerminal(c.App.Writer), shownAt: time.Now()}
}

func (p *drawProgress) show(written int) {
	switch since := time.Since(p.shownAt); {
	case p.bar && since >= barInterval:
		fmt.Fprint(p.c.App.ErrWriter, progressBar("Drawing", int64(written), int64(p.total), "codes"))
	case since >= lineInterval:
		remark(p.c, "Drew %d of %d codes.", written, p.total)
	default:
		return
	}
	p.shownAt = time.Now()
}

func (p *drawProgress) end() {
	if p.bar {
		fmt.Fprint(p.c.App.ErrWriter, "\r\x1b[K")
	}
}
