package client

import (
	"context"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// TokenConfig says what a token may do.
type TokenConfig struct {
	Role   string `json:"role"`             // issue, monitor or admin
	Prefix string `json:"prefix,omitempty"` // of the names of the generators that it reaches; if empty, it reaches all
	// IDsPerHour is how many IDs and codes it may take at each node; 0 is no limit. See [ErrOverBudget].
	IDsPerHour int64 `json:"ids_per_hour,omitempty"`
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
		CreateOnly bool `json:"create_only,omitempty"` // with a budget, a PUT would otherwise change a token that exists
	}{config, config.IDsPerHour != 0}
	return call[Token](ctx, c, httpclient.Request{Method: http.MethodPut, Path: httpclient.Path("tokens", name), Body: body})
}

// SetTokenBudget changes the IDsPerHour of a token. 0 lifts its budget.
func (c *Client) SetTokenBudget(ctx context.Context, name string, idsPerHour int64) (Token, error) {
	body := map[string]int64{"ids_per_hour": idsPerHour}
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
