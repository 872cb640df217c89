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
	maxFirstRows   = 10
	maxListedRows  = 100
	maxListedBytes = 80 // of a listed row's text
)

// Options say how to read the file.
type Options struct {
	Column      string `json:"column"`       // A header's name, or a number from 1. Needed only if there are several.
	Separator   string `json:"separator"`    // `,`, `;`, `|` or `tab`. Needed only if the file can be read in two ways.
	Quotes      *bool  `json:"quotes"`       // Whether a double quote quotes a cell. Needed only if that is in doubt.
	FromURLs    bool   `json:"from_urls"`    // Take each code from the last segment of a URL or path.
	SkipInvalid bool   `json:"skip_invalid"` // Skip bad rows instead of refusing the file.
	Literal     bool   `json:"literal"`      // No spreadsheet has changed the codes: add no leading zeros; take dates, dots and any script.
	DryRun      bool   `json:"dry_run"`      // Claim nothing, and say what would happen.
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

	Padded    int64     `json:"padded,omitempty"`     // codes that were claimed besides, as numbers with zeros before them
	FirstRows []ReadRow `json:"first_rows,omitempty"` // of a dry run
}

// ReadRow shows how a row was read.
type ReadRow struct {
	Line int    `json:"line"`
	Code string `json:"code"`
}

// Row is a row that was not claimed.
type Row struct {
	Line   int    `json:"line"`
	Code   string `json:"code"`
	Result string `json:"result" enum:"already_used,skipped,passed_over"`
	Detail string `json:"detail,omitempty"`
}

// Cluster is what an import needs of the cluster.
type Cluster interface {
	// Do runs a command at the leader.
	Do(context.Context, fsm.Command) error
	// Preview looks up a batch of codes, and claims none.
	Preview(space string, codes []string) (fsm.CodesPreview, error)
	// CheckDisk refuses so many codes, of so many bytes in all, if they would fill a disk.
	CheckDisk(codes, bytes int64) error
}

// An Import is one file on its way into one code space.
type Import struct {
	cluster Cluster
	space   string
	codec   *codetext.Codec
	options Options

	codes, codeBytes int64 // in the file, with repeats and padded numbers
	takesWide        bool  // the cluster has been seen to take wide aliases
	report           Report
}

// Begin finds the code space, so that a wrong name is refused before the upload.
func Begin(ctx context.Context, cluster Cluster, space string, options Options) (*Import, error) {
	get := &fsm.GetCodeSpace{Name: space}
	if err := cluster.Do(ctx, get); err != nil {
		return nil, err
	}
	codec, err := get.Info.LongestCodec()
	if err != nil {
		return nil, err
	}
	return &Import{cluster: cluster, space: space, codec: codec, options: options, report: Report{Rows: []Row{}}}, nil
}

// Run imports the file. It may be called once.
func (im *Import) Run(ctx context.Context, file *codefile.Stored) (Report, error) {
	if err := im.check(ctx, file); err != nil {
		return Report{}, err
	}
	if err := im.checkFit(ctx, file); err != nil {
		return Report{}, err
	}
	if !im.options.DryRun {
		err := im.eachBatch(file, func(batch []claim) error { return im.commit(ctx, batch) })
		if err != nil {
			return Report{}, im.cutOff(err)
		}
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
			if err := im.checkCode(r); err != nil {
				return err
			}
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
	*count++
	if *count <= maxListedRows {
		text := strings.ToValidUTF8(r.Value[:min(len(r.Value), maxListedBytes)], "\uFFFD")
		im.report.Rows = append(im.report.Rows, Row{r.Line, strings.Clone(text), result, r.Detail})
	}
}

// checkCode takes note of a row that has a code, unless a spreadsheet may have changed it beyond repair.
func (im *Import) checkCode(r row) error {
	if !im.options.Literal && spreadsheetDate.MatchString(r.Value) {
		return problem.New(problem.Invalid, "line %d: %q may be a date that a spreadsheet made of another code. "+
			"Nothing was claimed: export the column as text, or set literal if the codes are as they should be", r.Line, r.Value)
	}
	if im.options.Literal && !im.takesWide && im.isWide(r.code) {
		// A cluster that has not finished its upgrade must refuse it now, and not after the batches before it.
		if _, err := im.cluster.Preview(im.space, []string{r.code}); err != nil {
			return err
		}
		im.takesWide = true
	}
	claims := im.appendClaims(nil, r)
	for _, c := range claims {
		im.codes++
		im.codeBytes += int64(len(c.code))
	}
	if len(claims) > 1 && len(im.report.Warnings) == 0 {
		im.report.Warnings = append(im.report.Warnings, fmt.Sprintf(
			"line %d: %s is shorter than this space's codes, and a spreadsheet may have dropped leading zeros. "+
				"So %s counts as used too, and likewise for other short numbers", r.Line, r.code, claims[1].code))
	}
	if im.options.DryRun && len(im.report.FirstRows) < maxFirstRows {
		im.report.FirstRows = append(im.report.FirstRows, ReadRow{r.Line, claims[0].code})
	}
	return nil
}

func (im *Import) commit(ctx context.Context, batch []claim) error {
	command := &fsm.ImportCodes{Name: im.space, Batch: rand.Text(), Codes: codesOf(batch)}
	if err := im.cluster.Do(ctx, command); err != nil {
		return err
	}
	for i, c := range batch {
		_, used := slices.BinarySearch(command.AlreadyUsed, uint32(i))
		im.count(c, used)
	}
	return nil
}

// count adds the outcome of a claim to the report.
func (im *Import) count(c claim, alreadyUsed bool) {
	switch {
	case c.padded && alreadyUsed: // it is no row of the file, so there is nothing to tell
	case c.padded:
		im.report.Padded++
	case !alreadyUsed:
		im.report.Claimed++
	default:
		im.report.AlreadyUsed++
		if im.report.AlreadyUsed <= maxListedRows {
			im.report.Rows = append(im.report.Rows, Row{Line: c.line, Code: c.code, Result: "already_used"})
		}
	}
}

// cutOff keeps an error from saying that nothing changed, once something has.
func (im *Import) cutOff(err error) error {
	if im.report.Claimed+im.report.Padded == 0 {
		return err
	}
	refusal := *problem.From(err)
	if refusal.Code.Status() >= 500 {
		refusal.Code = problem.OutcomeUnknown
	}
	refusal.Detail = fmt.Sprintf("the import stopped after claiming %d codes, and running it again finishes it; the cause: %s", im.report.Claimed, refusal.Detail)
	return &refusal
}
