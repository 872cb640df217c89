package servers

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/version"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ticketd/ticketd/bench/internal/load"
)

const etcdNodes = 3

// Etcd is a running three-node etcd.
type Etcd struct {
	Nodes []*Process

	host  *Host
	conns []*grpc.ClientConn
}

// Etcd starts the etcd that go.mod names. The go command builds and caches it.
func (h *Host) Etcd() (*Etcd, error) {
	binary, err := h.Run("go", "-C", filepath.Join(h.root, "bench"), "tool", "-n", "go.etcd.io/etcd/server/v3")
	if err != nil {
		return nil, err
	}
	dir, err := h.TempDir("etcd")
	if err != nil {
		return nil, err
	}
	addrs, err := h.addrs(2 * etcdNodes)
	if err != nil {
		return nil, err
	}
	peerAddrs := addrs[etcdNodes:]
	advertised, err := h.advertised(peerAddrs)
	if err != nil {
		return nil, err
	}
	var members []string
	for i := range etcdNodes {
		members = append(members, fmt.Sprintf("e%d=http://%s", i+1, advertised[i]))
	}

	c := &Etcd{host: h}
	for i, member := range members {
		name, peerURL, _ := strings.Cut(member, "=")
		data, clientURL := filepath.Join(dir, name), "http://"+addrs[i]
		node := h.newProcess(data, binary, "--name", name, "--data-dir", data, "--initial-cluster", strings.Join(members, ","),
			"--listen-client-urls", clientURL, "--advertise-client-urls", clientURL,
			"--listen-peer-urls", "http://"+peerAddrs[i], "--initial-advertise-peer-urls", peerURL,
			// gRPC is faster on a port that it does not share with HTTP.
			"--listen-client-http-urls", "http://127.0.0.1:0", "--log-level", "error")
		if err := node.Start(); err != nil {
			return nil, err
		}
		conn, err := grpc.NewClient("passthrough:///"+addrs[i], grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: pollInterval, MaxDelay: pollInterval}, MinConnectTimeout: time.Minute}))
		if err != nil {
			return nil, err
		}
		h.connections = append(h.connections, conn)
		c.Nodes, c.conns = append(c.Nodes, node), append(c.conns, conn)
	}
	h.Versions = append(h.Versions, "etcd "+version.Version)
	return c, c.AwaitHealthy()
}

// Processes returns the nodes.
func (c *Etcd) Processes() []*Process { return c.Nodes }

// AwaitHealthy waits until every node has taken a Put.
func (c *Etcd) AwaitHealthy() error {
	return c.host.await("etcd", c.Nodes, func() error {
		for node := range c.Nodes {
			client := c.Put(node, time.Second)
			_, err := client.Take()
			client.Close()
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Leads reports whether a node takes itself for the leader.
func (c *Etcd) Leads(node int) bool {
	ctx, cancel := context.WithTimeout(c.host.ctx, time.Second)
	defer cancel()
	status, err := pb.NewMaintenanceClient(c.conns[node]).Status(ctx, &pb.StatusRequest{})
	return err == nil && status.Leader == status.Header.MemberId
}

// Puts spreads clients over the nodes.
func (c *Etcd) Puts(i int) (load.Client, error) { return c.Put(i%etcdNodes, 0), nil }

// Put returns a client that writes one key and takes the revision as its value.
// It gives a request up after timeout, unless that is 0. The clients of a node
// share one connection, as in etcd's own client, which lets gRPC batch them.
func (c *Etcd) Put(node int, timeout time.Duration) load.Client {
	ctx, cancel := context.WithCancel(c.host.ctx)
	return &etcdClient{kv: pb.NewKVClient(c.conns[node]), ctx: ctx, cancel: cancel, timeout: timeout,
		request: &pb.PutRequest{Key: []byte("orders"), Value: []byte("1000")}}
}

type etcdClient struct {
	kv      pb.KVClient
	request *pb.PutRequest
	timeout time.Duration
	ctx     context.Context
	cancel  context.CancelFunc
}

func (c *etcdClient) Take() (load.Span, error) {
	ctx := c.ctx
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	reply, err := c.kv.Put(ctx, c.request)
	switch {
	case c.ctx.Err() != nil:
		return load.Span{}, c.ctx.Err()
	case err != nil:
		return load.Span{}, load.Refusal(err.Error())
	}
	return load.One(reply.Header.Revision), nil
}

func (c *etcdClient) Close() error {
	c.cancel()
	return nil
}
