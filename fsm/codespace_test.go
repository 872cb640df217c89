package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

func (s step) list(key string) []string {
	return strings.FieldsFunc(s.args[key], func(r rune) bool { return r == ',' })
}

func showCodeSpace(i CodeSpaceInfo) string {
	text := fmt.Sprintf("used %d of %d, %d aliases", i.Used, i.Capacity, i.Aliases)
	if i.MaxLength > 0 {
		text += fmt.Sprintf(", length %d of %d", i.CurrentLength(), i.MaxLength)
	}
	if i.Bounded && i.MaxLength > 0 {
		text += fmt.Sprintf(", %d within the horizon", i.Horizon)
	}
	if len(i.BlockedWords) > 0 {
		text += fmt.Sprintf(", blocks %s", i.BlockedWords)
	}
	if i.Frozen {
		text += ", frozen"
	}
	return text
}

func offsets(from, count int64) (picks []uint32) {
	for offset := range count {
		picks = append(picks, uint32(from+offset))
	}
	return picks
}

func init() {
	verbs["codespace"] = func(s step) (string, error) {
		cmd := &PutCodeSpace{Name: s.name, Reserved: s.list("reserved"), BlockedWords: s.list("blocked"), Format: CodeFormat{
			Alphabet: s.args["alphabet"], Characters: s.args["characters"], Length: s.int("length", 7), Scramble: s.args["scramble"] == "true",
		}}
		cmd.Format.Check, cmd.Format.IgnoreCase, cmd.Format.Pattern = s.args["check"] == "true", s.args["ignore_case"] == "true", s.args["format"]
		cmd.MaxLength, cmd.GrowAt = s.int("max_length", 0), s.int("grow_at_percent", 0)*GrowAtScale/100
		cmd.Headroom = s.int("headroom", 0)
		_, cmd.SetBlockedWords = s.args["blocked"]
		err := s.do(cmd)
		return fmt.Sprintf("created %t, %s", cmd.Created, showCodeSpace(cmd.Info)), err
	}
	verbs["space"] = func(s step) (string, error) {
		cmd := &GetCodeSpace{Name: s.name}
		err := s.do(cmd)
		return showCodeSpace(cmd.Info), err
	}
	verbs["freeze"] = func(s step) (string, error) {
		cmd := &Freeze{Name: s.name, Frozen: s.args["frozen"] != "false"}
		err := s.do(cmd)
		return showCodeSpace(cmd.Info), err
	}
	verbs["range"] = func(s step) (string, error) {
		cmd := &GrantRange{Name: s.name, Node: s.args["node"], Need: uint64(s.int("need", 1))}
		if err := s.do(cmd); err != nil {
			return "", err
		}
		return fmt.Sprintf("%d..%d, %d used", cmd.First, cmd.First+cmd.Size-1, cmd.Used.GetCardinality()), nil
	}
	verbs["take"] = func(s step) (string, error) {
		cmd := &TakeCodes{Name: s.name, First: uint64(s.int("range", 0)), Picks: offsets(s.int("from", 0), s.int("count", 1)), Need: uint64(s.int("need", 1))}
		err := s.do(cmd)
		if cmd.Regrant {
			return fmt.Sprintf("lost %d, %d remain; the grant has ended", len(cmd.Lost), cmd.Remaining), err
		}
		return fmt.Sprintf("lost %v, %d remain", cmd.Lost, cmd.Remaining), err
	}
	verbs["recalled"] = func(s step) (string, error) {
		return fmt.Sprint(s.state.CodesRecalled(s.name, uint64(s.int("at", 0)))), nil
	}
	verbs["claim"] = func(s step) (string, error) {
		cmd := &ClaimAlias{Name: s.name, Alias: s.args["alias"], Key: s.args["key"]}
		err := s.do(cmd)
		return fmt.Sprintf("%s, replayed %t", cmd.Canonical, cmd.Replayed), err
	}
	verbs["import"] = func(s step) (string, error) {
		cmd := &ImportCodes{Name: s.name, Batch: s.args["batch"], Codes: s.list("codes")}
		err := s.do(cmd)
		return fmt.Sprintf("already used %v", cmd.AlreadyUsed), err
	}
	verbs["valid"] = func(s step) (string, error) {
		cmd := &LookUpCode{Name: s.name, Code: s.args["code"]}
		if err := s.do(cmd); err != nil {
			return "", err
		}
		return fmt.Sprintf("%s, used %t, valid %t", cmd.Canonical, cmd.Used, *cmd.Valid), nil
	}
	verbs["check"] = func(s step) (string, error) {
		cmd := &LookUpCode{Name: s.name, Code: s.args["code"]}
		err := s.do(cmd)
		return fmt.Sprintf("%s, used %t", cmd.Canonical, cmd.Used), err
	}
}

// spaceBytes is a snapshot without the parts that every entry moves.
func (m *machine) spaceBytes() []byte {
	index, hash := m.state.index, m.state.hash
	m.state.index, m.state.hash = 0, 0
	data, _ := m.state.Snapshot()
	m.state.index, m.state.hash = index, hash
	return data
}

// The model is a set of texts.
func TestCodeSpaceAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachineOfAnyFormat(t)
		format := rapid.SampledFrom([]CodeFormat{
			{Characters: "abc", Length: 3},
			{Alphabet: "crockford32", Length: 1, Scramble: true},
			{Alphabet: "digits", Length: 6, Scramble: true},
			{Alphabet: "base62", Length: 20, Scramble: true},
		}).Draw(t, "format")
		codec, _ := format.Codec()
		m.must(&PutCodeSpace{Name: "s", Format: format})
		used, usedCodes, frozen := map[string]bool{}, uint64(0), false
		grants := []*GrantRange{}

		code := func(index uint64) string { return string(codec.Append(nil, index)) }
		// Most texts are codes near the start of a range, where the picks fall too.
		text := rapid.OneOf(rapid.StringMatching("-{0,2}[abo0](zzzzzzzz)?[abO1]?"), rapid.Custom(func(t *rapid.T) string {
			size := newIndexSet(codec.Indexes()).rangeSize
			return code((rapid.Uint64Range(0, 3).Draw(t, "range")*size + rapid.Uint64Range(0, 40).Draw(t, "offset")) % codec.Indexes())
		}))
		use := func(text string, won bool) {
			canonical, _ := codec.Canonical(text)
			if won == used[canonical] {
				t.Fatalf("%q: won %t, though used is %t", text, won, used[canonical])
			}
			if _, isCode := codec.Index(canonical); isCode && won {
				usedCodes++
			}
			used[canonical] = true
		}
		// succeeds runs cmd, which must be refused for the first reason that holds, and then change nothing.
		succeeds := func(cmd Command, reason problem.Code) bool {
			before := m.spaceBytes()
			err := m.do(cmd)
			if reason == "" && err != nil || reason != "" && (!problem.Is(err, reason) || !bytes.Equal(before, m.spaceBytes())) {
				t.Fatalf("%T gave %v; want %q and, if refused, no change", cmd, err, reason)
			}
			return err == nil
		}
		when := func(holds bool, reason problem.Code) problem.Code {
			if holds {
				return reason
			}
			return ""
		}
		drawRefusal := func() problem.Code {
			return cmp.Or(when(frozen, problem.Frozen), when(usedCodes == codec.Indexes(), problem.Exhausted))
		}

		t.Repeat(map[string]func(*rapid.T){
			"grant": func(t *rapid.T) {
				cmd := &GrantRange{Name: "s", Node: rapid.StringMatching("[a-k]").Draw(t, "node")}
				if !succeeds(cmd, drawRefusal()) {
					return
				}
				for offset := range uint32(min(cmd.Size, 41)) {
					if text := code(cmd.First + uint64(offset)); cmd.Used.Contains(offset) != used[text] {
						t.Fatalf("the range and the model disagree on %q", text)
					}
				}
				grants = append(grants, cmd)
			},
			"take": func(t *rapid.T) {
				if len(grants) == 0 {
					t.Skip()
				}
				g := rapid.SampledFrom(grants).Draw(t, "grant")
				from := rapid.Int64Range(0, min(int64(g.Size)-1, 40)).Draw(t, "from")
				count := min(int64(g.Size)-from, rapid.Int64Range(1, 20).Draw(t, "count"))
				if g.Size < 4000 && rapid.IntRange(0, 9).Draw(t, "fill") == 9 {
					from, count = 0, int64(g.Size)
				}
				cmd := &TakeCodes{Name: "s", First: g.First, Picks: offsets(from, count)}
				if succeeds(cmd, drawRefusal()) {
					for _, pick := range cmd.Picks {
						_, lost := slices.BinarySearch(cmd.Lost, pick)
						use(code(g.First+uint64(pick)), !lost)
					}
				}
			},
			"claim twice": func(t *rapid.T) {
				cmd := &ClaimAlias{Name: "s", Alias: text.Draw(t, "alias"), Key: fmt.Sprint(m.index)}
				canonical, _ := codec.Canonical(cmd.Alias)
				if succeeds(cmd, cmp.Or(when(frozen, problem.Frozen), when(used[canonical], problem.AliasTaken))) {
					m.must(cmd)
					use(cmd.Alias, cmd.Replayed)
				}
			},
			"import twice": func(t *rapid.T) {
				cmd := &ImportCodes{Name: "s", Batch: fmt.Sprint(m.index), Codes: rapid.SliceOfN(text, 0, 5).Draw(t, "codes")}
				succeeds(&ImportCodes{Name: "s", Codes: append(slices.Clone(cmd.Codes), "a b")}, problem.Invalid)
				m.must(cmd)
				m.must(cmd)
				for position, text := range cmd.Codes {
					use(text, !slices.Contains(cmd.AlreadyUsed, uint32(position)))
				}
			},
			"look up": func(t *rapid.T) {
				cmd := &LookUpCode{Name: "s", Code: text.Draw(t, "code")}
				if m.must(cmd); cmd.Used != used[cmd.Canonical] {
					t.Fatalf("%q: used is %t", cmd.Code, cmd.Used)
				}
			},
			"freeze": func(t *rapid.T) {
				frozen = rapid.IntRange(0, 3).Draw(t, "frozen") == 3
				m.must(&Freeze{Name: "s", Frozen: frozen})
			},
			"restart": func(*rapid.T) { m.restart() },
			"": func(t *rapid.T) {
				cmd := &GetCodeSpace{Name: "s"}
				if m.must(cmd); cmd.Info.Used != usedCodes {
					t.Fatalf("used is %d; the model has %d", cmd.Info.Used, usedCodes)
				}
			},
		})
		m.restart()
	})
}

// Whatever the nodes took after a backup, a skip of that many covers it.
func TestRestoreCoversEveryPick(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := newIndexSet(1_000_000)
		saved := newIndexSet(live.capacity)
		// Imports fill part of the first ranges, so that few picks finish one.
		for range rapid.IntRange(0, 3).Draw(t, "imports") {
			first := rapid.Uint64Range(0, 12).Draw(t, "range") * live.rangeSize
			for index := first + 1; index < first+live.rangeSize; index++ {
				live.add(index)
				saved.add(index)
			}
		}
		var highest uint64
		for range rapid.IntRange(1, 30).Draw(t, "draws") {
			r := live.rangeFor(rapid.StringMatching("[a-l]").Draw(t, "node"), maxPosition)
			r.node = rapid.SampledFrom([]string{"a", "gone"}).Draw(t, "holder")
			count := rapid.SampledFrom([]int64{1, 1, int64(live.rangeSize)}).Draw(t, "count")
			live.addOffsets(r, offsets(0, count))
			highest = max(highest, live.start(r.number)+uint64(count)-1)
		}
		saved.burn(live.used - saved.used)
		if !saved.opened(highest) || len(saved.open) > 0 {
			t.Fatalf("index %d was picked, and the restore burns only up to %d", highest, saved.start(saved.cursor))
		}
	})
}

func TestSnapshotDoesNotGrowWithCodesIssued(t *testing.T) {
	m := newMachine(t)
	m.must(&PutCodeSpace{Name: "s", Format: CodeFormat{Alphabet: "base58", Length: 7, Scramble: true}})
	empty := len(m.spaceBytes())
	for range 5 {
		grant := &GrantRange{Name: "s", Node: "n1"}
		m.must(grant)
		m.must(&TakeCodes{Name: "s", First: grant.First, Picks: offsets(0, int64(grant.Size))})
	}
	if size := len(m.spaceBytes()); size != empty {
		t.Errorf("the snapshot went from %d bytes to %d", empty, size)
	}
}

func TestGuessOdds(t *testing.T) {
	info := CodeSpaceInfo{Format: CodeFormat{Alphabet: "base62", Length: 7, Scramble: true}, Capacity: 3521614606208, Used: 6_000_000_000}
	if got := fmt.Sprintf("%.0f", 1/info.GuessOdds()); got != "587" {
		t.Errorf("one guess in %s hits", got)
	}
	info = CodeSpaceInfo{Format: CodeFormat{Alphabet: "digits", Length: 20, Scramble: true}, Capacity: 1 << 63, Used: 1}
	if got := info.GuessOdds(); got != 1e-20 {
		t.Errorf("the odds in a space past 2^63 are %g", got)
	}
}
