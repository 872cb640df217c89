package httpapi

import (
	"net/http"
	"slices"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/auth"
)

func init() {
	register(
		route{method: "PUT", path: "/v1/tokens/{token}", params: []string{"role", "prefix"}, key: keyRefused, handle: createToken},
		route{method: "DELETE", path: "/v1/tokens/{token}", handle: revokeToken},
		route{method: "GET", path: "/v1/tokens", handle: listTokens},
	)
}

type tokenView struct {
	Name    string    `json:"name"`
	Role    fsm.Role  `json:"role"`
	Prefix  string    `json:"prefix"`
	Created time.Time `json:"created"`
	Secret  string    `json:"token,omitempty"`
	Warning string    `json:"warning,omitempty"`
}

func viewToken(token fsm.Token) tokenView {
	return tokenView{Name: token.Name, Role: token.Role, Prefix: token.Prefix, Created: time.Unix(token.CreatedMS/1000, 0).UTC()}
}

func createToken(c *call) error {
	c.require("role")
	secret, hash := auth.NewSecret()
	put := &fsm.PutToken{Token: fsm.Token{Name: c.segment("{token}"), Role: fsm.Role(c.text("role")), Prefix: c.text("prefix"), Hash: hash}}
	// A node that has the token in its own state needs no leader to accept it.
	if err := c.doEverywhere(put); err != nil {
		return err
	}
	view := viewToken(put.Token)
	view.Secret = secret
	if c.api.Guard == nil {
		view.Warning = "this node has no --admin-token-file, so it checks no tokens"
	}
	return reply(c, http.StatusCreated, view)
}

func revokeToken(c *call) error {
	list := new(fsm.ListTokens)
	if err := c.do(list); err != nil {
		return err
	}
	at := slices.IndexFunc(list.Tokens, func(token fsm.Token) bool { return token.Name == c.segment("{token}") })
	if at < 0 {
		// The name is not echoed: someone may have given the secret in its place.
		return problem.New(problem.NotFound, "there is no token of that name; `ticketd token list` shows the names")
	}
	if c.callerLeft() { // the name may have gone to another token since
		return errCallerLeft
	}
	// A node too far behind to apply it within this wait hears of it through Guard.Watch.
	if err := c.doEverywhere(&fsm.RevokeToken{Hash: list.Tokens[at].Hash}); err != nil {
		return err
	}
	return c.noContent()
}

func listTokens(c *call) error {
	list := new(fsm.ListTokens)
	if err := c.do(list); err != nil {
		return err
	}
	return replyPage(c, "tokens", list.Tokens, "", viewToken)
}
