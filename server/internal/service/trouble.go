package service

import (
	"context"
	"math"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/access"
)

// An Outlook says how soon a generator stops issuing, whatever stops it.
type Outlook struct {
	Kind fsm.Kind `json:"kind"`
	Name string   `json:"name"`
	// Absent if it needs no attention. The last three arise only while the archive is away.
	Trouble string `json:"trouble,omitempty" enum:"exhausted,frozen,running_out,waits_for_archive,at_horizon,nears_horizon"`
	// The share that is used, or more if time is short: 0.8 with 30 days left, 0.95 with one, and 1 once it has stopped.
	Urgency     float64  `json:"urgency"`
	Share       float64  `json:"share"`                  // Used, from 0 to 1; of the furthest partition.
	SecondsLeft *float64 `json:"seconds_left,omitempty"` // Until it runs out or, with `nears_horizon`, meets its horizon.
	Partitioned bool     `json:"partitioned,omitempty"`
	Partition   string   `json:"partition,omitempty"` // The furthest, if it is known. Only for the role `issue` or `admin`.
}

func (b Browser) viewOutlook(o fsm.Outlook) Outlook {
	view := Outlook{
		Kind: o.Kind, Name: o.Name, Trouble: string(o.Trouble), Urgency: o.Urgency, Share: o.Share, Partitioned: o.Partitioned,
		SecondsLeft: onlyIf(!math.IsInf(o.SecondsLeft, 0), o.SecondsLeft),
	}
	if b.May(access.Issue) == nil { // a partition's name may be a customer's
		view.Partition = o.Partition
	}
	return view
}

// A TroubleGroup is all the generators that have one trouble.
type TroubleGroup struct {
	Trouble string    `json:"trouble"`
	Count   int       `json:"count"`
	Worst   []Outlook `json:"worst"` // The ten most urgent.
}

// Troubles is what needs attention among the generators that a token reaches.
type Troubles struct {
	ArchiveAway bool           `json:"archive_away"` // Ledgers, partitions, aliases and changes are refused until it is back.
	Troubles    []TroubleGroup `json:"troubles"`     // The most urgent first.
}

// Troubles does not wait for the journal, unlike a list: it is needed most while the archive is away, and it shows no ID.
func (b Browser) Troubles(ctx context.Context) (Troubles, error) {
	state, err := b.s.currentState(ctx)
	if err != nil {
		return Troubles{}, err
	}
	view := func(g fsm.TroubleGroup) TroubleGroup {
		return TroubleGroup{string(g.Trouble), g.Count, viewAll(g.Worst, b.viewOutlook)}
	}
	return Troubles{state.Archive().Away, viewAll(state.Troubles(b.Prefix(), b.s.config.Now().UnixMilli()), view)}, nil
}
