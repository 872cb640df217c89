package codeimport

import (
	"regexp"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codefile"
)

// spreadsheetDate is what Excel makes of codes such as 1MAR and MAR45.
var spreadsheetDate = regexp.MustCompile(`^(\d\d?-` + month + `(-\d\d)?|` + month + `-\d\d)$`)

const month = `(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`

// A claim is a code that a row of the file stands for.
type claim struct {
	line   int
	code   string
	padded bool // it is the row's number with zeros before it
}

// appendClaims appends the row's code. A spreadsheet turns 0042 into 42, so for a number
// it also appends each spelling with leading zeros that the space can issue, now or once it has grown.
func (im *Import) appendClaims(claims []claim, r row) []claim {
	claims = append(claims, claim{line: r.Line, code: strings.Clone(r.code)})
	isNumber := strings.Trim(r.Value, "0123456789") == ""
	keptItsZeros := r.code != "0" && r.code[0] == '0'
	if im.options.Literal || !isNumber || keptItsZeros {
		return claims
	}
	for code := r.code; len(code) < im.codec.Width(); {
		code = "0" + code
		if im.codec.Valid(code) { // it reads a code without its fixed characters too
			claims = append(claims, claim{line: r.Line, code: code, padded: true})
		}
	}
	return claims
}

// eachBatch passes the file's claims to visit, as many at a time as fit a log entry.
func (im *Import) eachBatch(file *codefile.Stored, visit func([]claim) error) error {
	var pending []claim
	err := im.read(file, func(r row) error {
		if r.code != "" {
			pending = im.appendClaims(pending, r)
		}
		if len(pending) < fsm.MaxImportBatch {
			return nil
		}
		err := visit(pending[:fsm.MaxImportBatch])
		pending = append(pending[:0], pending[fsm.MaxImportBatch:]...)
		return err
	})
	if err != nil || len(pending) == 0 {
		return err
	}
	return visit(pending)
}

func codesOf(batch []claim) []string {
	codes := make([]string, len(batch))
	for i, c := range batch {
		codes[i] = c.code
	}
	return codes
}
