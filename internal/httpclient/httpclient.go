// Package httpclient calls ticketd's HTTP API on whichever node of a cluster answers.
// It knows no route: package client does, and like it this imports only the
// standard library.
//
// A request is sent again only if the last attempt is known to have changed
// nothing, or if the request says that a repeat does no harm.
package httpclient

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

const (
	// DefaultTimeout bounds a call with all its attempts.
	DefaultTimeout = 15 * time.Second

	defaultPort  = "7400"
	dialTimeout  = 3 * time.Second
	maxIdleConns = 256 // for each node
	maxIdleTime  = 50 * time.Second
)

// Config describes a cluster and how to reach it.
type Config struct {
	// Addrs are URLs or host:port pairs. An entry may hold several, with commas.
	Addrs []string
	Token string
	// TLS and CAFile each make https the scheme of an address that has none.
	TLS    *tls.Config
	CAFile string
	// Timeout bounds each call. Zero means DefaultTimeout.
	Timeout time.Duration
	// Patience is how long a call keeps returning to nodes that have already
	// failed it. Zero means until the call times out.
	Patience time.Duration
	// Wrap, if set, is given the Caller's own transport and returns the one to use.
	Wrap func(http.RoundTripper) http.RoundTripper
	// Logger, if set, is told of each attempt that fails.
	Logger *slog.Logger
}

// Caller sends requests to a cluster. It is safe for concurrent use.
type Caller struct {
	nodes      []string // base URLs
	preferred  atomic.Int32
	notLeading []atomic.Uint64 // for each node, the term in which it is not worth trying as the leader, or 0
	pool       *http.Transport
	transport  http.RoundTripper // pool, or what Config.Wrap made of it
	logger     *slog.Logger
	token      string
	timeout    time.Duration
	patience   time.Duration
}

// Request is one call to the API.
type Request struct {
	Method string
	Path   string // from Path
	Query  url.Values
	Body   any // sent as JSON unless nil

	// Repeatable says that applying the request twice does no harm. It is
	// implied for a GET and for a request with an IdempotencyKey.
	Repeatable     bool
	IdempotencyKey string
	// Change says that the request defines, retires, freezes or resumes a generator.
	// It is repeatable, and carries a revision so that a copy of it that arrives
	// after the call has ended cannot undo a later call.
	Change bool
	// Create says that a Change is only for a generator that does not exist, or is still at
	// Revision. If it has taken another change, the refusal "outdated" is final.
	Create   bool
	Revision uint64
	// ForLeader says that only the leader can answer, so that it is quicker to ask it
	// than a follower. It is for a request that is Repeatable.
	ForLeader bool
	// Provisional, if set, picks out the replies that stand only if no other node
	// gives a better one. It is for a GET.
	Provisional func(*Reply) bool

	// Timeout replaces the Caller's, for a request that is slow by nature. Such
	// a request is with one node at a time, as is one that streams.
	Timeout time.Duration
	// Upload is sent in place of Body. Each attempt reads it from its start.
	Upload io.ReaderAt
	// Download consumes a successful reply's body, in place of Reply.Body. It
	// is called at most once.
	Download func(io.Reader) error
}

// Reply is a node's successful answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte

	node int // who sent it
}

// Decode reads the reply's JSON into the value that out points to.
func (r *Reply) Decode(out any) error {
	if err := json.Unmarshal(r.Body, out); err != nil {
		return fmt.Errorf("the reply is not what a ticketd node sends: %w", err)
	}
	return nil
}

// New checks cfg and returns a Caller. It does not touch the network.
func New(cfg Config) (*Caller, error) {
	tlsConfig, err := cfg.tlsConfig()
	if err != nil {
		return nil, err
	}
	c := &Caller{token: strings.TrimSpace(cfg.Token), timeout: cfg.Timeout, patience: cfg.Patience}
	if strings.ContainsFunc(c.token, unicode.IsControl) {
		return nil, errors.New("the token contains a line break or another control character")
	}
	if c.timeout < 0 {
		return nil, fmt.Errorf("the timeout, %s, is negative", c.timeout)
	}
	if c.timeout == 0 {
		c.timeout = DefaultTimeout
	}
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	for _, addr := range strings.FieldsFunc(strings.Join(cfg.Addrs, ","), isSeparator) {
		node, err := baseURL(addr, tlsConfig != nil)
		if err != nil {
			return nil, err
		}
		c.nodes = append(c.nodes, node)
	}
	if len(c.nodes) == 0 {
		return nil, errors.New("no address given: name the nodes, such as 127.0.0.1:7400, or set TICKETD_ADDR")
	}
	c.notLeading = make([]atomic.Uint64, len(c.nodes))
	c.pool = &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: maxIdleConns,
		IdleConnTimeout:     maxIdleTime,
		DisableCompression:  true,
	}
	c.transport, c.logger = c.pool, cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	if cfg.Wrap != nil {
		c.transport = cfg.Wrap(c.pool)
	}
	return c, nil
}

// Close drops the connections that are not in use.
func (c *Caller) Close() { c.pool.CloseIdleConnections() }

// Path joins segments under /v1, escaped so that no name can reach another route.
func Path(segments ...string) string {
	path := "/v1"
	for _, s := range segments {
		if s == "." || s == ".." {
			path += "/" + strings.Repeat("%2E", len(s))
		} else {
			path += "/" + url.PathEscape(s)
		}
	}
	return path
}

func (cfg Config) tlsConfig() (*tls.Config, error) {
	config := cfg.TLS.Clone()
	if cfg.CAFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(cfg.CAFile)
	if err != nil {
		return nil, fmt.Errorf("read the CA certificate: %w", err)
	}
	if config == nil {
		config = &tls.Config{}
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\uFEFF"))) {
		return nil, fmt.Errorf("%s holds no PEM certificate", cfg.CAFile)
	}
	return config, nil
}

func baseURL(addr string, secure bool) (string, error) {
	if strings.Contains(addr, "@") {
		// The address is not echoed, since it may hold a password.
		return "", errors.New("an address cannot hold a user or password: use a token")
	}
	text, bare := addr, !strings.Contains(addr, "://")
	switch {
	case bare && secure:
		text = "https://" + addr
	case bare:
		text = "http://" + addr
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") || u.RawQuery != "" || u.Fragment != "" {
		return "", fmt.Errorf("bad address %q: write host:port, or an http or https URL", addr)
	}
	host, port := u.Hostname(), u.Port()
	if host == "" {
		host = "127.0.0.1"
	}
	if port == "" && bare {
		port = defaultPort
	}
	if port != "" {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return "", fmt.Errorf("bad address %q: a port is 1 to 65535", addr)
		}
		u.Host = net.JoinHostPort(host, port)
	}
	return strings.TrimRight(u.String(), "/"), nil
}
