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
	return call[Token](ctx, c, httpclient.Request{Method: http.MethodPut, Path: httpclient.Path("tokens", name), Body: config})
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
