package fsm

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A Trouble is the reason why a generator needs attention.
type Trouble string

// The troubles. Of several, a generator has the first.
const (
	TroubleExhausted       Trouble = "exhausted"
	TroubleFrozen          Trouble = "frozen"
	TroubleWaitsForArchive Trouble = "waits_for_archive" // its draws need the journal, and the archive is away
	TroubleAtHorizon       Trouble = "at_horizon"        // the archive is away, and its headroom is used up
	TroubleNearsHorizon    Trouble = "nears_horizon"     // the archive is away, and its headroom is being used
	TroubleRunningOut      Trouble = "running_out"
)

// Urgencies are on the scale of the share that is used.
const (
	urgencyWarning  = 0.8 // 80% used, or a month left
	urgencyFrozen   = 0.9
	urgencyCritical = 0.95 // 95% used, or a day left

	daySeconds   = 24 * 60 * 60
	monthSeconds = 30 * daySeconds
)

// An Outlook says how soon a generator stops issuing, whatever its kind and whatever stops it.
type Outlook struct {
	Kind        Kind
	Name        string
	Trouble     Trouble // empty if it has none
	Urgency     float64 // from 0 to 1, which means that it has stopped
	Share       float64
	SecondsLeft float64 // infinite if no rate is known
	Partitioned bool
	Partition   string // the furthest that is open, if that is known
}

func (s *contents) outlookOf(g generator, nowMS int64) Outlook {
	b, u := g.base(), s.usageOf(g, nowMS)
	o := Outlook{Kind: b.kind, Name: b.name, Share: u.Share, SecondsLeft: math.Inf(1), Partitioned: u.Partitioned}
	if b.kind == Snowflakes {
		o.SecondsLeft = max(float64(u.ExpiresMS-nowMS)/1000, 0)
	} else if u.Forecast.Known {
		o.SecondsLeft = u.Forecast.SecondsLeft
	}
	if seq, ok := g.(*sequence); ok {
		o.Partition = seq.fullest.name
	}
	o.Urgency = max(o.Share, urgencyOfTime(o.SecondsLeft))

	bounded := s.archive.Away && u.Bounded
	refused := s.wants[generatorID{b.kind, b.name}].horizon > b.horizon // what is left is less than a caller asks for
	switch {
	case b.retired:
		o.Urgency = 0
	case o.Share == 1:
		o.Trouble = TroubleExhausted
	case b.frozen:
		o.Trouble, o.Urgency = TroubleFrozen, max(o.Urgency, urgencyFrozen)
	case s.archive.Away && u.Journalled:
		o.Trouble, o.Urgency = TroubleWaitsForArchive, 1
	case bounded && (u.BeforeHorizon == 0 || refused || b.recorded == 0):
		o.Trouble, o.Urgency = TroubleAtHorizon, 1
	case bounded && u.SecondsToHorizon() < o.SecondsLeft:
		// It stays short of critical, because a day's headroom is the default and the archive may soon be back.
		o.Trouble, o.SecondsLeft = TroubleNearsHorizon, u.SecondsToHorizon()
		o.Urgency = max(o.Urgency, urgencyWarning+(urgencyFrozen-urgencyWarning)/(1+o.SecondsLeft/daySeconds))
	case o.Urgency >= urgencyWarning:
		o.Trouble = TroubleRunningOut
	}
	return o
}

func urgencyOfTime(secondsLeft float64) float64 {
	switch {
	case secondsLeft < daySeconds:
		return 1 - (1-urgencyCritical)*secondsLeft/daySeconds
	case secondsLeft < monthSeconds:
		return urgencyWarning + (urgencyCritical-urgencyWarning)*(monthSeconds-secondsLeft)/(monthSeconds-daySeconds)
	}
	return 0
}

// namedInTrouble is how many generators a TroubleGroup describes.
const namedInTrouble = 10

// A TroubleGroup is all the generators that have one trouble.
type TroubleGroup struct {
	Trouble Trouble
	Count   int
	Worst   []Outlook // the ten most urgent
}

// Troubles returns what needs attention among the generators that a token's prefix reaches, the most urgent first.
func (s *State) Troubles(reach string, nowMS int64) []TroubleGroup {
	var groups []TroubleGroup
	s.visitWithin(reach, func(g generator) {
		o := s.outlookOf(g, nowMS)
		if o.Trouble == "" {
			return
		}
		i := slices.IndexFunc(groups, func(group TroubleGroup) bool { return group.Trouble == o.Trouble })
		if i < 0 {
			i, groups = len(groups), append(groups, TroubleGroup{Trouble: o.Trouble})
		}
		group := &groups[i]
		at, _ := slices.BinarySearchFunc(group.Worst, o, mostUrgentFirst)
		group.Count++
		group.Worst = slices.Insert(group.Worst, at, o)[:min(group.Count, namedInTrouble)]
	})
	slices.SortFunc(groups, func(a, b TroubleGroup) int { return mostUrgentFirst(a.Worst[0], b.Worst[0]) })
	return groups
}

func mostUrgentFirst(a, b Outlook) int {
	return cmp.Or(cmp.Compare(b.Urgency, a.Urgency), strings.Compare(a.Name, b.Name))
}

// visitWithin is visit for the generators that a token's prefix reaches.
func (s *State) visitWithin(reach string, read func(generator)) {
	for _, kind := range []Kind{Sequences, CodeSpaces, Snowflakes} {
		s.visitKind(kind, reach, func(g generator) {
			if Reaches(reach, g.base().name) {
				read(g)
			}
		})
	}
}

// nameContains ignores letter case.
func nameContains(name, part string) bool {
	return part == "" || strings.Contains(strings.ToLower(name), strings.ToLower(part))
}
