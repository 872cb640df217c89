package client

import (
	"context"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// TokenConfig says what a token may do.
type TokenConfig struct {
	Role   string `json:"role"`             // issue, monitor, backup or admin
	Prefix string `json:"prefix,omitempty"` // of the names of the generators that it reaches; if empty, it reaches all
	// IDsPerHour is how many IDs and codes it may take at each node; 0 is no limit. See [ErrOverBudget].
	IDsPerHour int64 `json:"ids_per_hour,omitempty"`
	// Expires is from when it is refused; the zero time is never.
	Expires time.Time `json:"expires,omitzero"`
}

// Token describes a token. Only [Client.CreateToken] fills in Secret and Warning.
type Token struct {
	Name string `json:"name"`
	TokenConfig
	Created time.Time `json:"created"`
	Secret  string    `json:"token,omitempty"`   // for [WithToken]
	Warning string    `json:"warning,omitempty"` // such as that the node checks no tokens
}

// CreateToken creates a token, whose secret is never shown again. After
// [ErrOutcomeUnknown] the secret is lost: revoke the token and create it anew.
func (c *Client) CreateToken(ctx context.Context, name string, config TokenConfig) (Token, error) {
	body := struct {
		TokenConfig
		CreateOnly bool `json:"create_only"` // a PUT would otherwise confirm a token that exists, with no secret
	}{config, true}
	return call[Token](ctx, c, httpclient.Request{Method: http.MethodPut, Path: httpclient.Path("tokens", name), Body: body})
}

// A TokenChange is what may change in a token. What is nil stays as it is.
type TokenChange struct {
	IDsPerHour *int64     // 0 lifts its budget
	Expires    *time.Time // the zero time is never
}

// UpdateToken changes a token that exists, also one that has expired.
func (c *Client) UpdateToken(ctx context.Context, name string, change TokenChange) (Token, error) {
	body := struct {
		IDsPerHour *int64 `json:"ids_per_hour,omitempty"`
		Expires    string `json:"expires,omitempty"`
	}{IDsPerHour: change.IDsPerHour}
	if change.Expires != nil {
		body.Expires = change.Expires.Format(time.RFC3339Nano)
		if change.Expires.IsZero() {
			body.Expires = "never"
		}
	}
	return call[Token](ctx, c, httpclient.Request{Method: http.MethodPut, Path: httpclient.Path("tokens", name), Body: body})
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	reply, err := call[struct{ Tokens []Token }](ctx, c, get("tokens"))
	return reply.Tokens, err
}

// RevokeToken ends a token on every node.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.send(ctx, httpclient.Request{Method: http.MethodDelete, Path: httpclient.Path("tokens", name)})
}
