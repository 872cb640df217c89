package fsm

import (
	"fmt"
	"testing"
)

// withLikeSequences has sequences of one format, of which only the last has issued.
func withLikeSequences(t testing.TB, count int) *machine {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	for i := range count {
		m.must(&PutSequence{Name: fmt.Sprintf("Shop%06d.bills", i), Start: 1, Step: 1, Max: -1, Format: "B-{id:4}"})
	}
	m.must(&Advance{Name: fmt.Sprintf("Shop%06d.bills", count-1), Past: 1})
	return m
}

func TestAnAnswerIsBoundedAndLeadsWithWhatIsInUse(t *testing.T) {
	m := withLikeSequences(t, visitsAtOnce+1)
	for question, want := range map[Question]string{
		{Text: "B-0001"}: "1 false Shop001000.bills used",
		{Text: "B-0002"}: "20 true Shop000000.bills unused",
		{Text: "B-0001", Generator: "shop000777"}: "1 false Shop000777.bills unused",
	} {
		answer, err := m.state.Identify(question)
		if err != nil || fmt.Sprint(len(answer.Matches), answer.More, " ", answer.Matches[0].Name, " ", answer.Matches[0].Verdict) != want {
			t.Errorf("%+v: %+v, want %s: %v", question, answer, want, err)
		}
	}
}

func BenchmarkIdentifyAmongAHundredThousand(b *testing.B) {
	m := withLikeSequences(b, 100_000)
	for name, text := range map[string]string{"formatted": "B-0001", "public ID": "3kTMd7Qx9Ab"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := m.state.Identify(Question{Text: text, Issuer: true}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	b.Run("troubles", func(b *testing.B) {
		for b.Loop() {
			m.state.Troubles("", m.header.NowMS)
		}
	})
}
