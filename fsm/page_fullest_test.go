package fsm

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ticketd/ticketd/internal/problem"
)

// The machine is at the first format, as a cluster is until its upgrade is finished.
func TestTheFullestComeFirstAcrossAllPages(t *testing.T) {
	const count = 2*visitsAtOnce + 500
	m := newMachine(t)
	want := make([]string, count)
	for i := range count {
		name, place := fmt.Sprintf("t.%04d", i), i*7%count
		m.must(&PutSequence{Name: name, Start: 1, Step: 1, Max: count})
		m.must(&Advance{Name: name, Past: int64(count - place)})
		want[place] = name
	}
	for _, outside := range []string{"t", "u"} {
		m.must(&PutSequence{Name: outside, Start: 1, Step: 1, Max: 1})
	}
	m.must(&Retire{Kind: Sequences, Name: want[1]})
	want = slices.Concat(want[:1], want[2:], want[1:2])

	var got []string
	for page := (Page{Prefix: "t.", Limit: 300}); len(got) <= count; {
		listing, err := m.state.FullestSequences(page, m.header.NowMS)
		if err != nil || listing.Total != count || len(listing.Infos) > 300 {
			t.Fatalf("a page has %d of %d: %v", len(listing.Infos), listing.Total, err)
		}
		for _, info := range listing.Infos {
			got = append(got, info.Name)
		}
		if page.After = listing.Next; page.After == "" {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages list %v, want %v", got, want)
	}
}

func TestSnowflakesDoNotOvertakeAPageAsTimePasses(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"a", "b"} {
		m.must(&PutSnowflake{Name: name, Definition: SnowflakeDefinition{Bits: "time:41,worker:10,sequence:12", EpochMS: 1_700_000_000_000, TickMS: 1, MaxTTLMS: 60_000}})
	}
	first, _ := m.state.FullestSnowflakes(Page{Limit: 1}, m.header.NowMS)
	second, err := m.state.FullestSnowflakes(Page{Limit: 1, After: first.Next}, m.header.NowMS+5000)
	if err != nil || len(second.Infos) != 1 || second.Infos[0].Name != "b" || second.Next != "" {
		t.Errorf("the second page is %+v: %v", second, err)
	}
}

func TestAPageByFullnessNeedsACursorOfItsOwnKind(t *testing.T) {
	for _, after := range []string{"orders", "1~0.5", "1~NaN~a", "1~2~a", "x~0.5~a", "1~0.5~a b"} {
		if _, err := New().FullestSequences(Page{Limit: 1, After: after}, 0); !problem.Is(err, problem.Invalid) {
			t.Errorf("%q: %v", after, err)
		}
	}
}

func BenchmarkFullestOfAHundredThousand(b *testing.B) {
	m := newMachine(b)
	for i := range 100_000 {
		m.must(&PutSequence{Name: fmt.Sprintf("s%06d", i), Start: 1, Step: 1, Max: 200_000})
		m.must(&Advance{Name: fmt.Sprintf("s%06d", i), Past: int64(i)})
	}
	for b.Loop() {
		if _, err := m.state.FullestSequences(Page{Limit: 100}, m.header.NowMS); err != nil {
			b.Fatal(err)
		}
	}
}
