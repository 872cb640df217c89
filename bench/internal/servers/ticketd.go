package servers

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
)

// TicketdConfig describes a cluster. All else is left at its default.
type TicketdConfig struct {
	Nodes    int
	Secure   bool   // with a cluster key, TLS and tokens
	Backup   string // a file to start from
	Released bool   // the latest release, in place of this checkout
	Flags    []string
	Env      []string
}

// Ticketd is a running cluster. Its slices have one element for each node.
type Ticketd struct {
	Nodes     []*Process
	Endpoints []load.Endpoint
	RESPAddrs []string

	host       *Host
	tls        *tls.Config
	adminToken string
	admin      *http.Client
}

// Ticketd builds ticketd from this repository and starts a cluster.
func (h *Host) Ticketd(config TicketdConfig) (*Ticketd, error) {
	build := h.buildTicketd
	if config.Released {
		build = h.buildRelease
	}
	binary, err := build()
	if err != nil {
		return nil, err
	}
	dir, err := h.TempDir("ticketd")
	if err != nil {
		return nil, err
	}
	addrs, err := h.addrs(4 * config.Nodes)
	if err != nil {
		return nil, err
	}
	ports := slices.Collect(slices.Chunk(addrs, config.Nodes))
	httpAddrs, raftAddrs, gossipAddrs := ports[0], ports[1], ports[2]
	c := &Ticketd{host: h, RESPAddrs: ports[3]}

	flags, err := h.placeApart(raftAddrs, gossipAddrs)
	if err != nil {
		return nil, err
	}
	flags = slices.Concat(flags, []string{"--join", strings.Join(gossipAddrs, ",")}, config.Flags)
	if config.Backup == "" {
		flags = append(flags, "--bootstrap-expect", strconv.Itoa(config.Nodes))
	} else if _, err := h.Run(binary, "backup", "restore", config.Backup, "--data-dir",
		filepath.Join(dir, "n1"), "--skip", "1", "--force"); err != nil {
		return nil, err
	}
	if config.Secure {
		secrets, err := c.makeSecrets(binary, dir)
		if err != nil {
			return nil, err
		}
		flags = append(flags, secrets...)
	}
	c.admin = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: c.tls, MaxIdleConnsPerHost: 64}}

	for i := range config.Nodes {
		name := fmt.Sprint("n", i+1)
		data := filepath.Join(dir, name)
		node := h.newProcess(data, append([]string{binary, "server", "--name", name, "--data-dir", data, "--http-addr", httpAddrs[i],
			"--raft-addr", raftAddrs[i], "--gossip-addr", gossipAddrs[i], "--resp-addr", c.RESPAddrs[i]}, flags...)...)
		node.env = config.Env
		if err := node.Start(); err != nil {
			return nil, err
		}
		c.Nodes, c.Endpoints = append(c.Nodes, node), append(c.Endpoints, load.Endpoint{Addr: httpAddrs[i], TLS: c.tls})
	}
	if err := c.AwaitHealthy(); err != nil || !config.Secure {
		return c, err
	}
	return c, c.makeClientToken()
}

// Processes returns the nodes.
func (c *Ticketd) Processes() []*Process { return c.Nodes }

// Stop ends all nodes.
func (c *Ticketd) Stop() {
	for _, node := range c.Nodes {
		node.Stop()
	}
}

// AwaitHealthy waits until every node is a voter and can get a block granted.
func (c *Ticketd) AwaitHealthy() error {
	return c.host.await("ticketd", c.Nodes, func() error {
		for node := range c.Nodes {
			status, err := c.Status(node)
			if err == nil && status.Role != "leader" && status.Role != "voter" {
				err = fmt.Errorf("node %d is %s", node+1, status.Role)
			}
			if err != nil {
				return err
			}
			if _, err := c.Call(node, http.MethodGet, "/readyz", ""); err != nil {
				return err
			}
		}
		return nil
	})
}

// Status is a node's view of the cluster.
type Status struct {
	Role string
	Term int64
}

// Status asks one node.
func (c *Ticketd) Status(node int) (status Status, err error) {
	body, err := c.Call(node, http.MethodGet, "/v1/status", "")
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// Leads reports whether a node takes itself for the leader.
func (c *Ticketd) Leads(node int) bool {
	status, err := c.Status(node)
	return err == nil && status.Role == "leader"
}

// Create makes a generator, such as "sequences/orders", from a JSON definition.
func (c *Ticketd) Create(generator, definition string) error {
	_, err := c.Call(0, http.MethodPut, "/v1/"+generator, definition)
	return err
}

// Call sends a request as the administrator and returns the body of a 2xx reply.
func (c *Ticketd) Call(node int, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(c.host.ctx, method, c.URL(node)+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.adminToken != "" {
		request.Header.Set("Authorization", "Bearer "+c.adminToken)
	}
	response, err := c.admin.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		err = errors.Join(err, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply))
	}
	return reply, err
}

// URL returns the address of a node's API.
func (c *Ticketd) URL(node int) string {
	if c.tls != nil {
		return "https://" + c.Endpoints[node].Addr
	}
	return "http://" + c.Endpoints[node].Addr
}

// Post spreads clients over the nodes, each sending the same request again and again.
func (c *Ticketd) Post(path, body string, read load.Reader) load.Dialer {
	return func(i int) (load.Client, error) {
		return load.DialHTTP(c.Endpoints[i%len(c.Endpoints)], load.Same(path, body), read)
	}
}
