package fsm

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/fsm/internal/table"
	"github.com/ticketd/ticketd/id/codeformat"
	"github.com/ticketd/ticketd/id/publicid"
	"github.com/ticketd/ticketd/id/serial"
	"github.com/ticketd/ticketd/id/snowflake"
)

// To tell what a text is, a node tries it on every generator. That is too much work
// for the leader, so it reads its own copy, once that has caught up.

const (
	maxMatches = 20
	// maxPartitionsSearched bounds the search for the tenants that have a number, over all sequences.
	maxPartitionsSearched = 2_000_000
	// leastSnowflakeAgeMS keeps small numbers from passing for IDs made in the first moments of an epoch.
	leastSnowflakeAgeMS = 60_000
)

// A Question asks which generators a text may come from.
type Question struct {
	Text      string
	Tenant    string // what a format hides; for a plain number, the whole partition
	Generator string // only the names that contain this, in either case
	Reach     string // the prefix of the caller's token
	// Issuer lets the answer use partitions, ledgers, the codes in use, and the keys of public IDs.
	Issuer bool
	NowMS  int64
}

// A Reading is the way in which a generator understands a text.
type Reading string

// The readings.
const (
	AsFormatted Reading = "formatted"
	AsNumber    Reading = "number"
	AsPublicID  Reading = "public_id"
	AsCode      Reading = "code"
	AsAlias     Reading = "alias"
)

// A Verdict is what a generator knows of a text.
type Verdict string

// The verdicts.
const (
	VerdictGranted    Verdict = "granted"     // a ledger has its key
	VerdictSkipped    Verdict = "skipped"     // a ledger shows that nobody got it
	VerdictUsed       Verdict = "used"        // issued, burned or in a node's memory
	VerdictUnused     Verdict = "unused"      // not issued yet
	VerdictForgotten  Verdict = "forgotten"   // with its partition
	VerdictWellFormed Verdict = "well_formed" // no more is known, or the caller may learn no more
	VerdictMistyped   Verdict = "mistyped"
)

// A Match is one thing that a text may be.
type Match struct {
	Kind    Kind
	Name    string
	Reading Reading
	Verdict Verdict

	ID          int64 // -1 for a code, and for a text that is mistyped
	Text        string
	Partition   string
	HidesTenant bool              // and the tenant is not known
	Typo        string            // what is wrong with a mistyped text
	Row         *LedgerRow        // if it was granted or skipped
	Layout      *snowflake.Layout // of a snowflake
}

// How well a match explains a text.
const (
	fitsInUse   = iota // it has the generator's own shape, and is in use
	fitsInShape        // it has that shape, and nothing speaks against it
	fitsAsNumber
	fitsUnused
	fitsMistyped
	fitCount
)

func (m *Match) fit() int {
	switch {
	case m.Verdict == VerdictMistyped:
		return fitsMistyped
	case m.Verdict == VerdictUnused:
		return fitsUnused
	case m.Verdict == VerdictWellFormed || m.Verdict == VerdictForgotten:
		return fitsInShape
	case m.Reading == AsNumber:
		return fitsAsNumber
	}
	return fitsInUse
}

// An Answer has the likeliest matches first.
type Answer struct {
	Matches []Match
	More    bool // there are more than 20, or the search for tenants was cut short
	InUse   bool // the first has the shape of its generator's texts, and that generator has used it
}

// Identify says what a text may be. This node's copy must first have caught up with the leader.
func (s *State) Identify(q Question) (Answer, error) {
	search := &search{Question: q, format: s.Format(), number: -1, formats: map[string]parsedText{}}
	if number, err := strconv.ParseUint(q.Text, 10, 63); err == nil {
		search.number = int64(number)
	}
	incomplete := false
	s.visitWithin(q.Reach, func(g generator) {
		incomplete = incomplete || s.incomplete
		if !incomplete && nameContains(g.base().name, q.Generator) {
			search.try(g)
		}
	})
	if incomplete {
		return Answer{}, errIncomplete
	}
	for _, m := range search.tenantless {
		if err := search.findTenants(s, m); err != nil {
			return Answer{}, err
		}
	}
	return search.answer(), nil
}

type search struct {
	Question
	format  Format                // the cluster's
	number  int64                 // the text as a plain number, or -1
	formats map[string]parsedText // what each format makes of the text, since many sequences may share one

	byFit      [fitCount][]Match // each keeps one more than an answer shows
	tenantless []Match           // their tenants are still to be found; Partition is what the text shows of it
	searched   int               // partitions
	cutShort   bool
}

type parsedText struct {
	shown string
	id    int64
	err   error
}

func (q *search) add(m Match) {
	if matches := &q.byFit[m.fit()]; len(*matches) <= maxMatches {
		*matches = append(*matches, m)
	}
}

func (q *search) answer() Answer {
	likely, inUse := q.byFit[:], len(q.byFit[fitsInUse]) > 0
	if inUse { // that it is unused or mistyped elsewhere is then of no interest
		likely = likely[:fitsUnused]
	}
	all := slices.Concat(likely...)
	return Answer{all[:min(len(all), maxMatches)], q.cutShort || len(all) > maxMatches, inUse}
}

func (q *search) try(g generator) {
	m := Match{Kind: g.base().kind, Name: g.base().name, ID: -1}
	switch g := g.(type) {
	case *sequence:
		q.trySequence(g, m)
	case *codeSpace:
		q.tryCodeSpace(g, m)
	case *flake:
		q.trySnowflake(g, m)
	}
}

// named reports whether the question is about this very generator, which then answers even for an unlikely number.
func (q *search) named(m Match) bool { return strings.EqualFold(m.Name, q.Generator) }

// readID reads the text as a plain number, or else as a public ID.
func (q *search) readID(key []byte, m *Match) bool {
	if q.number >= 0 {
		m.Reading, m.ID = AsNumber, q.number
		return true
	}
	if !q.Issuer || len(q.Text) != publicid.Length {
		return false
	}
	cipher, err := publicid.New(key)
	if err == nil {
		m.Reading = AsPublicID
		m.ID, err = cipher.Decrypt(q.Text)
	}
	return err == nil
}

func (q *search) trySequence(s *sequence, m Match) {
	m.Reading = AsFormatted
	parsed := q.parse(s.format)
	if parsed.err == nil {
		m.ID, m.Partition = parsed.id, parsed.shown
		q.tryFormatted(s, m)
		return
	}
	if plain := m; q.readID(s.key[:], &plain) && (!s.partitioned || q.Issuer && q.Tenant != "") {
		if s.partitioned {
			plain.Partition = q.Tenant
		}
		q.judge(s, &plain)
		if plain.fit() < fitsUnused || q.named(m) && plain.Reading == AsNumber {
			q.add(plain)
			return
		}
	}
	for _, typo := range []error{serial.ErrCheckDigit, serial.ErrWidth} {
		if errors.Is(parsed.err, typo) {
			m.Verdict, m.Typo = VerdictMistyped, parsed.err.Error()
			q.add(m)
		}
	}
}

func (q *search) parse(format string) parsedText {
	parsed, known := q.formats[format]
	if known {
		return parsed
	}
	parsed.err = errors.ErrUnsupported
	if printer, _ := Printer(format, 0); printer != nil {
		parsed.shown, parsed.id, parsed.err = printer.Parse(q.Text)
	}
	q.formats[format] = parsed
	return parsed
}

func (q *search) tryFormatted(s *sequence, m Match) {
	switch {
	case s.hiddenParts > 0 && q.Tenant != "":
		partition, _, err := s.printer.ParseFor(q.Tenant, q.Text)
		if err != nil {
			return // this sequence can have no such tenant
		}
		m.Partition = partition
	case s.hiddenParts > 0 && !q.Issuer:
		m.Verdict, m.Partition, m.HidesTenant = VerdictWellFormed, "", true
		q.add(m)
		return
	case s.hiddenParts > 0:
		q.tenantless = append(q.tenantless, m)
		return
	}
	q.judge(s, &m)
	q.add(m)
}

// judge says what became of m.ID in m.Partition.
func (q *search) judge(s *sequence, m *Match) {
	end := s.distance()
	if s.partitioned {
		end = s.partitionPosition(m.Partition)
	}
	switch {
	case s.partitioned && !q.Issuer:
		m.Verdict = VerdictWellFormed
		return
	case s.partitioned && s.checkClosure(m.Partition, forgotten) != nil:
		m.Verdict = VerdictForgotten
		return
	case m.ID >= s.start && m.ID <= s.max && (m.ID-s.start)%s.step == 0 && s.positionAfter(m.ID) <= end:
		m.Verdict = VerdictUsed
	default:
		m.Verdict = VerdictUnused
	}
	if s.ledger == nil || !q.Issuer {
		return
	}
	row, hasIDs := s.showRow(s.rowAround(m.Partition, m.ID))
	if hasIDs && (&LedgerQuery{ID: m.ID}).selects(s, row) {
		m.Verdict, m.Row = VerdictSkipped, &row
		if row.Key != "" {
			m.Verdict = VerdictGranted
		}
	}
}

// findTenants adds a match for each tenant that has used a number. It holds the lock for one partition at a time.
func (q *search) findTenants(state *State, m Match) error {
	var partitions table.Keys
	var printer *serial.Format
	var knowsAll bool // it has forgotten no partition, and no restore has had to guess at one
	err := state.readPartitioned(m.Name, func(_ *txn, s *sequence) {
		partitions, printer, knowsAll = s.partitions.Keys(), s.printer, s.closures.Len() == 0 && max(s.shift, s.floor) == 0
	})
	if err != nil || printer == nil {
		return err
	}
	found := false
	for partition := range partitions.From("", "") {
		q.searched++
		if q.searched > maxPartitionsSearched || len(q.byFit[fitsInUse]) > maxMatches {
			q.cutShort = true
			break
		}
		if !strings.HasSuffix(partition, m.Partition) {
			continue
		}
		if shown, _ := printer.Shown(partition); shown != m.Partition {
			continue
		}
		tenants := m
		tenants.Partition = partition
		if err := state.readPartitioned(m.Name, func(_ *txn, s *sequence) { q.judge(s, &tenants) }); err != nil {
			return err
		}
		if tenants.fit() == fitsInUse {
			q.add(tenants)
			found = true
		}
	}
	if found {
		return nil
	}
	m.Verdict, m.Partition = VerdictUnused, ""
	if q.cutShort || !knowsAll {
		m.Verdict, m.HidesTenant = VerdictWellFormed, true
	}
	q.add(m)
	return nil
}

func (q *search) tryCodeSpace(s *codeSpace, m Match) {
	canonical, err := s.canonical(q.format, q.Text)
	if err != nil {
		return
	}
	m.Reading, m.Text = AsCode, canonical
	err = s.lengths.all[s.lengths.last].codec.Check(canonical)
	switch {
	case q.Issuer && s.isUsed(canonical):
		m.Verdict = VerdictUsed
		if err != nil {
			m.Reading = AsAlias
		}
	case errors.Is(err, codeformat.ErrCheck):
		m.Verdict, m.Typo, m.Text = VerdictMistyped, err.Error(), ""
	case err != nil:
		return
	case q.Issuer:
		m.Verdict = VerdictUnused
	default:
		m.Verdict = VerdictWellFormed
	}
	q.add(m)
}

// trySnowflake can only say that a number fits, since a snowflake keeps no list of its IDs.
func (q *search) trySnowflake(f *flake, m Match) {
	if !q.readID(f.key[:], &m) {
		return
	}
	layout, err := f.Layout()
	if err != nil {
		return
	}
	at, fields, err := layout.Decode(m.ID)
	if err != nil {
		return
	}
	fits := f.distance() > 0 && at.UnixMilli() >= f.EpochMS+leastSnowflakeAgeMS && at.UnixMilli() <= q.NowMS+f.MaxTTLMS+MaxSkewMS
	for field, value := range f.Fixed {
		fits = fits && fields[field] == value
	}
	if fits || q.named(m) {
		m.Verdict, m.Layout = VerdictWellFormed, layout
		q.add(m)
	}
}
