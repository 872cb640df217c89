// Package codeimport claims the codes in a file: it checks the whole file, and
// then commits it in small batches, between which other requests get their turn.
//
// A code that is dropped here may be issued a second time, whereas a word too
// many is harmless. So a file that is in doubt is refused.
package codeimport

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/tablefile"
)

const (
	maxListedRows  = 100
	maxListedBytes = 80 // of a listed row's text
)

// Options say how to read the file.
type Options struct {
	Column      string // as in [tablefile.Options], like the next two
	Separator   string
	Quotes      *bool
	FromURLs    bool // a code is the last segment of its cell
	SkipInvalid bool
}

// Report counts the rows of an import.
type Report struct {
	Claimed     int64 `json:"claimed"`
	AlreadyUsed int64 `json:"already_used"`
	Skipped     int64 `json:"skipped"`
	Rows        []Row `json:"rows"` // the first that were not claimed

	HeaderLine int      `json:"header_line"` // 0 if there is no header
	PassedOver int64    `json:"passed_over"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Row is a row that was not claimed.
type Row struct {
	Line   int    `json:"line"`
	Code   string `json:"code"`
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

// An Import is one file on its way into one code space.
type Import struct {
	do      func(context.Context, fsm.Command) error
	space   string
	codec   *codetext.Codec
	length  int // of the space's first codes, without fixed characters
	options Options

	codes  []string // the batch being gathered
	lines  []int
	report Report
}

// Begin finds the code space, so that a wrong name is refused before the upload.
// do runs a command at the leader.
func Begin(ctx context.Context, do func(context.Context, fsm.Command) error, space string, options Options) (*Import, error) {
	get := &fsm.GetCodeSpace{Name: space}
	if err := do(ctx, get); err != nil {
		return nil, err
	}
	codec, err := get.Info.Format.Codec()
	if err != nil {
		return nil, err
	}
	return &Import{do: do, space: space, codec: codec, length: strings.Count(codec.Pattern(), "#"), options: options, report: Report{Rows: []Row{}}}, nil
}

// Run imports the file. It may be called once.
func (im *Import) Run(ctx context.Context, file *codefile.Stored) (Report, error) {
	if err := im.check(ctx, file); err != nil {
		return Report{}, err
	}
	err := im.read(file, func(r row) error {
		if r.code == "" {
			return nil
		}
		im.codes, im.lines = append(im.codes, strings.Clone(r.code)), append(im.lines, r.Line)
		if len(im.codes) < fsm.MaxImportBatch {
			return nil
		}
		return im.commit(ctx)
	})
	if err == nil {
		err = im.commit(ctx)
	}
	if err != nil {
		return Report{}, im.cutOff(err)
	}
	slices.SortFunc(im.report.Rows, func(a, b Row) int { return cmp.Compare(a.Line, b.Line) })
	im.report.Rows = im.report.Rows[:min(len(im.report.Rows), maxListedRows)]
	return im.report, nil
}

// check reads the whole file before anything is claimed. A user who is told
// that an import succeeded goes on to issue codes, so one that looks like a
// failed export is refused.
func (im *Import) check(ctx context.Context, file *codefile.Stored) error {
	var codes, links int
	var firstLink, firstSkipped row
	err := im.read(file, func(r row) error {
		switch {
		case r.code != "":
			codes++
			im.warnOfLostZeros(r)
		case r.Kind == tablefile.Header:
			im.report.HeaderLine = r.Line
		case r.Kind == tablefile.PassedOver:
			im.list(r, "passed_over", &im.report.PassedOver)
		case r.Kind == tablefile.Empty || im.options.SkipInvalid:
			im.list(r, "skipped", &im.report.Skipped)
			if r.Kind != tablefile.Empty {
				firstSkipped = cmp.Or(firstSkipped, r)
			}
			if r.Kind == tablefile.Value && im.isLink(r.Value) {
				links, firstLink = links+1, cmp.Or(firstLink, r)
			}
		case r.Kind == tablefile.Value && im.isLink(r.Value):
			return problem.New(problem.Invalid, "line %d: %s. Nothing was claimed", r.Line, r.Detail)
		default:
			return problem.New(problem.Invalid,
				"line %d: %s. Nothing was claimed: mend the row, give column the header's name if the row lies above it, or set skip_invalid if it holds no code", r.Line, r.Detail)
		}
		return ctx.Err()
	})
	switch {
	case err != nil:
		return err
	case links > 0 && links >= codes:
		// The codes are in the links. What passed for one is likely the header of a column that was given by number.
		return problem.New(problem.Invalid, "line %d: %s. Nothing was claimed", firstLink.Line, firstLink.Detail)
	case codes > 0:
		return nil
	case firstSkipped.Line > 0:
		return problem.New(problem.Invalid, "every row would be skipped, so check column and separator; line %d: %s", firstSkipped.Line, firstSkipped.Detail)
	case im.report.Skipped > 0:
		return problem.New(problem.Invalid, "the column %.80q is empty in every row; name the one that holds the codes", im.options.Column)
	}
	return problem.New(problem.Invalid, "the file has no rows of codes, only a header, titles or rule lines: export it again")
}

// list counts a row that is not claimed, and lists it if it is among the first.
func (im *Import) list(r row, result string, count *int64) {
	if *count++; *count <= maxListedRows {
		text := strings.ToValidUTF8(r.Value[:min(len(r.Value), maxListedBytes)], "\uFFFD")
		im.report.Rows = append(im.report.Rows, Row{r.Line, strings.Clone(text), result, r.Detail})
	}
}

// warnOfLostZeros warns of the first number that, with zeros before it, is a code that the space can issue.
func (im *Import) warnOfLostZeros(r row) {
	if len(im.report.Warnings) > 0 || len(r.code) >= im.length || strings.Trim(r.Value, "0123456789") != "" || r.code != "0" && r.code[0] == '0' {
		return
	}
	padded := strings.Repeat("0", im.length-len(r.code)) + r.code
	if _, ok := im.codec.Index(padded); ok { // it reads a code without its fixed characters too
		im.report.Warnings = append(im.report.Warnings, fmt.Sprintf(
			"line %d: %s is shorter than this space's codes, and a spreadsheet may have dropped leading zeros. If it was %s, that code can still be issued: export the column as text and import it again",
			r.Line, r.code, padded))
	}
}

func (im *Import) commit(ctx context.Context) error {
	batch := &fsm.ImportCodes{Name: im.space, Batch: rand.Text(), Codes: im.codes}
	if err := im.do(ctx, batch); err != nil {
		return err
	}
	im.report.Claimed += int64(len(im.codes) - len(batch.AlreadyUsed))
	for _, i := range batch.AlreadyUsed {
		if im.report.AlreadyUsed++; im.report.AlreadyUsed <= maxListedRows {
			im.report.Rows = append(im.report.Rows, Row{Line: im.lines[i], Code: im.codes[i], Result: "already_used"})
		}
	}
	im.codes, im.lines = im.codes[:0], im.lines[:0]
	return nil
}

// cutOff keeps an error from saying that nothing changed, once something has.
func (im *Import) cutOff(err error) error {
	if im.report.Claimed == 0 {
		return err
	}
	refusal := *problem.From(err)
	if refusal.Code.Status() >= 500 {
		refusal.Code = problem.OutcomeUnknown
	}
	refusal.Detail = fmt.Sprintf("the import stopped after claiming %d codes, and running it again finishes it; the cause: %s", im.report.Claimed, refusal.Detail)
	return &refusal
}
