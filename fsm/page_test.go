package fsm

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/ticketd/ticketd/internal/codec"
)

func TestPagesAreBoundedInBytesAndMissNothing(t *testing.T) {
	m := newMachine(t)
	var want, got []string
	for i, words := range []int{2000, 2000, 0, 700, 700, 700, 0, 2000, 1} {
		put := &PutCodeSpace{Name: fmt.Sprint("s", i), Format: CodeFormat{Alphabet: "base58", Length: 7}, SetBlockedWords: true}
		for word := range words {
			put.BlockedWords = append(put.BlockedWords, fmt.Sprintf("%064d", word))
		}
		put.Reserved, want = put.BlockedWords, append(want, put.Name)
		m.must(put)
	}
	for page := (Page{Limit: 100}); ; {
		cmd := &ListCodeSpaces{Page: page}
		m.must(cmd)
		if size := len(codec.Append(nil, cmd.reply)); size > maxPageBytes+2*maxNameLength || len(cmd.Infos) == 0 {
			t.Fatalf("a page of %d spaces has %d bytes", len(cmd.Infos), size)
		}
		for _, info := range cmd.Infos {
			got = append(got, info.Name)
		}
		if page.After = cmd.NextPage; page.After == "" {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages list %v, want %v", got, want)
	}
}

func TestAPageOfSequencesIsNeverShortAndUsagesMissNone(t *testing.T) {
	m := newMachine(t)
	const count = max(MaxPageLimit, visitsAtOnce) + 1
	for i := range count {
		m.must(&PutSequence{Name: fmt.Sprintf("%0*d", maxNameLength, i), Start: 1 << 62, Step: maxExact, Max: math.MaxInt64, MaxBlock: maxExact, KeepKeys: MaxKeepKeys})
	}
	cmd := &ListSequences{Page: Page{Limit: MaxPageLimit}}
	if m.must(cmd); len(cmd.Infos) != MaxPageLimit || cmd.NextPage != cmd.Infos[MaxPageLimit-1].Name {
		t.Errorf("the page has %d sequences and goes on after %q", len(cmd.Infos), cmd.NextPage)
	}
	if usages, _ := m.state.Usages(0); len(usages) != count {
		t.Errorf("there are %d usages of %d sequences", len(usages), count)
	}
}
