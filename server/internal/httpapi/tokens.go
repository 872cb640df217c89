package httpapi

import (
	"net/http"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/usertext"
	"github.com/ticketd/ticketd/server/internal/service"
)

type tokenView struct {
	Name       string    `json:"name"`
	Role       fsm.Role  `json:"role"`
	Prefix     string    `json:"prefix"`
	IDsPerHour int64     `json:"ids_per_hour,omitempty"`
	Created    time.Time `json:"created"`
	Expires    time.Time `json:"expires,omitzero"`
	Secret     string    `json:"token,omitempty"`
	Warning    string    `json:"warning,omitempty"`
}

func viewToken(token fsm.Token) tokenView {
	view := tokenView{Name: token.Name, Role: token.Role, Prefix: token.Prefix, IDsPerHour: token.IDsPerHour, Created: time.Unix(token.CreatedMS/1000, 0).UTC()}
	if token.ExpiresMS != 0 {
		view.Expires = time.UnixMilli(token.ExpiresMS).UTC()
	}
	return view
}

func putToken(c *call, operator service.Operator) error {
	config := service.TokenConfig{Role: fsm.Role(c.text("role")), Prefix: c.text("prefix"), CreateOnly: c.flag("create_only")}
	if p, ok := c.param("ids_per_hour"); ok {
		config.IDsPerHour = new(c.parseInteger(p, 0, maxExact))
	}
	if c.given("expires") {
		expires, err := usertext.Expiry(c.text("expires"))
		if config.Expires = &expires; err != nil {
			c.invalid("expires %v", err)
		}
	}
	if config.IDsPerHour == nil && config.Expires == nil {
		c.require("role")
	}
	if c.err != nil {
		return c.err
	}
	token, secret, err := operator.PutToken(c.context(), c.segment("{token}"), config, c.callerLeft)
	if err != nil {
		return err
	}
	view := viewToken(token)
	if view.Secret = secret; !c.api.Service.ChecksTokens() {
		view.Warning = "this node has no --admin-token-file, so it checks no tokens"
	}
	if secret == "" {
		return reply(c, http.StatusOK, view)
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
