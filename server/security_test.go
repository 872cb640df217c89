package server_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/clusterkey"
	"github.com/ticketd/ticketd/internal/httpclient"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/internal/tlscert/certtest"
	"github.com/ticketd/ticketd/server/servertest"
)

// A capturedLog holds what nodes have logged, at every level.
type capturedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *capturedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *capturedLog) holds(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

func (l *capturedLog) capture(config *server.Config) {
	config.Cluster.Logger = slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// asAdmin sends a request that must succeed, and returns the token in the reply, if any.
func asAdmin(t *testing.T, url, request string) (token string) {
	t.Helper()
	var created struct{ Token string }
	if err := testkit.Send(t, url, request, "Authorization: Bearer "+servertest.AdminToken).Decode(&created); err != nil {
		t.Fatalf("%s: %v", request, err)
	}
	return created.Token
}

func TestATokenFromCreationToRevocation(t *testing.T) {
	t.Parallel()
	log := new(capturedLog)
	c := servertest.Start(t, 3, servertest.Secure(t), log.capture)
	urls := c.URLs()
	draw := func(token string, node int, want string) {
		t.Helper()
		reply := testkit.Send(t, urls[node], "POST /v1/sequences/orders/ids", "Authorization: Bearer "+token)
		if !strings.Contains(reply.Body, want) || strings.Contains(reply.Body, token) {
			t.Fatalf("at node %d: %s, want %s", node, reply.Body, want)
		}
	}
	const served, refused = `"ids":["`, `"code":"unauthorized"`
	asAdmin(t, urls[0], "PUT /v1/sequences/orders")
	kept := asAdmin(t, urls[0], "PUT /v1/tokens/kept role=issue")
	revoked := asAdmin(t, urls[1], "PUT /v1/tokens/revoked role=issue")
	for node := range urls {
		draw(revoked, node, served)
	}

	away := (c.Leader() + 1) % 3
	other, last := (away+1)%3, (away+2)%3
	c.Stop(away)
	asAdmin(t, urls[other], "DELETE /v1/tokens/revoked")
	draw(revoked, other, refused)
	draw(revoked, last, refused)
	c.Launch(away)
	draw(revoked, away, refused)
	draw(kept, away, served)

	c.WaitReady(away)
	c.Stop(other)
	c.Stop(last)
	draw(kept, away, served) // from memory, without a quorum

	c.Stop(away)
	key, _ := os.ReadFile(c.Config(0).Secrets.ClusterKeyFile)
	for _, secret := range []string{kept, revoked, servertest.AdminToken, string(bytes.TrimSpace(key))} {
		if log.holds(secret) {
			t.Errorf("the log holds %s", secret)
		}
		err := filepath.WalkDir(c.Config(away).Cluster.DataDir, func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) {
				return fmt.Errorf("%s holds %s", path, secret)
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestTheClusterKeyRotatesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	old, fresh := clusterkey.Generate(), clusterkey.Generate()
	keys := func(lines ...string) func(*server.Config) {
		return func(config *server.Config) { config.Secrets.ClusterKeyFile = testkit.SecretFile(t, lines...) }
	}
	c := servertest.Start(t, 3, keys(old))
	asAdmin(t, c.URLs()[0], "PUT /v1/sequences/orders")
	for _, round := range [][]string{{old, fresh}, {fresh, old}, {fresh}} {
		for node := range 3 {
			c.Stop(node)
			// Only the two others are left, so a grant shows that they understand each other.
			asAdmin(t, c.URLs()[(node+1)%3], "POST /v1/sequences/orders/blocks")
			keys(round...)(c.Config(node))
			c.Restart(node)
		}
	}
}

func TestANodeWithAnotherKeyStaysOutAndBothSidesSayWhy(t *testing.T) {
	t.Parallel()
	for name, keyFile := range map[string]string{"wrong": testkit.SecretFile(t, clusterkey.Generate()), "none": ""} {
		t.Run(name, func(t *testing.T) {
			member, stranger := new(capturedLog), new(capturedLog)
			c := servertest.Start(t, 1, servertest.Secure(t), member.capture)
			i := c.Add(stranger.capture, func(config *server.Config) { config.Secrets.ClusterKeyFile = keyFile })
			testkit.Eventually(t, func() error {
				if why := clusterkey.ErrMismatch.Error(); !member.holds(why) || !stranger.holds(why) {
					return errors.New("a side has not logged the mismatch")
				}
				return nil
			})
			var status client.Status
			err := testkit.Send(t, c.URLs()[i], "GET /v1/status", "Authorization: Bearer "+servertest.AdminToken).Decode(&status)
			if nodes := testkit.Must(c.Client().Nodes(t.Context()))(t).Nodes; status.Role != "waiting" || len(nodes) != 1 || nodes[0].Name != "n1" {
				t.Errorf("the stranger is %s (%v), and the member sees %v", status.Role, err, nodes)
			}
		})
	}
}

// Gossip keeps strangers from learning of the Raft port, but anyone can guess it.
func TestTheRaftPortWantsTheKey(t *testing.T) {
	t.Parallel()
	log := new(capturedLog)
	c := servertest.Start(t, 1, servertest.Secure(t), log.capture)
	certPath, keyPath := certtest.Write(t, t.TempDir(), "stranger")
	cert, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		t.Fatal(err)
	}
	raftAddr := testkit.Must(c.Client().Nodes(t.Context()))(t).Nodes[0].RaftAddr
	conn, err := tls.Dial("tcp", raftAddr, &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{cert}})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "bad certificate") {
		t.Errorf("the node answers: %v", err)
	}
	testkit.Eventually(t, func() error {
		if !log.holds("so a peer is kept out") {
			return errors.New("the node has not logged why")
		}
		return nil
	})
}

func TestBothClientPortsShareTLSAndTokens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	trusting := func(certPath string) *tls.Config {
		pem, _ := os.ReadFile(certPath)
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(pem)
		return config
	}
	certPath, keyPath := certtest.Write(t, dir, "old")
	c := servertest.Start(t, 1, servertest.Secure(t), func(config *server.Config) {
		config.HTTPAddr, config.RESPAddr = "127.0.0.1:0", "127.0.0.1:0"
		config.Secrets.TLSCert, config.Secrets.TLSKey = certPath, keyPath
	})
	api, err := httpclient.New(httpclient.Config{Addrs: c.URLs(), Token: servertest.AdminToken, TLS: trusting(certPath)})
	if err != nil {
		t.Fatal(err)
	}
	defer api.Close()
	do := func(method, path, query string) (created struct{ Token string }) {
		t.Helper()
		values, _ := url.ParseQuery(query)
		reply, err := api.Do(t.Context(), httpclient.Request{Method: method, Path: path, Query: values})
		if err != nil {
			t.Fatal(err)
		}
		_ = reply.Decode(&created) // most replies have no token
		return created
	}
	do(http.MethodPut, "/v1/sequences/shop.orders", "")
	shop := do(http.MethodPut, "/v1/tokens/shop", "role=issue&prefix=shop.").Token

	certtest.Write(t, dir, "new")
	var redis *tls.Conn
	testkit.Eventually(t, func() (err error) {
		redis, err = tls.Dial("tcp", c.RedisAddrs()[0], trusting(certPath))
		return err
	})
	defer redis.Close()
	replies := bufio.NewReader(redis)
	expect := func(command, want string) {
		t.Helper()
		fmt.Fprintf(redis, "%s\r\n", command)
		if got, err := replies.ReadString('\n'); !strings.HasPrefix(got, want) {
			t.Fatalf("%s: %q, %v; want %s", command, got, err, want)
		}
	}
	expect("INCR shop.orders", "-NOAUTH")
	expect("AUTH "+shop, "+OK")
	expect("INCR shop.orders", ":1")
	expect("INCR billing.invoices", "-NOPERM")
	do(http.MethodDelete, "/v1/tokens/shop", "")
	expect("INCR shop.orders", "-NOAUTH")
}

func TestWhatANodeNeedsToListenBeyondLoopback(t *testing.T) {
	tokens := server.Secrets{ClusterKeyFile: "key", AdminTokenFile: "token"}
	for want, change := range map[string]func(*server.Config){
		"give --cluster-key-file and --admin-token-file": func(c *server.Config) { c.HTTPAddr = "0.0.0.0:7400" },
		"give --admin-token-file (": func(c *server.Config) {
			c.RESPAddr,
				c.Secrets.ClusterKeyFile = ":7403", "key"
		},
		"give --cluster-key-file (": func(c *server.Config) {
			c.Cluster.RaftAddr,
				c.Secrets.AdminTokenFile = "[::]:7401", "token"
		},
		"go together": func(c *server.Config) { c.Secrets.TLSCert = "cert" },
		"--http-addr :7400 is not a loopback address, so tokens": func(c *server.Config) { c.HTTPAddr, c.Secrets = ":7400", tokens },
		"--resp-addr :7403 is not a loopback address, so tokens": func(c *server.Config) { c.RESPAddr, c.Secrets = ":7403", tokens },
		"<nil>": func(c *server.Config) { c.HTTPAddr, c.Secrets, c.Plaintext = ":7400", tokens, true },
	} {
		config := server.Config{HTTPAddr: "127.0.0.1:7400", Cluster: cluster.Config{Name: "n1", RaftAddr: "127.0.0.1:7401", GossipAddr: "127.0.0.1:7402"}}
		change(&config)
		if got := fmt.Sprint(config.Check()); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
