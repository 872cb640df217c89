// Package partitionfile reads a file whose rows are a partition and its last ID.
//
// An advance cannot be undone, and a partition that is missed issues its IDs again.
// So the whole file is read first, and one doubtful row refuses it.
package partitionfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/ticketd/ticketd/internal/tablefile"
)

const (
	maxPartitions = 20_000_000 // what a cluster holds by default
	maxNameBytes  = 256
	maxNotes      = 100
)

// Options say how to read a file.
type Options struct {
	// Each column is a header's name or a number from 1. A file of two may do without.
	PartitionColumn, IDColumn string

	Separator string // as in [tablefile.Options]
	Quotes    *bool
	MaxID     int64 // the sequence's
}

// A File is what was read.
type File struct {
	LastIDs map[string]int64 // of a repeated partition, the highest
	Rows    int              // that had a partition and an ID

	Notes     []Note // the first maxNotes
	MoreNotes int
}

// A Note tells of a row that was not imported, or whose partition may not be the one meant.
type Note struct {
	Line   int    `json:"line"`
	Detail string `json:"detail"`
}

// Read returns a [*tablefile.Error] for a fault in the file.
func Read(source io.Reader, options Options) (*File, error) {
	f := &File{LastIDs: map[string]int64{}, Notes: []Note{}}
	table := tablefile.Options{Column: options.IDColumn, Separator: options.Separator, Quotes: options.Quotes, IsValue: numberLike.MatchString}
	err := tablefile.ReadPairs(source, options.PartitionColumn, table, func(row tablefile.Pair) error {
		if err := f.add(row, options); err != nil {
			return &tablefile.Error{Line: row.Line, Problem: err.Error()}
		}
		return nil
	})
	if err == nil && f.Rows == 0 {
		err = &tablefile.Error{Problem: "the file has no row with a partition and an ID"}
	}
	return f, err
}

func (f *File) add(row tablefile.Pair, options Options) error {
	switch row.Kind {
	case tablefile.Value:
		return f.addValue(row, options)
	case tablefile.PassedOver:
		f.note(row.Line, "passed over %.60q: %s", row.Value, row.Detail)
	case tablefile.Header:
		f.note(row.Line, "the header: partitions are under %.60q, and last IDs under %.60q", row.Key, row.Value)
		if !strings.EqualFold(options.IDColumn, row.Value) {
			return checkHeader(row, options.IDColumn != "")
		}
	default:
		return errors.New(row.Detail)
	}
	return nil
}

// checkHeader refuses a header that the user has not named, if there is reason to doubt it.
func checkHeader(row tablefile.Pair, columnGiven bool) error {
	switch {
	case missing.MatchString(row.Value):
		return fmt.Errorf("the partition %.60q has %.60q for its ID: give it a number or remove the row, or if this is the header, give that name as --id-column", row.Key, row.Value)
	case columnGiven:
	case namesNextIDs.MatchString(row.Value), namesLastIDs.MatchString(row.Key) && !namesLastIDs.MatchString(row.Value):
		return fmt.Errorf("by its header, the column %.60q may not hold the last IDs that were used: give the one that does as --id-column", row.Value)
	}
	return nil
}

func (f *File) addValue(row tablefile.Pair, options Options) error {
	id, err := parseID(row.Value)
	if err != nil {
		return err
	}
	if id > options.MaxID {
		return fmt.Errorf("%d is above the sequence's max, which is %d", id, options.MaxID)
	}
	if err := checkName(row.Key, options.Quotes != nil); err != nil {
		return err
	}
	switch {
	case strings.TrimSpace(row.Key) != row.Key, strings.ContainsFunc(row.Key, unicode.IsControl):
		f.note(row.Line, "the partition %.60q keeps its spaces and control characters", row.Key)
	case !norm.NFC.IsNormalString(row.Key):
		f.note(row.Line, "the partition %+.60q keeps its accents apart from their letters, and differs from one that joins them", row.Key)
	case total.MatchString(row.Key):
		f.note(row.Line, "%q is taken for a partition, though it may be a row of totals", row.Key)
	}
	f.Rows++
	if f.LastIDs[strings.Clone(row.Key)] = max(f.LastIDs[row.Key], id); len(f.LastIDs) > maxPartitions {
		return fmt.Errorf("the file has more than %d partitions: split it", maxPartitions)
	}
	return nil
}

func (f *File) note(line int, format string, args ...any) {
	if len(f.Notes) == maxNotes {
		f.MoreNotes++
	} else {
		f.Notes = append(f.Notes, Note{line, fmt.Sprintf(format, args...)})
	}
}

var (
	// numberLike takes in what parseID refuses, so that such a row does not pass for a title.
	numberLike = regexp.MustCompile(`^[-+'(]?\d[\d.,'’_\pZ]*([eE][-+]?\d+)?\)?$`)
	scientific = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)
	grouped    = regexp.MustCompile(`^\d+([.,'’_\pZ]\d+)+$`)
	// wholeFloat has too few zeros to be a group of thousands, and too few digits to have been rounded.
	wholeFloat = regexp.MustCompile(`^(\d{1,15})[.,]00?$`)

	namesLastIDs = regexp.MustCompile(`(?i)^(last|max|highest)`)
	namesNextIDs = regexp.MustCompile(`(?i)^next`)
	missing      = regexp.MustCompile(`(?i)^(null|nil|none|nan|<?n/?a>?|[-+]?inf(inity)?|\\N|#.+[!?]|#N/A|[-–?]+)$`)
	total        = regexp.MustCompile(`(?i)^(grand )?(total|sum):?$`)
	escape       = regexp.MustCompile(`\\[\\tnrN]`)
)

func parseID(cell string) (int64, error) {
	id, err := strconv.ParseUint(wholeFloat.ReplaceAllString(cell, "$1"), 10, 63)
	switch {
	case err == nil:
		return int64(id), nil
	case scientific.MatchString(cell):
		return 0, fmt.Errorf("the ID %.60q is in scientific notation, and may have lost digits: export the column as text or in plain digits", cell)
	case grouped.MatchString(cell):
		return 0, fmt.Errorf("the ID %.60q may be a fraction, or have its thousands set apart: write it in plain digits", cell)
	}
	return 0, fmt.Errorf("the ID %.60q is not a whole number from 0 to 2^63 - 1, in plain digits", cell)
}

// checkName refuses a name that may differ from the one that programs send.
func checkName(name string, quotesGiven bool) error {
	switch {
	case !utf8.ValidString(name) || strings.ContainsRune(name, unicode.ReplacementChar):
		return fmt.Errorf("the partition %.60q is not UTF-8, or has lost a character: save the file as CSV in UTF-8", name)
	case len(name) > maxNameBytes:
		return fmt.Errorf("a partition has 1 to %d bytes, and %.60q has %d", maxNameBytes, name, len(name))
	case scientific.MatchString(name):
		return fmt.Errorf("the partition %.60q is a number in scientific notation, and may have lost digits: export the column as text", name)
	case !quotesGiven && escape.MatchString(name):
		return fmt.Errorf("the backslash in the partition %.60q may be an escape, as COPY and mysql write them: export as CSV, and give --quotes to take backslashes as they are", name)
	}
	return nil
}
