package report

import (
	"slices"
	"strconv"
	"strings"
)

// A Headline is one of the few figures that a user chooses by, as one run had it.
type Headline struct {
	What   string  `json:"what"` // with the unit
	Peer   string  `json:"peer"`
	Ours   float64 `json:"ours"`
	Theirs float64 `json:"theirs"`
}

// Headline notes the medians of ticketd and of a peer.
func (r *Report) Headline(what string, ours Series, peer string, theirs Series) {
	r.Headlines = append(r.Headlines, Headline{what, peer, ours.Median(), theirs.Median()})
}

// Headlines returns a table with the range of each headline over the runs that have it.
func Headlines(runs ...*Report) string {
	type figures struct {
		what, peer           string
		ours, theirs, ratios []float64
	}
	var rows []figures
	var commits []string
	for _, run := range runs {
		if len(run.Headlines) > 0 && !slices.Contains(commits, run.Commit) {
			commits = append(commits, run.Commit)
		}
		for _, h := range run.Headlines {
			i := slices.IndexFunc(rows, func(f figures) bool { return f.what == h.What && f.peer == h.Peer })
			if i < 0 {
				i, rows = len(rows), append(rows, figures{what: h.What, peer: h.Peer})
			}
			f := &rows[i]
			f.ours, f.theirs, f.ratios = append(f.ours, h.Ours), append(f.theirs, h.Theirs), append(f.ratios, h.Ours/h.Theirs)
		}
	}
	text := line("", "ticketd", "Compared with", "Theirs", "ticketd ÷ theirs", "Runs") + "|---|--:|---|--:|--:|--:|\n"
	for _, f := range rows {
		text += line(f.what, span(f.ours), f.peer, span(f.theirs), span(f.ratios)+"x", strconv.Itoa(len(f.ours)))
	}
	return text + "\nMeasured at commit " + strings.Join(commits, " and ") + ".\n"
}

// span returns the lowest and the highest value, or one number if they look the same.
func span(values []float64) string {
	low, high := Number(slices.Min(values)), Number(slices.Max(values))
	if low == high {
		return low
	}
	return low + "–" + high
}
