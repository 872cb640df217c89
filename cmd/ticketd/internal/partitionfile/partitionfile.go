// Package partitionfile reads a file whose rows are a partition and its last ID.
//
// An advance cannot be undone, and a partition that is missed issues its IDs again.
// So the whole file is read first, and one doubtful row refuses it.
package partitionfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/internal/tablefile"
)

const (
	maxNotes     = 100
	maxFirstRows = 10
)

// IDs says what the numbers in a file stand for.
type IDs string

// The values of [Options.IDs]. Without one the numbers are last IDs, unless the header casts doubt on that.
const (
	LastIDs IDs = "last" // the highest that each partition has used
	NextIDs IDs = "next" // the lowest that it has not
)

// Options say how to read a file.
type Options struct {
	// Each column is a header's name or a number from 1. A file of two may do without.
	PartitionColumn, IDColumn string

	Separator string // as in [tablefile.Options]
	Quotes    *bool
	IDs       IDs
	Literal   bool // take a doubtful name as it stands
	Force     bool // take an ID that looks like a column's limit

	// These come from the sequence's definition.
	MaxID               int64
	RedisPrefix, Format string
	HiddenParts         int64
}

// A Row is a partition, and the last ID that it has used.
type Row struct {
	Line      int    `json:"line"`
	Partition string `json:"partition"`
	LastID    int64  `json:"last_id,string"`
}

// A File is what was read.
type File struct {
	Rows       int // that had a partition and an ID
	Partitions int // how many different ones
	FirstRows  []Row

	Notes     []Note // the first maxNotes
	MoreNotes int

	rows rowSet
}

// A Note tells of a row that was not imported, or whose partition may not be the one meant.
type Note struct {
	Line   int    `json:"line"`
	Detail string `json:"detail"`
}

// All yields each partition once, with its highest ID. The order depends only on the file.
func (f *File) All(yield func(Row) bool) { f.rows.all(yield) }

// A reader fills a File.
type reader struct {
	*File
	options Options
	names   nameRules
}

// Read returns a [*tablefile.Error] for a fault in the file.
func Read(source io.Reader, options Options) (*File, error) {
	names, err := newNameRules(options.RedisPrefix, options.Format, options.HiddenParts)
	if err != nil {
		return nil, err
	}
	r := reader{File: &File{Notes: []Note{}}, options: options, names: names}
	table := tablefile.Options{Column: options.IDColumn, Separator: options.Separator, Quotes: options.Quotes, IsValue: numberLike.MatchString}
	err = tablefile.ReadPairs(source, options.PartitionColumn, table, func(row tablefile.Pair) error {
		if err := r.add(row); err != nil {
			return &tablefile.Error{Line: row.Line, Problem: err.Error()}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if r.Rows == 0 {
		return nil, &tablefile.Error{Problem: "the file has no row with a partition and an ID"}
	}
	if err := r.rows.finish(); err != nil {
		return nil, &tablefile.Error{Problem: err.Error()}
	}
	r.Partitions = r.rows.distinct
	return r.File, nil
}

func (r reader) add(row tablefile.Pair) error {
	switch row.Kind {
	case tablefile.Value:
		return r.addValue(row)
	case tablefile.PassedOver:
		r.note(row.Line, "passed over %.60q: %s", row.Value, row.Detail)
		return nil
	case tablefile.Header:
		ids := LastIDs
		if r.options.IDs == NextIDs {
			ids = NextIDs
		}
		r.note(row.Line, "the header: partitions are under %.60q, and %s IDs under %.60q", row.Key, ids, row.Value)
		return r.checkHeader(row)
	default:
		return errors.New(row.Detail)
	}
}

var (
	namesLastIDs  = regexp.MustCompile(`(?i)^(last|max|highest)`)
	namesFirstIDs = regexp.MustCompile(`(?i)^(first|min|lowest|start|initial|seed)`)
	// namesOtherCounts matches the headers of Hibernate's tables, MySQL's auto_increment, PostgreSQL's increment_by and their like.
	namesOtherCounts = regexp.MustCompile(
		`(?i:next|unused|incr|block|hilo|alloc|cache|(^|[^a-z])(hi|step)($|[^a-z]|val|size))|[a-z]Hi($|[A-Z])`)
)

// checkHeader refuses a header that gives reason to doubt what the numbers are.
func (r reader) checkHeader(header tablefile.Pair) error {
	if missing.MatchString(header.Value) && !strings.EqualFold(r.options.IDColumn, header.Value) {
		return fmt.Errorf("the partition %.60q has %.60q for its ID: give it a number or remove the row, "+
			"or if this is the header, give that name as --id-column", header.Key, header.Value)
	}
	if r.options.IDColumn == "" && namesLastIDs.MatchString(header.Key) && !namesLastIDs.MatchString(header.Value) {
		return fmt.Errorf("by its header, the column %.60q may not hold the last IDs that were used: "+
			"give the one that does as --id-column", header.Value)
	}
	for _, cell := range header.Cells {
		doubtful := namesOtherCounts.MatchString(cell) || cell == header.Value && namesFirstIDs.MatchString(cell)
		if doubtful && r.options.IDs == "" {
			return fmt.Errorf("the header has %.60q, so the numbers may not be the last IDs that were used: "+
				"give --ids last if they are, or --ids next if each is the first unused ID. If they count blocks, "+
				"or a program takes a block of IDs for each, neither is right: export the highest ID in each table instead", cell)
		}
	}
	return nil
}

func (r reader) addValue(pair tablefile.Pair) error {
	id, err := r.lastID(pair.Value)
	if err != nil {
		return err
	}
	if err := checkName(pair.Key); err != nil {
		return err
	}
	switch doubt := r.names.doubt(pair.Key); {
	case doubt != "" && !r.options.Literal:
		return fmt.Errorf("the partition %.60q %s. The one that your programs use would start again: "+
			"mend the file, or give --literal if they send exactly this name", pair.Key, doubt)
	case doubt != "":
		r.note(pair.Line, "the partition %.60q is taken as it stands, though it %s", pair.Key, doubt)
	case total.MatchString(pair.Key):
		r.note(pair.Line, "%q is taken for a partition, though it may be a row of totals", pair.Key)
	}
	r.Rows++
	if len(r.FirstRows) < maxFirstRows {
		r.FirstRows = append(r.FirstRows, Row{pair.Line, strings.Clone(pair.Key), id})
	}
	return r.rows.add(Row{pair.Line, pair.Key, id})
}

func (r reader) lastID(cell string) (int64, error) {
	id, err := parseID(cell)
	if err != nil {
		return 0, err
	}
	if (id == math.MaxInt32 || id == math.MaxUint32) && !r.options.Force {
		return 0, fmt.Errorf("%d is the most that a column of 32 bits holds, so it may be a limit and no ID that was used: "+
			"check --id-column, or give --force", id)
	}
	if r.options.IDs == NextIDs {
		id = max(id-1, 0) // at worst this burns the ID 0
	}
	if id > r.options.MaxID {
		return 0, fmt.Errorf("%d is above the sequence's max, which is %d", id, r.options.MaxID)
	}
	return id, nil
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

	missing = regexp.MustCompile(`(?i)^(null|nil|none|nan|<?n/?a>?|[-+]?inf(inity)?|\\N|#.+[!?]|#N/A|[-–?]+)$`)
	total   = regexp.MustCompile(`(?i)^(grand )?(total|sum):?$`)
)

func parseID(cell string) (int64, error) {
	id, err := strconv.ParseUint(cell, 10, 63)
	if err != nil {
		id, err = strconv.ParseUint(wholeFloat.ReplaceAllString(cell, "$1"), 10, 63)
	}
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
