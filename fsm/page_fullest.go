package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A list by fullness has to look at every generator of a kind. That is too much
// work for the leader, so a node reads its own copy, once that has caught up.

// A Listing is one page of generators.
type Listing[I any] struct {
	Infos []I
	Next  string // the After of the following page; empty on the last
	Total int    // on all pages; only a list by fullness counts them

	Outlooks []Outlook // one for each of Infos, if the page is Urgent
}

// FullestSequences lists sequences by the share that is used, with the retired last.
// The page's After is the Next of an earlier Listing.
func (s *State) FullestSequences(p Page, nowMS int64) (Listing[SequenceInfo], error) {
	return fullest(s, Sequences, p, nowMS, sequenceInfoFields, func(t *txn, g *sequence) SequenceInfo { return g.info(t, g.name, "") })
}

// FullestCodeSpaces is FullestSequences for code spaces.
func (s *State) FullestCodeSpaces(p Page, nowMS int64) (Listing[CodeSpaceInfo], error) {
	return fullest(s, CodeSpaces, p, nowMS, codeSpaceInfoFields, func(t *txn, g *codeSpace) CodeSpaceInfo { return g.info(t, g.name) })
}

// FullestSnowflakes is FullestSequences for snowflakes, which use up their layout's time.
func (s *State) FullestSnowflakes(p Page, nowMS int64) (Listing[SnowflakeInfo], error) {
	return fullest(s, Snowflakes, p, nowMS, snowflakeInfoFields, func(t *txn, g *flake) SnowflakeInfo { return g.info(g.name, t.NowMS) })
}

func fullest[G generator, I any](s *State, kind Kind, p Page, nowMS int64, fields func(*codec.Codec, *I), describe func(*txn, G) I) (Listing[I], error) {
	after, err := parseCursor(p.After, nowMS)
	if err := cmp.Or(p.check(), err); err != nil {
		return Listing[I]{}, err
	}
	ranks, total := s.rankAfter(kind, p, after, int(p.Limit)+1)

	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.incomplete {
		return Listing[I]{}, errIncomplete
	}
	t := &txn{contents: &s.contents, Header: Header{NowMS: nowMS}}
	page := pageOf[I]{limit: p.Limit, fields: fields}
	listing := Listing[I]{Total: total}
	for i, r := range ranks {
		g, ok := s.generators[kind].byName[r.name].(G)
		if !ok {
			continue
		}
		if !page.add(describe(t, g)) {
			listing.Next = cursor{ranks[i-1], after.atMS}.String()
			break
		}
		if p.Urgent {
			listing.Outlooks = append(listing.Outlooks, s.outlookOf(g, nowMS))
		}
	}
	listing.Infos = page.infos
	return listing, nil
}

// A rank is a generator's place in a list by fullness.
type rank struct {
	share float64 // or its urgency
	name  string
}

const retiredShare = -1

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(other.share, r.share), strings.Compare(r.name, other.name))
}

// rankAfter returns the first count ranks after a cursor, and how many generators
// the page selects from. It never holds more than twice count.
func (s *State) rankAfter(kind Kind, p Page, after cursor, count int) (ranks []rank, total int) {
	trim := func() {
		slices.SortFunc(ranks, rank.compare)
		ranks = ranks[:min(len(ranks), count)]
	}
	var u Usage
	s.visitKind(kind, p.Prefix, func(g generator) {
		if !Reaches(p.Reach, g.base().name) || !nameContains(g.base().name, p.Contains) {
			return
		}
		total++
		switch {
		case g.base().retired:
			u.Share = retiredShare
		case p.Urgent:
			u.Share = s.outlookOf(g, after.atMS).Urgency
		default:
			g.describe(&u, after.atMS)
		}
		if r := (rank{u.Share, g.base().name}); r.compare(after.rank) > 0 {
			ranks = append(ranks, r)
			if len(ranks) == 2*count {
				trim()
			}
		}
	})
	trim()
	return ranks, total
}

// A cursor is where a page ended. It keeps the time of the first page, because
// snowflakes fill as time passes, and would otherwise overtake it.
type cursor struct {
	rank
	atMS int64
}

func (c cursor) String() string { return fmt.Sprintf("%d~%g~%s", c.atMS, c.share, c.name) }

// parseCursor takes "" for the start of the list.
func parseCursor(text string, nowMS int64) (cursor, error) {
	if text == "" {
		return cursor{rank{share: 1}, nowMS}, nil
	}
	at, rest, _ := strings.Cut(text, "~")
	used, name, _ := strings.Cut(rest, "~")
	atMS, timeErr := strconv.ParseInt(at, 10, 64)
	share, shareErr := strconv.ParseFloat(used, 64)
	if inRange := share >= retiredShare && share <= 1; !inRange || cmp.Or(timeErr, shareErr, CheckName(name)) != nil {
		return cursor{}, problem.New(problem.Invalid, "page must be the next_page of an earlier reply with the same sort")
	}
	return cursor{rank{share, name}, atMS}, nil
}
