package client

import "context"

// Troubles is what needs attention among the generators that a token reaches.
type Troubles struct {
	ArchiveAway bool           `json:"archive_away"`
	Troubles    []TroubleGroup `json:"troubles"` // the most urgent first
}

// A TroubleGroup is all the generators that have one trouble.
type TroubleGroup struct {
	// Trouble is exhausted, frozen or running_out; or, while the archive is away, waits_for_archive, at_horizon or nears_horizon.
	Trouble string    `json:"trouble"`
	Count   int       `json:"count"`
	Worst   []Outlook `json:"worst"` // the ten most urgent
}

// An Outlook says how soon a generator stops issuing.
type Outlook struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Urgency is the share that is used, or more if time is short: 0.8 with 30 days left, 0.95 with one, and 1 once it has stopped.
	Urgency     float64  `json:"urgency"`
	Share       float64  `json:"share"`
	SecondsLeft *float64 `json:"seconds_left,omitempty"` // nil if the node knows no rate
	Partition   string   `json:"partition,omitempty"`    // the furthest, if it is known and the token may see it
}

// Troubles lists the generators that have stopped, or soon will.
func (c *Client) Troubles(ctx context.Context) (Troubles, error) {
	return call[Troubles](ctx, c, get("troubles"))
}
