package httpapi

import (
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
)

func (c *call) authenticate() error {
	err := c.checkOrigin()
	if err == nil && !c.api.Service.ChecksTokens() {
		err = c.checkHost()
	}
	if err != nil {
		return err
	}
	c.caller, err = c.api.Service.Authenticate(c.context(), c.bearer())
	if problem.Is(err, problem.Unauthorized) {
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
		"this node has no --admin-token-file, so to keep web pages out "+
			"it answers to its IP address, localhost and its --advertise name, but not to %.100q", host)
}
