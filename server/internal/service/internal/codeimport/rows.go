package codeimport

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/tablefile"
)

// A row is a row of the file, with its code if it has one.
type row struct {
	tablefile.Row
	code string
}

// read passes each row of the file to visit. A row without a code says why in its Detail.
func (im *Import) read(file *codefile.Stored, visit func(row) error) error {
	options := tablefile.Options{Column: im.options.Column, Separator: im.options.Separator, Quotes: im.options.Quotes, IsValue: im.mayHoldCode}
	err := tablefile.Read(file.Reader(), options, func(r tablefile.Row) error {
		if r.Kind != tablefile.Value {
			return visit(row{Row: r})
		}
		code, err := im.code(r.Value)
		if err != nil {
			r.Detail = err.Error()
		}
		return visit(row{r, code})
	})
	if fault, ok := errors.AsType[*tablefile.Error](err); ok {
		return problem.New(problem.Invalid, "%v", fault)
	}
	return err
}

// code returns the code in a cell.
func (im *Import) code(cell string) (string, error) {
	code := cell
	if im.options.FromURLs {
		code = lastSegment(cell)
		if code == "" {
			return "", fmt.Errorf("the URL %.80q has no path to take a code from", cell)
		}
	}
	_, err := im.codec.Canonical(code)
	switch {
	case err == nil:
		return code, nil
	case im.isWide(code) && im.options.Literal:
		return code, nil
	case im.isWide(code):
		// 1.2E5, example.com, abc... and MÃœLLER are aliases too, but more likely stand for a code that would then be lost.
		return "", fmt.Errorf("%.80q has a dot, a tilde or more than ASCII, as a changed code or a host may: set literal if it is an alias", code)
	case im.isLink(cell):
		return "", fmt.Errorf("%.80q is a URL or a path: set from_urls to take %q from it", cell, lastSegment(cell))
	}
	return "", err
}

// isWide reports whether a text is an alias only by the wider rule.
func (im *Import) isWide(text string) bool {
	if _, err := im.codec.Canonical(text); err == nil {
		return false
	}
	_, err := im.codec.WideCanonical(text)
	return err == nil && codetext.CheckLetters(text) == nil
}

// mayHoldCode reports whether a cell has a code, with from_urls or without. A link that kept its opening quote was misread.
func (im *Import) mayHoldCode(cell string) bool {
	_, err := im.code(cell)
	return (err == nil || im.isLink(cell)) && !strings.HasPrefix(cell, `"`)
}

// isLink reports whether a cell is a URL or a path that ends in a code. Words
// such as N/A are not: what stands before the first slash is a scheme, a host or nothing.
func (im *Import) isLink(cell string) bool {
	start, _, ok := strings.Cut(cell, "/")
	if !ok || start != "" && !strings.ContainsAny(start, ":.") {
		return false
	}
	_, err := im.codec.Canonical(lastSegment(cell))
	return err == nil || im.isWide(lastSegment(cell))
}

// lastSegment returns the end of a URL's path, or "" if it has none. It does not
// use url.Parse, which takes go.example:8080/abc for a scheme, and refuses a stray % anywhere.
func lastSegment(link string) string {
	if i := strings.IndexAny(link, "?#"); i >= 0 {
		link = link[:i]
	}
	if _, address, ok := strings.Cut(link, "://"); ok {
		_, link, _ = strings.Cut(address, "/")
	}
	link = strings.TrimRight(link, "/")
	segment := link[strings.LastIndex(link, "/")+1:]
	if unescaped, err := url.PathUnescape(segment); err == nil {
		return unescaped
	}
	return segment
}
