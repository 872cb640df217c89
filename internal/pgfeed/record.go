package pgfeed

import (
	"encoding/json"
	"slices"
	"strings"
)

// A record is a line of JSON in a sequence's comment. Unlike a table of ours, a comment follows its
// sequence through a rename and pg_dump -t, and no publication replicates it.
type record struct {
	Name   string `json:"name"`             // of ticketd's sequence
	Prefix string `json:"prefix,omitempty"` // with which it was adopted
	Owner  string `json:"owner"`            // anywhere else, the record is a copy; see sequence.owner

	// First and Last are the block. While a sequence is being adopted it has none: First is then 0,
	// and Last is the highest key that its cap allows.
	First int64 `json:"first"`
	Last  int64 `json:"last"`

	// From is where the sequence stood at SinceMS, when it was last fed. They give its rate.
	From    int64 `json:"from"`
	SinceMS int64 `json:"since"`

	// Vacate tells every shard to leave a block that starts at or below it, because keys in that block
	// may be in use elsewhere. It is recorded so that the work is finished if its feeder dies halfway.
	Vacate int64 `json:"vacate,omitempty"`

	OwnMax int64 `json:"max,omitempty"` // the MAXVALUE that it had before, unless that was its type's

	// FreezeAt marks a release that has begun. If ticketd's sequence is frozen with this as its next ID, it is frozen for this database.
	FreezeAt int64 `json:"freeze_at,omitempty"`
}

const recordMark = "ticketd: "

func (r *record) hasBlock() bool { return r.First > 0 }

func (r *record) overlaps(other *record) bool {
	return r.hasBlock() && other.hasBlock() && r.First <= other.Last && other.First <= r.Last
}

// parseComment returns a comment's record, if it has one, and the rest, which is the user's.
func parseComment(comment string) (*record, string) {
	lines := strings.Split(comment, "\n")
	for i, line := range slices.Backward(lines) {
		text, marked := strings.CutPrefix(line, recordMark)
		var r record
		if marked && json.Unmarshal([]byte(text), &r) == nil && r.Name != "" && r.Owner != "" && r.First >= 0 {
			return &r, strings.Join(slices.Delete(lines, i, i+1), "\n")
		}
	}
	return nil, comment
}

// withRecord returns the comment with r in place of its record, or with none if r is nil.
func withRecord(comment string, r *record) string {
	_, users := parseComment(comment)
	if r == nil {
		return users
	}
	text, _ := json.Marshal(r) // it has no field that could fail
	if users == "" {
		return recordMark + string(text)
	}
	return users + "\n" + recordMark + string(text)
}
