package service

import (
	"context"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
)

// maxIdentified is the most bytes of a text. The longest format with the longest partition has fewer.
const maxIdentified = 512

// An IdentifyQuery has a text whose origin is not known.
type IdentifyQuery struct {
	Text      string `json:"text" required:"true" max:"512"` // An invoice number, a code, an alias, a public ID or any other ID.
	Tenant    string `json:"tenant" max:"256"`               // What a format's `hidden_parts` leave out. For a plain number, its partition.
	Generator string `json:"generator" max:"128"`            // Only the generators whose names contain this, in either case.
}

// A Match is one thing that a text may be.
type Match struct {
	Kind    fsm.Kind `json:"kind"`
	Name    string   `json:"name"`
	Reading string   `json:"read_as" enum:"formatted,number,public_id,code,alias"`
	// Only a ledger knows `granted` and `skipped`. `used` is issued, burned or in a node's memory. `well_formed` says nothing of use.
	Verdict     string           `json:"verdict" enum:"granted,skipped,used,unused,forgotten,well_formed,mistyped"`
	Typo        string           `json:"typo,omitempty"` // What is wrong, if it is mistyped.
	ID          *int64           `json:"id,omitempty,string"`
	Canonical   string           `json:"canonical,omitempty"` // Of a code or an alias: the form to store and compare.
	Partition   string           `json:"partition,omitempty"`
	HidesTenant bool             `json:"hides_tenant,omitempty"` // Give `tenant` to learn more.
	Key         string           `json:"key,omitempty"`          // The idempotency key of its grant.
	Skipped     string           `json:"skipped,omitempty" enum:"start,advance,restore"`
	Time        string           `json:"time,omitempty"`    // When it was granted or skipped.
	Decoded     *formats.Decoded `json:"decoded,omitempty"` // Of a snowflake.
}

// Identified is all that a text may be.
type Identified struct {
	Matches []Match          `json:"matches"`           // The 20 likeliest, in that order.
	More    bool             `json:"more"`              // There may be others. Give `tenant` or `generator`.
	Decoded *formats.Decoded `json:"decoded,omitempty"` // If it is a UUID, a ULID, a TypeID or an ObjectID.
	// The role is `monitor`, so partitions, ledgers, the codes in use and public IDs were left out.
	Limited bool `json:"limited"`
}

// Identify tries a text on every generator that the caller may see. It tells no more than the caller could ask of each.
func (b Browser) Identify(ctx context.Context, query IdentifyQuery) (Identified, error) {
	text := strings.TrimSpace(query.Text)
	if text == "" || len(text) > maxIdentified {
		return Identified{}, problem.New(problem.Invalid, "text must have 1 to %d bytes, apart from the spaces around it", maxIdentified)
	}
	question := fsm.Question{
		Text: text, Tenant: strings.TrimSpace(query.Tenant), Generator: strings.TrimSpace(query.Generator),
		Reach: b.Prefix(), Issuer: b.May(access.Issue) == nil, NowMS: b.s.config.Now().UnixMilli(),
	}
	answer, err := b.ask(ctx, question)
	if err != nil {
		return Identified{}, err
	}
	names := map[fsm.Kind][]string{}
	for _, m := range answer.Matches {
		names[m.Kind] = append(names[m.Kind], m.Name)
	}
	for kind, shown := range names {
		if err := b.s.awaitJournal(ctx, kind, shown...); err != nil {
			return Identified{}, err
		}
	}
	decoded, err := formats.Decode(tidy(text), "", "", "")
	return Identified{viewAll(answer.Matches, viewMatch), answer.More, onlyIf(err == nil, decoded), !question.Issuer}, nil
}

// ask tries the text as it came, since a format may have any character in it, and then tidied.
func (b Browser) ask(ctx context.Context, question fsm.Question) (answer fsm.Answer, err error) {
	state, err := b.s.currentState(ctx)
	if err != nil {
		return answer, err
	}
	if err := b.Confirm(ctx); err != nil { // it may decrypt
		return answer, err
	}
	slot, err := b.Admit(ctx, access.PartitionLists, "")
	if err != nil {
		return answer, err
	}
	defer slot.Release()
	tidied := question
	tidied.Text, tidied.Tenant = tidy(question.Text), tidy(question.Tenant)
	answer, err = state.Identify(question)
	if err != nil || answer.InUse || tidied == question {
		return answer, err
	}
	second, err := state.Identify(tidied)
	if len(second.Matches) > 0 {
		return second, err
	}
	return answer, err
}

// tidy undoes what mail and PDF files do to a text: quotes, other dashes and spaces, invisible marks and wide letters.
func tidy(text string) string {
	text = strings.Map(func(c rune) rune {
		switch {
		case unicode.Is(unicode.Dash, c):
			return '-'
		case unicode.Is(unicode.Cf, c):
			return -1
		}
		return c
	}, norm.NFKC.String(text))
	return strings.TrimFunc(text, func(c rune) bool { return unicode.IsSpace(c) || unicode.Is(unicode.Quotation_Mark, c) })
}

func viewMatch(m fsm.Match) Match {
	view := Match{
		Kind: m.Kind, Name: m.Name, Reading: string(m.Reading), Verdict: string(m.Verdict), Typo: m.Typo,
		ID: onlyIf(m.ID >= 0, m.ID), Canonical: m.Text, Partition: m.Partition, HidesTenant: m.HidesTenant,
	}
	if row := m.Row; row != nil {
		view.Key, view.Skipped, view.Time = row.Key, skipNames[row.Outcome], time.UnixMilli(row.TimeMS).UTC().Format(formats.TimeFormat)
	}
	if m.Layout != nil {
		decoded, err := formats.DecodeSnowflake(strconv.FormatInt(m.ID, 10), m.Layout)
		view.Decoded = onlyIf(err == nil, decoded)
	}
	return view
}
