// Package codeimport claims the codes in a file: it checks the whole file, and
// then commits it in small batches, between which other requests get their turn.
package codeimport

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	maxListedRows  = 100
	maxListedBytes = 80 // of a skipped row's text
)

// Options say how to read the file.
type Options struct {
	Column      string
	SkipInvalid bool
}

// Report counts the rows of an import.
type Report struct {
	Claimed     int64 `json:"claimed"`
	AlreadyUsed int64 `json:"already_used"`
	Skipped     int64 `json:"skipped"`
	Rows        []Row `json:"rows"` // the first that were not claimed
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
	return &Import{do: do, space: space, codec: codec, options: options, report: Report{Rows: []Row{}}}, err
}

// Run imports the file. It may be called once.
func (im *Import) Run(ctx context.Context, file *codefile.Stored) (Report, error) {
	if err := im.check(ctx, file); err != nil {
		return Report{}, err
	}
	claim := func(row codefile.Row) error {
		im.codes, im.lines = append(im.codes, row.Code), append(im.lines, row.Line)
		if len(im.codes) < fsm.MaxImportBatch {
			return nil
		}
		return im.commit(ctx)
	}
	err := im.read(file, claim, func(codefile.Row) error { return nil })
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
	codes := 0
	err := im.read(file, func(codefile.Row) error { codes++; return ctx.Err() }, im.skip)
	switch {
	case err != nil:
		return err
	case codes == 0 && im.report.Skipped > 0 && !im.options.SkipInvalid:
		return problem.New(problem.Invalid, "the column %.80q is empty in every row; name the one that holds the codes", im.options.Column)
	}
	return nil
}

// read passes each row of the file to good or to bad.
func (im *Import) read(file *codefile.Stored, good, bad func(codefile.Row) error) error {
	err := codefile.Read(file.Reader(), im.options.Column, func(row codefile.Row) error {
		if row.Problem == "" {
			_, err := im.codec.Canonical(row.Code)
			if err == nil {
				return good(row)
			}
			row.Problem = err.Error()
		}
		return bad(row)
	})
	if fault, ok := errors.AsType[*codefile.Error](err); ok {
		return problem.New(problem.Invalid, "%v", fault)
	}
	return err
}

func (im *Import) skip(row codefile.Row) error {
	if !row.Harmless && !im.options.SkipInvalid {
		return problem.New(problem.Invalid,
			"line %d: %s. Nothing was claimed: mend the row, give column the header's name if the row lies above it, or set skip_invalid", row.Line, row.Problem)
	}
	if im.report.Skipped++; im.report.Skipped <= maxListedRows {
		code := strings.ToValidUTF8(row.Code[:min(len(row.Code), maxListedBytes)], "\uFFFD")
		im.report.Rows = append(im.report.Rows, Row{row.Line, strings.Clone(code), "skipped", row.Problem})
	}
	return nil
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
