package client

import (
	"context"
	"net/url"
	"time"
)

// IdentifyOptions narrow a search. Every field may be left out.
type IdentifyOptions struct {
	// Tenant is what a format's hidden parts leave out. For a plain number it is the whole partition.
	Tenant string
	// Generator keeps the generators whose names contain it, in either case.
	Generator string
}

// Identified is all that a text may be.
type Identified struct {
	Matches []Match  `json:"matches"`           // the 20 likeliest, in that order
	More    bool     `json:"more"`              // there may be others
	Decoded *Decoded `json:"decoded,omitempty"` // if it is a UUID, a ULID, a TypeID or an ObjectID
	Limited bool     `json:"limited"`           // the token's role is monitor, which does not see who got what
}

// A Match is one thing that a text may be.
type Match struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	ReadAs string `json:"read_as"` // formatted, number, public_id, code or alias
	// Verdict is granted or skipped, if a ledger knows; or else used, unused, forgotten, well_formed or mistyped.
	Verdict     string    `json:"verdict"`
	Typo        string    `json:"typo,omitempty"`
	ID          *int64    `json:"id,omitempty,string"`
	Canonical   string    `json:"canonical,omitempty"` // of a code or an alias
	Partition   string    `json:"partition,omitempty"`
	HidesTenant bool      `json:"hides_tenant,omitempty"` // give the tenant to learn more
	Key         string    `json:"key,omitempty"`          // the idempotency key of its grant
	Skipped     string    `json:"skipped,omitempty"`      // start, advance or restore
	Time        time.Time `json:"time,omitzero"`          // when it was granted or skipped
	Decoded     *Decoded  `json:"decoded,omitempty"`      // of a snowflake
}

// Decoded is what an ID says about itself.
type Decoded struct {
	Format string           `json:"format"`
	Time   time.Time        `json:"time,omitzero"` // zero if the format holds none
	Fields map[string]int64 `json:"fields"`
}

// Identify says what a text is, whether it is mistyped, and who got it. The node tries it on
// every generator that the token reaches, so it is for people's questions, and not for each request of a program.
func (c *Client) Identify(ctx context.Context, text string, options IdentifyOptions) (Identified, error) {
	req := get("identify")
	req.Query = url.Values{"text": {text}}
	if options.Tenant != "" {
		req.Query.Set("tenant", options.Tenant)
	}
	if options.Generator != "" {
		req.Query.Set("generator", options.Generator)
	}
	return call[Identified](ctx, c, req)
}
