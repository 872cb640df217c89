package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// CodeSpaceConfig defines a code space. A zero field takes the server's default.
type CodeSpaceConfig struct {
	Alphabet    string `json:"alphabet,omitempty"`     // base58 (the default), base62, base36, crockford32 or digits
	Characters  string `json:"characters,omitempty"`   // in place of Alphabet: 2 to 64 out of A-Za-z0-9_-
	Length      int    `json:"length,omitempty"`       // 1 to 20; default 7
	Scramble    *bool  `json:"scramble,omitempty"`     // spread codes over the whole space; default true
	FilterWords *bool  `json:"filter_words,omitempty"` // skip codes with an offensive word; default true
	// BlockedWords are skipped too. Nil keeps the space's list, and an empty slice clears it.
	BlockedWords []string `json:"blocked_words,omitzero"`
	Reserved     []string `json:"reserved,omitempty"`        // used from the start
	KeepKeys     int64    `json:"keep_keys,omitempty"`       // how many idempotency keys to remember; default 100,000
	Headroom     int64    `json:"headroom,omitempty,string"` // with an archive, how many codes the horizon is kept ahead

	Format     string  `json:"format,omitempty"`      // such as SAVE-####-####, with a # for each character, the check character too
	Check      bool    `json:"check,omitempty"`       // add a character that catches typos
	IgnoreCase bool    `json:"ignore_case,omitempty"` // for an alphabet that has no letter in both cases
	MaxLength  int     `json:"max_length,omitempty"`  // let codes grow up to this length
	GrowAt     float64 `json:"grow_at,omitempty"`     // the share of a length that is used before they do; default 0.5
}

// CodeSpace is a code space's definition and how full it is.
type CodeSpace struct {
	Name         string   `json:"name"`
	Alphabet     string   `json:"alphabet,omitempty"`
	Characters   string   `json:"characters,omitempty"`
	Length       int      `json:"length"`
	Scramble     bool     `json:"scramble"`
	FilterWords  bool     `json:"filter_words"`
	BlockedWords []string `json:"blocked_words"`
	Reserved     []string `json:"reserved"`
	KeepKeys     int64    `json:"keep_keys"`
	Frozen       bool     `json:"frozen"`
	Retired      bool     `json:"retired"`

	Capacity  uint64  `json:"capacity,string"`
	Used      uint64  `json:"used,string"` // of Capacity: issued, in a node's memory, claimed or burned
	Remaining uint64  `json:"remaining,string"`
	Aliases   int64   `json:"aliases"`    // and imported codes and reserved words, of any length
	GuessOdds float64 `json:"guess_odds"` // the chance that one blind guess hits a used code

	// SecondsLeft is how long it lasts at its present rate. It is nil if the node knows no rate.
	SecondsLeft *float64 `json:"seconds_left,omitempty"`

	Horizon  *uint64 `json:"horizon,omitempty,string"`  // how many codes lie within it; nil without an archive
	Headroom uint64  `json:"headroom,omitempty,string"` // as chosen, or else an archive's default at present

	Format        string  `json:"format,omitempty"`
	Check         bool    `json:"check"`
	IgnoreCase    bool    `json:"ignore_case"`
	CurrentLength int     `json:"current_length"` // of the codes that are drawn now
	MaxLength     int     `json:"max_length,omitempty"`
	GrowAt        float64 `json:"grow_at,omitempty"`
}

// AliasRequest claims an alias.
type AliasRequest struct {
	Alias string `json:"alias"`
	// IdempotencyKey makes a later call with the same key succeed too, where it
	// would otherwise find the alias taken.
	IdempotencyKey string `json:"-"`
}

// CodeStatus is the answer to a lookup.
type CodeStatus struct {
	Code      string `json:"code"`
	Canonical string `json:"canonical"` // the form to store and compare
	Used      bool   `json:"used"`      // issued or claimed, but also burned, or still in a node's memory
	// Valid means that the text has the shape of the space's codes, and the right check character.
	// It is false for every text until the cluster's upgrade to format 2 is finished.
	Valid bool `json:"valid"`
}

// ImportOptions say how to read a file of codes.
type ImportOptions struct {
	Column      string // a header's name or a number from 1; needed if there are several
	SkipInvalid bool   // pass over bad rows, where one would refuse the whole file

	// A file that can be read in two ways is refused with [ErrInvalid], which names one of these.
	Separator string // ",", ";", "|" or "tab"; if empty, the server finds it
	Quotes    *bool  // whether " quotes a cell; if nil it does, unless that may hide a code

	FromURLs bool // take each code from the last segment of a URL or path

	// Literal says that no spreadsheet has changed the codes. Without it, a short number is also
	// claimed with zeros before it, and a code that looks like a date refuses the file.
	// Only with it are aliases taken that have a dot, a tilde or more than ASCII.
	Literal bool
	DryRun  bool // claim nothing, and return what would happen
}

// ImportResult counts the rows of an import.
type ImportResult struct {
	Claimed     int64       `json:"claimed"`
	AlreadyUsed int64       `json:"already_used"`
	Skipped     int64       `json:"skipped"`
	Rows        []ImportRow `json:"rows"` // the first 100 that were already used, skipped or passed over

	HeaderLine int      `json:"header_line"`        // the line that was taken for the header, or 0
	PassedOver int64    `json:"passed_over"`        // rows above the header, and rule lines
	Warnings   []string `json:"warnings,omitempty"` // signs that the file has lost something, such as leading zeros

	Padded    int64          `json:"padded,omitempty"`     // codes that were claimed besides, as numbers with zeros before them
	FirstRows []ImportedCode `json:"first_rows,omitempty"` // only of a dry run
}

// ImportedCode shows how a row of an import was read.
type ImportedCode struct {
	Line int    `json:"line"`
	Code string `json:"code"`
}

// ImportRow is a row that an import did not claim.
type ImportRow struct {
	Line   int    `json:"line"`
	Code   string `json:"code"`
	Result string `json:"result"`           // already_used, skipped or passed_over
	Detail string `json:"detail,omitempty"` // why it was skipped or passed over
}

// CreateCodeSpace creates a code space, or succeeds if it exists with this
// definition. It can change BlockedWords, KeepKeys and Headroom, raise MaxLength,
// and bring back a retired space; any other difference is [ErrConflict]. It is for
// an admin: a program that starts calls [Client.EnsureCodeSpace].
func (c *Client) CreateCodeSpace(ctx context.Context, name string, config CodeSpaceConfig) (CodeSpace, error) {
	return call[CodeSpace](ctx, c, httpclient.Request{Method: http.MethodPut, Path: httpclient.Path("codespaces", name), Body: config, Change: true})
}

// EnsureCodeSpace is [Client.EnsureSequence] for a code space. It is also [ErrConflict] if the
// space lacks one of config's reserved or blocked words; [Client.CreateCodeSpace] adds them.
func (c *Client) EnsureCodeSpace(ctx context.Context, name string, config CodeSpaceConfig) (CodeSpace, error) {
	s, err := readOrCreate[CodeSpace](ctx, c, "codespaces", name, config)
	if err != nil {
		return CodeSpace{}, err
	}
	return s, errors.Join(
		notRetired(name, s.Retired),
		matches(name, "alphabet", given(config.Alphabet), s.Alphabet),
		matches(name, "characters", given(config.Characters), s.Characters),
		matches(name, "length", given(config.Length), s.Length),
		matches(name, "scramble", config.Scramble, s.Scramble),
		matches(name, "filter_words", config.FilterWords, s.FilterWords),
		matches(name, "format", given(config.Format), s.Format),
		matches(name, "check", given(config.Check), s.Check),
		matches(name, "ignore_case", given(config.IgnoreCase), s.IgnoreCase),
		c.hasReserved(ctx, s, config.Reserved),
		hasBlocked(s, config.BlockedWords),
	)
}

// CodeSpace describes a code space. The answer is never stale.
func (c *Client) CodeSpace(ctx context.Context, name string) (CodeSpace, error) {
	return call[CodeSpace](ctx, c, get("codespaces", name))
}

// CodeSpaces lists every code space by name, retired ones too.
func (c *Client) CodeSpaces(ctx context.Context) ([]CodeSpace, error) {
	return listAll[CodeSpace](ctx, c, "codespaces")
}

// CodeSpacePage is [Client.SequencePage] for code spaces.
func (c *Client) CodeSpacePage(ctx context.Context, page string, limit int) (items []CodeSpace, next string, err error) {
	return listPage[CodeSpace](ctx, c, "codespaces", page, limit)
}

// DeleteCodeSpace retires a code space. The cluster remembers what is used.
func (c *Client) DeleteCodeSpace(ctx context.Context, name string) error {
	return c.send(ctx, httpclient.Request{Method: http.MethodDelete, Path: httpclient.Path("codespaces", name), Change: true})
}

// Codes draws count codes, 10,000 at most, or fails with [ErrExhausted] if too
// few are left. For one at a time, a [CodeStream] saves the round trips.
func (c *Client) Codes(ctx context.Context, name string, count int) ([]string, error) {
	reply, err := call[struct{ Codes []string }](ctx, c, post(map[string]int{"count": count}, "codespaces", name, "codes"))
	if err == nil && len(reply.Codes) != count {
		return nil, fmt.Errorf("the reply has %d codes, not %d", len(reply.Codes), count)
	}
	return reply.Codes, err
}

// ClaimAlias takes an alias for good and returns its canonical form, the one to
// store. It fails with [ErrAliasTaken] if the alias was claimed or generated before.
//
// If req has no key the client makes one up, so that a retry inside the call
// does not lose to the call's own first attempt.
func (c *Client) ClaimAlias(ctx context.Context, name string, req AliasRequest) (canonical string, err error) {
	request := post(req, "codespaces", name, "aliases")
	request.IdempotencyKey = cmp.Or(req.IdempotencyKey, rand.Text())
	reply, err := call[struct{ Canonical string }](ctx, c, request)
	return reply.Canonical, err
}

// LookUpCode tells whether a code or an alias is used. The answer is never stale.
func (c *Client) LookUpCode(ctx context.Context, name, code string) (CodeStatus, error) {
	return call[CodeStatus](ctx, c, get("codespaces", name, "codes", code))
}

// ImportCodes claims the codes in a file, such as an *os.File or a
// *bytes.Reader: one a line, or a column of CSV or TSV. It may take up to an
// hour, whatever the client's timeout.
//
// An import that fails midway may have claimed a part, and running it again
// finishes it. Such a retry counts that part as already used.
func (c *Client) ImportCodes(ctx context.Context, name string, file io.ReaderAt, options ImportOptions) (ImportResult, error) {
	query := url.Values{}
	if options.Column != "" {
		query.Set("column", options.Column)
	}
	if options.SkipInvalid {
		query.Set("skip_invalid", "true")
	}
	if options.Separator != "" {
		query.Set("separator", options.Separator)
	}
	if options.Quotes != nil {
		query.Set("quotes", strconv.FormatBool(*options.Quotes))
	}
	if options.FromURLs {
		query.Set("from_urls", "true")
	}
	if options.Literal {
		query.Set("literal", "true")
	}
	if options.DryRun {
		query.Set("dry_run", "true")
	}
	return call[ImportResult](ctx, c, httpclient.Request{
		Method: http.MethodPost, Path: httpclient.Path("codespaces", name, "imports"), Query: query,
		Upload: file, Repeatable: true, Timeout: transferTimeout,
	})
}

// FreezeCodeSpace makes a code space refuse draws and aliases with [ErrFrozen].
// It still takes imports and lookups.
func (c *Client) FreezeCodeSpace(ctx context.Context, name string) (CodeSpace, error) {
	return call[CodeSpace](ctx, c, httpclient.Request{Method: http.MethodPost, Path: httpclient.Path("codespaces", name, "freeze"), Change: true})
}

// ResumeCodeSpace ends a freeze, also the one that follows a restore.
func (c *Client) ResumeCodeSpace(ctx context.Context, name string) (CodeSpace, error) {
	return call[CodeSpace](ctx, c, httpclient.Request{Method: http.MethodPost, Path: httpclient.Path("codespaces", name, "resume"), Change: true})
}
