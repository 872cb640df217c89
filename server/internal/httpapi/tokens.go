package httpapi

import (
	"net/http"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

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

func createToken(c *call, operator service.Operator) error {
	c.require("role")
	role, prefix := fsm.Role(c.text("role")), c.text("prefix")
	if c.err != nil {
		return c.err
	}
	token, secret, err := operator.CreateToken(c.context(), c.segment("{token}"), role, prefix)
	if err != nil {
		return err
	}
	view := viewToken(token)
	if view.Secret = secret; !c.api.Service.ChecksTokens() {
		view.Warning = "this node has no --admin-token-file, so it checks no tokens"
	}
	return reply(c, http.StatusCreated, view)
}

func revokeToken(c *call, operator service.Operator) error {
	return c.noContent(operator.RevokeToken(c.context(), c.segment("{token}"), c.callerLeft))
}

func listTokens(c *call, operator service.Operator) error {
	return show(c, func(tokens []fsm.Token) map[string][]tokenView {
		return map[string][]tokenView{"tokens": viewAll(tokens, viewToken)}
	})(operator.Tokens(c.context()))
}
