package service

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/serial"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/usertext"
)

// Ends are the first and the last of some IDs.
type Ends struct {
	First          int64  `json:"first,string"`
	Last           int64  `json:"last,string"`
	FirstFormatted string `json:"first_formatted,omitempty"` // If the sequence has a format.
	LastFormatted  string `json:"last_formatted,omitempty"`
}

// EndsOf takes a nil format for a sequence that has none.
func EndsOf(format *serial.Format, partition string, first, last int64) (Ends, error) {
	if format == nil {
		return Ends{First: first, Last: last}, nil
	}
	firstText, firstErr := format.Text(partition, first)
	lastText, lastErr := format.Text(partition, last)
	return Ends{first, last, firstText, lastText}, cmp.Or(firstErr, lastErr)
}

// An Instant is a date or a time that bounds a ledger's rows.
type Instant struct {
	unixMS int64 // 0 if it was left out
}

func (i *Instant) UnmarshalText(text []byte) error {
	t, err := usertext.Time(string(text))
	// Rows have whole milliseconds, so a bound between two is the same as the later one.
	i.unixMS = max(t.Add(time.Millisecond-1).UnixMilli(), 1)
	return err
}

// A LedgerQuery selects rows of a ledger.
type LedgerQuery struct {
	Partition string  `json:"partition" max:"256"` // Only this partition's rows. One that has never been used is a 404.
	Key       string  `json:"key"`                 // Only the grants with this idempotency key.
	ID        *int64  `json:"id,string"`           // Only the rows that hold this ID.
	Prefix    string  `json:"prefix" max:"256"`    // Only the partitions under it, as `close` reads it.
	Since     Instant `json:"since"`               // Only the rows of this time or later: a date in UTC, or an RFC 3339 time.
	Until     Instant `json:"until"`               // Only the rows before this time.
	Paging
}

// A LedgerRow says what became of some IDs. It has either `key` or `skipped`.
type LedgerRow struct {
	Partition string `json:"partition,omitempty"`
	Ends
	Key     string `json:"key,omitempty"` // The idempotency key of their grant.
	Skipped string `json:"skipped,omitempty" enum:"start,advance,restore"`
	Time    string `json:"time"`
}

var skipNames = map[fsm.Outcome]string{fsm.SkippedByStart: "start", fsm.SkippedByAdvance: "advance", fsm.SkippedByRestore: "restore"}

// A LedgerPage may be short or empty though another follows.
type LedgerPage struct {
	Grants []LedgerRow `json:"grants"`
	More
}

// Ledger reads a page of a sequence's ledger.
func (i Issuer) Ledger(ctx context.Context, query LedgerQuery) (LedgerPage, error) {
	cursor, err := strconv.ParseUint(cmp.Or(string(query.Page), "0"), 10, 64)
	if err != nil {
		return LedgerPage{}, errPage
	}
	if query.Until.unixMS != 0 && query.Since.unixMS > query.Until.unixMS {
		return LedgerPage{}, problem.New(problem.Invalid, "since is later than until")
	}
	key := strings.TrimSpace(query.Key) // no key has spaces around it
	list := &fsm.ListLedger{Name: i.name, LedgerQuery: fsm.LedgerQuery{
		Partition: query.Partition, Key: key, ID: valueOr(query.ID, -1), Cursor: cursor, Limit: query.limit(),
		Prefix: query.Prefix, SinceMS: query.Since.unixMS, UntilMS: query.Until.unixMS,
	}}
	if err := i.s.do(ctx, list); err != nil {
		return LedgerPage{}, err
	}
	return viewLedgerPage(list.Page)
}

func viewLedgerPage(page fsm.LedgerPage) (view LedgerPage, err error) {
	format, err := fsm.Printer(page.Format, page.HiddenParts)
	view.Grants = viewAll(page.Rows, func(row fsm.LedgerRow) LedgerRow {
		ends, rowErr := EndsOf(format, row.Partition, row.First, row.Last)
		err = cmp.Or(err, rowErr)
		return LedgerRow{row.Partition, ends, row.Key, skipNames[row.Outcome], time.UnixMilli(row.TimeMS).UTC().Format(formats.TimeFormat)}
	})
	if page.Next != 0 {
		view.NextPage = strconv.FormatUint(page.Next, 10)
	}
	return view, err
}

// A ParseQuery has text in a sequence's format.
type ParseQuery struct {
	Text   string `json:"text" required:"true"`
	Tenant string `json:"tenant" max:"256"` // The parts of the partition that the format hides, if it has `hidden_parts`.
}

// Parsed is what a text stands for.
type Parsed struct {
	ID        int64  `json:"id,string"`
	Partition string `json:"partition,omitempty"`
}

// Parse reads text in a sequence's format. It does not say whether that ID was issued.
func (r Reader) Parse(ctx context.Context, query ParseQuery) (parsed Parsed, err error) {
	info, err := r.sequenceInfo(ctx, "")
	if err != nil {
		return parsed, err
	}
	if info.Format == "" {
		return parsed, problem.New(problem.Invalid, "the sequence %q has no format, so its IDs are plain numbers", r.name)
	}
	format, err := fsm.Printer(info.Format, info.HiddenParts)
	if err != nil {
		return parsed, err
	}
	parsed.Partition, parsed.ID, err = format.ParseFor(query.Tenant, query.Text)
	return parsed, invalid(err)
}
