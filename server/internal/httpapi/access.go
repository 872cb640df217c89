package httpapi

import (
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
)

// A handler is given the proof that its caller has passed an access check of the service's.
type handler[A any] = func(*call, A) error

func asAnyone(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		if err := c.parse(); err != nil {
			return err
		}
		return handle(c)
	}
}

func asReader(h handler[service.Reader]) func(*call) error     { return named(service.Caller.Reader, h) }
func asIssuer(h handler[service.Issuer]) func(*call) error     { return named(service.Caller.Issuer, h) }
func asAdmin(h handler[service.Admin]) func(*call) error       { return named(service.Caller.Admin, h) }
func asBrowser(h handler[service.Browser]) func(*call) error   { return as(service.Caller.Browser, h) }
func asOperator(h handler[service.Operator]) func(*call) error { return as(service.Caller.Operator, h) }

// as runs the check for a route that names no generator.
func as[A any](check func(service.Caller) (A, error), handle handler[A]) func(*call) error {
	return named(func(caller service.Caller, _ string) (A, error) { return check(caller) }, handle)
}

// named runs the check before it reads the body, so that a request without access costs little.
func named[A any](check func(service.Caller, string) (A, error), handle handler[A]) func(*call) error {
	return func(c *call) error {
		if err := c.authenticate(); err != nil {
			return err
		}
		access, err := check(c.caller, c.segment("{name}"))
		if err == nil {
			err = c.parse()
		}
		if err != nil {
			return err
		}
		return handle(c, access)
	}
}

func (c *call) authenticate() (err error) {
	if err = c.checkOrigin(); err == nil && !c.api.Service.ChecksTokens() {
		err = c.checkHost()
	}
	if err != nil {
		return err
	}
	if c.caller, err = c.api.Service.Authenticate(c.context(), c.bearer()); problem.Is(err, problem.Unauthorized) {
		c.setHeader("WWW-Authenticate", `Bearer realm="ticketd"`)
	}
	return err
}

func (c *call) bearer() string {
	scheme, token, _ := strings.Cut(c.header("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// checkOrigin refuses what a browser sends for another origin's page. Unlike
// http.CrossOriginProtection it covers GET, which can start a backup.
func (c *call) checkOrigin() error {
	switch site, origin := c.header("Sec-Fetch-Site"), c.header("Origin"); {
	case site == "same-origin", site == "none", site == "" && origin == "":
		return nil
	case site == "": // browsers send it only to localhost and over TLS
		if u, err := url.Parse(origin); err == nil && strings.EqualFold(u.Host, c.host()) {
			return nil
		}
	}
	return problem.New(problem.Forbidden, "a web page on another origin may not call this API; call it from your server")
}

// checkHost defends a node that has no tokens against DNS rebinding, in which a
// hostile page points its own domain at the node, and so shares its origin.
func (c *call) checkHost() error {
	host := c.host()
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return nil
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") || strings.EqualFold(host, c.api.Hostname) {
		return nil
	}
	// A browser adds Origin to every request that could change something.
	if c.api.AnyHostname && c.header("Origin") == "" {
		return nil
	}
	return problem.New(problem.Forbidden,
		"this node has no --admin-token-file, so to keep web pages out it answers to its IP address, localhost and its --advertise name, but not to %.100q", host)
}
