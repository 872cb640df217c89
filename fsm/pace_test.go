package fsm

import (
	"fmt"
	"math"
	"testing"
	"time"
)

// draw takes a block of the sequence "s" after each of some pauses.
func (m *machine) draw(size int64, times int, pause time.Duration) {
	for range times {
		m.header.NowMS += pause.Milliseconds()
		m.must(&Grant{Name: "s", Size: size})
	}
}

func TestTheForecastFollowsDemandAlone(t *testing.T) {
	const size, unknown = 1_000_000_000, 0
	steady := func(m *machine) { m.draw(600, 30, time.Minute) } // 10 a second
	for name, c := range map[string]struct {
		history   func(*machine)
		perSecond float64
	}{
		"unused":            {func(*machine) {}, unknown},
		"steady":            {steady, 10},
		"under a minute":    {func(m *machine) { m.draw(600, 5, time.Second) }, unknown},
		"one large block":   {func(m *machine) { m.draw(1_000_000, 1, 0); m.header.NowMS += 120_000 }, unknown},
		"one block a day":   {func(m *machine) { m.draw(864_000, 4, 24*time.Hour); m.header.NowMS += 120_000 }, 10},
		"slowed down":       {func(m *machine) { m.draw(60_000, 30, time.Minute); steady(m) }, 10},
		"busy after a lull": {func(m *machine) { steady(m); m.draw(1, 1, 1000*time.Hour); m.draw(6000, 2, time.Minute) }, 100},
		"one large block after a refusal": {func(m *machine) {
			_ = m.do(&Grant{Name: "s", Size: size + 1, Key: "too large"})
			m.draw(1_000_000, 1, 0)
			m.header.NowMS += 120_000
		}, unknown},
		"advanced": {func(m *machine) {
			steady(m)
			m.must(&Advance{Name: "s", Past: size / 2})
			m.draw(600, 2, time.Minute)
		}, 10},
		"just restored":  {func(m *machine) { steady(m); m.skip(size / 2) }, unknown},
		"restored":       {func(m *machine) { steady(m); m.skip(size / 2); m.elect(); m.draw(600, 3, time.Minute) }, 10},
		"clock set back": {func(m *machine) { steady(m); m.header.NowMS -= 86_400_000; m.draw(600, 3, time.Minute) }, 10},
		"retired":        {func(m *machine) { steady(m); m.must(&Retire{Kind: Sequences, Name: "s"}) }, unknown},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: size})
			c.history(m)
			get := &GetSequence{Name: "s"}
			m.must(get)
			// The machine applies hours of entries in an instant, as a replay does.
			got, want := m.state.Forecast(Sequences, "s", m.header.NowMS), float64(get.Info.Remaining)/c.perSecond
			if got.Known != (c.perSecond != unknown) || got.Known && math.Abs(got.SecondsLeft/want-1) > 0.01 {
				t.Errorf("the forecast is %+v, want %.0f s", got, want)
			}
		})
	}
}

func TestAdvancedPartitionsAndImportedCodesAreNoDemand(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: 1000, Partitioned: true})
	m.must(&PutCodeSpace{Name: "c", Format: CodeFormat{Characters: "0123456789", Length: 3}})
	for minute := range 5 {
		m.header.NowMS += 60_000
		m.must(&Grant{Name: "s", Partition: "p", Size: 1})
		m.must(&AdvancePartitions{Name: "s", Past: []LastID{{Partition: "p", ID: 100 * int64(minute+1)}}})
		m.must(&ClaimAlias{Name: "c", Alias: fmt.Sprint(100 + minute)})
		m.must(&ImportCodes{Name: "c", Codes: []string{fmt.Sprint(200 + minute), fmt.Sprint(300 + minute)}})
	}
	usages, _ := m.state.Usages(m.header.NowMS)
	for i, minutes := range []float64{985, 500} { // each uses one a minute
		if u := usages[i]; math.Abs(u.Forecast.SecondsLeft-60*minutes) > 1 {
			t.Errorf("%s: %+v, want %v minutes", u.Kind, u.Forecast, minutes)
		}
	}
}
