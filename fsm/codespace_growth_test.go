package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

// A growingSpace drives the space "s" as nodes and users would. Its model is the set of texts
// that someone has received, from this cluster or from one that was lost.
type growingSpace struct {
	*machine
	t        *rapid.T
	format   CodeFormat
	grants   []*GrantRange
	received map[string]bool
	texts    []string // the same, in order
}

func newGrowingSpace(t *rapid.T) *growingSpace {
	g := &growingSpace{machine: newMachine(t), t: t, received: map[string]bool{}}
	g.format = rapid.SampledFrom([]CodeFormat{
		{Characters: "ab", Length: 1},
		{Characters: "ABC", Length: 2, Check: true, IgnoreCase: true, Pattern: "X-#-##"},
		{Alphabet: "digits", Length: 5, Scramble: true},
		{Alphabet: "digits", Length: 6, Scramble: true, Check: true, Pattern: "NUMBER-####-###"},
		{Alphabet: "base62", Length: 10, Scramble: true},
	}).Draw(t, "format")
	g.must(&RaiseFormat{To: NewestFormat})
	g.must(&PutCodeSpace{Name: "s", Format: g.format})
	return g
}

func (g *growingSpace) info() CodeSpaceInfo {
	get := &GetCodeSpace{Name: "s"}
	g.must(get)
	return get.Info
}

// try runs a command, with the records that it waits for. It may be refused only for one of the reasons.
func (g *growingSpace) try(cmd Command, reasons ...problem.Code) bool {
	err := g.do(cmd)
	for records := 0; records < 2 && problem.Is(err, problem.ArchiveBehind); records++ {
		_, _ = g.record(RecordWanted)
		err = g.do(cmd)
	}
	if err != nil && !slices.Contains(reasons, problem.From(err).Code) {
		g.t.Fatalf("%T: %v", cmd, err)
	}
	return err == nil
}

func (g *growingSpace) receive(text string) {
	if g.received[text] {
		g.t.Fatalf("%q was given out twice", text)
	}
	g.received[text], g.texts = true, append(g.texts, text)
}

func (g *growingSpace) raise(t *rapid.T) {
	info := g.info()
	growAt := cmp.Or(info.GrowAt, rapid.SampledFrom([]int64{1, 20, 300, 100_000, defaultGrowAt, GrowAtScale}).Draw(t, "grow at"))
	g.must(&PutCodeSpace{Name: "s", Format: g.format, MaxLength: max(info.MaxLength, g.format.Length+rapid.Int64Range(1, 4).Draw(t, "growth")), GrowAt: growAt})
}

// draw picks from the start of a new range, or of one that was granted earlier.
func (g *growingSpace) draw(t *rapid.T) {
	grant := &GrantRange{Name: "s", Node: rapid.StringMatching("[a-c]").Draw(t, "node")}
	if len(g.grants) > 0 && rapid.IntRange(0, 3).Draw(t, "late") == 3 {
		grant = rapid.SampledFrom(g.grants).Draw(t, "grant")
	} else if g.try(grant, problem.Exhausted) {
		g.grants = append(g.grants, grant)
	} else {
		return
	}
	take := &TakeCodes{Name: "s", First: grant.First}
	count := min(rapid.SampledFrom([]uint64{1, 3, 40}).Draw(t, "count"), cmp.Or(grant.Limits.MaxPicks, 40))
	for offset := uint32(0); uint64(offset) < grant.Size && uint64(len(take.Picks)) < count; offset++ {
		if !grant.Used.Contains(offset) {
			take.Picks = append(take.Picks, offset)
		}
	}
	if !g.try(take, problem.Exhausted) {
		return
	}
	codec, first, _ := grant.Codec()
	for _, pick := range take.Picks {
		if !slices.Contains(take.Lost, pick) {
			g.receive(string(codec.Append(nil, first+uint64(pick))))
		}
	}
}

// earlyCode returns a code of any length, from where the picks fall.
func (g *growingSpace) earlyCode(t *rapid.T) string {
	codec, _ := g.format.codecAt(g.format.Length + rapid.Int64Range(0, 4).Draw(t, "extra length"))
	return string(codec.Append(nil, rapid.Uint64Range(0, min(codec.Indexes()-1, 12)).Draw(t, "index")))
}

func (g *growingSpace) respell(t *rapid.T, code string) string {
	if g.format.Pattern != "" && rapid.Bool().Draw(t, "bare") {
		code = strings.ReplaceAll(code[strings.Index(code, "-"):], "-", "")
	}
	if g.format.IgnoreCase && rapid.Bool().Draw(t, "lower case") {
		code = strings.ToLower(code)
	}
	return code
}

// claim takes a code as an alias or in an import, and reports whether it was free.
func (g *growingSpace) claim(t *rapid.T, code string) bool {
	if rapid.Bool().Draw(t, "import") {
		cmd := &ImportCodes{Name: "s", Codes: []string{g.respell(t, code)}}
		return g.try(cmd) && len(cmd.AlreadyUsed) == 0
	}
	return g.try(&ClaimAlias{Name: "s", Alias: g.respell(t, code)}, problem.AliasTaken)
}

func (g *growingSpace) claimAny(t *rapid.T) {
	if code := g.earlyCode(t); g.claim(t, code) {
		g.receive(code)
	}
}

func (g *growingSpace) checkUsed(t *rapid.T, code string, want bool) {
	cmd := &LookUpCode{Name: "s", Code: g.respell(t, code)}
	if g.must(cmd); cmd.Used != want || cmd.Canonical != code {
		t.Fatalf("%q is read as %q, and used is %t", cmd.Code, cmd.Canonical, cmd.Used)
	}
}

func TestAGrowingSpaceAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newGrowingSpace(t)
		t.Repeat(map[string]func(*rapid.T){
			"raise": g.raise, "draw": g.draw, "draw again": g.draw,
			"claim": func(t *rapid.T) {
				code := g.earlyCode(t)
				if won := g.claim(t, code); won {
					g.receive(code)
				} else if !g.received[code] {
					t.Fatalf("%q is free, and could not be claimed", code)
				}
			},
			"restart": func(*rapid.T) { g.restart() },
			"view": func(t *rapid.T) {
				before, _ := g.state.Snapshot()
				view := g.state.View()
				g.raise(t)
				g.draw(t)
				g.claimAny(t)
				var after strings.Builder
				if _, err := view.WriteTo(&after); err != nil || after.String() != string(before) {
					t.Fatalf("a view has changed: %v", err)
				}
			},
			"": func(t *rapid.T) {
				code := g.earlyCode(t)
				g.checkUsed(t, code, g.received[code])
			},
		})
		g.restart()
	})
}

// The lost cluster may have been given a max_length and a grow_at that its backup does not know.
// Clusters are lost one after another, each with an archive or without.
func TestNoRestoreOfAGrowingSpaceIssuesAnythingAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newGrowingSpace(t)
		distance := func() uint64 { return g.state.lookUp(generatorID{CodeSpaces, "s"}).distance() }
		var drawn []string
		var distanceAtBackup uint64
		backUp := func(*rapid.T) {
			g.shelf.backup, _ = g.state.Snapshot()
			distanceAtBackup = distance()
		}
		backUp(t)
		// Aliases are lost with their cluster, so the operator imports them. Drawn codes must be used without that.
		resume := func() {
			for _, code := range drawn {
				g.checkUsed(t, code, true)
			}
			if g.state.Archive().Mode == ArchiveEnabled {
				_, _ = g.record(RecordAll)
			}
			for batch := range slices.Chunk(g.texts, MaxImportBatch) {
				g.must(&ImportCodes{Name: "s", Codes: batch})
			}
			g.must(&Freeze{Name: "s"})
			g.grants = nil
		}
		draw := func(t *rapid.T) {
			before := len(g.texts)
			g.draw(t)
			drawn = append(drawn, g.texts[before:]...)
		}
		t.Repeat(map[string]func(*rapid.T){
			"raise": g.raise, "claim": g.claimAny, "draw": draw, "draw again": draw, "draw once more": draw, "backup": backUp,
			"enable the archive": func(*rapid.T) {
				g.must(&NoteArchive{Event: ArchiveTurnedOn})
				_, _ = g.record(RecordAll)
			},
			"restore with a skip": func(*rapid.T) {
				moved := distance() - min(distanceAtBackup, distance())
				g.loadBackup()
				g.state.ResetArchive(0)
				g.copyToReplica()
				g.shelf = shelf{backup: g.shelf.backup}
				g.skip(moved)
				resume()
			},
			"restore from the archive": func(t *rapid.T) {
				if g.state.Archive().Mode != ArchiveEnabled {
					t.Skip()
				}
				backup := g.shelf.backup
				if rapid.Bool().Draw(t, "records alone") {
					g.shelf.backup = nil
				}
				if report := g.restoreFromShelf(Skip{ToHorizon: true}); report[0].Short {
					t.Fatalf("the restore ends short of the horizon")
				}
				g.shelf.backup = backup
				resume()
				backUp(t) // the distance no longer says how far the space is from an older one
			},
		})
	})
}

func TestANodeThatKnowsOnlyTheFirstFormatGetsNoRangeThatItWouldMisspell(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	digits, checked := CodeFormat{Alphabet: "digits", Length: 4}, CodeFormat{Alphabet: "digits", Length: 4, Check: true}
	for _, put := range []*PutCodeSpace{{Name: "plain", Format: digits}, {Name: "checked", Format: checked}, {Name: "growing", Format: digits, MaxLength: 5}} {
		m.must(put)
		grant := &GrantRange{Name: put.Name}
		data, applied := m.leader.Propose(m.header, ParseAll(Encode(grant)))
		if err := ReadResult(grant, applied(m.commit(data))[0]); problem.Is(err, problem.Overloaded) == (put.Name == "plain") {
			t.Errorf("%s: %v", put.Name, err)
		}
	}
}

// Allocations stand in for work here, since they do not depend on the machine's load.
func TestToRaiseMaxLengthAndGrowTouchesNoAlias(t *testing.T) {
	work := func(aliases int) float64 {
		s, _ := (&PutCodeSpace{Name: "s", Format: CodeFormat{Alphabet: "digits", Length: 1, Scramble: true}}).define(NewestFormat)
		for i := range aliases {
			s.words.add(fmt.Sprintf("%06d", i))
		}
		return testing.AllocsPerRun(20, func() {
			grown := s.fork().(*codeSpace)
			grown.allowGrowth(6, 1)
			if l := grown.lengths.all[5]; !l.hasWords || l.used > 0 || grown.words.len() != aliases {
				t.Fatal("the aliases did not stay words")
			}
		})
	}
	if few, many := work(1), work(100_000); many > 2*few {
		t.Errorf("%v allocations with one alias, and %v with 100,000", few, many)
	}
}
