package charttest

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
)

// A load takes IDs from the pods behind the Service, with the secrets of the first install.
// Like a real application it creates its sequence if that is missing, so a second cluster would show as duplicates.
type load struct {
	t     *testing.T
	token string
	tls   *tls.Config
	ready atomic.Pointer[[]endpoint]
	nodes sync.Map // *client.Client by address

	mu           sync.Mutex
	seen         map[int64]bool
	served       map[string]int // by way of asking
	failed       int
	last         time.Time
	longestPause time.Duration
}

func startLoad(t *testing.T) *load {
	keys, err := secret("ticketd-keys")
	check(t, err)
	certificate, err := secret("ticketd-tls")
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate["ca.crt"])
	l := &load{
		t: t, token: string(keys["admin.token"]), tls: &tls.Config{RootCAs: roots, ServerName: "ticketd." + namespace + ".svc"},
		seen: map[int64]bool{}, served: map[string]int{}, last: time.Now(),
	}
	l.ready.Store(new(endpoints("ticketd")))
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	repeat := func(pause time.Duration, work func()) {
		workers.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(pause) {
				work()
			}
		})
	}
	repeat(tick, func() { l.ready.Store(new(endpoints("ticketd"))) })
	for way, take := range map[string]func(context.Context, string) ([]int64, error){"block": l.block, "ids": l.ids, "INCR": l.incr} {
		repeat(20*time.Millisecond, func() { l.ask(way, take) })
	}
	return l
}

func (l *load) ask(way string, take func(context.Context, string) ([]int64, error)) {
	ready := *l.ready.Load()
	if len(ready) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	ip := ready[rand.IntN(len(ready))].Addresses[0]
	ids, err := take(ctx, ip)
	if errors.Is(err, client.ErrNotFound) {
		_, _ = l.node(ip).CreateSequence(ctx, "orders", client.SequenceConfig{})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failed++
		return
	}
	l.served[way]++
	l.longestPause, l.last = max(l.longestPause, time.Since(l.last)), time.Now()
	for _, id := range ids {
		if l.seen[id] {
			l.t.Errorf("%d was issued twice, the second time by %s", id, ip)
		}
		l.seen[id] = true
	}
}

func (l *load) node(ip string) *client.Client {
	c, known := l.nodes.Load(ip)
	if !known {
		c, _ = client.New([]string{"https://" + ip + ":7400"}, client.WithToken(l.token), client.WithTLS(l.tls), client.WithPatience(time.Second))
		l.nodes.Store(ip, c)
	}
	return c.(*client.Client)
}

func (l *load) block(ctx context.Context, ip string) (ids []int64, err error) {
	block, err := l.node(ip).Block(ctx, "orders", client.BlockRequest{Size: 10})
	for id := block.First; id <= block.Last; id++ {
		ids = append(ids, id)
	}
	return ids, err
}

func (l *load) ids(ctx context.Context, ip string) ([]int64, error) {
	return l.node(ip).IDs(ctx, "orders", 10)
}

func (l *load) incr(ctx context.Context, ip string) ([]int64, error) {
	conn, err := (&tls.Dialer{Config: l.tls}).DialContext(ctx, "tcp", ip+":7403")
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	fmt.Fprintf(conn, "AUTH %s\r\nINCR orders\r\n", l.token)
	replies := bufio.NewScanner(conn)
	replies.Scan()
	replies.Scan()
	id, err := strconv.ParseInt(strings.TrimPrefix(replies.Text(), ":"), 10, 64)
	return []int64{id}, err
}

// awaitService waits until each way of asking has been served again, and logs how the load has fared since the last call.
func (l *load) awaitService(t *testing.T, scenario string) {
	t.Helper()
	l.mu.Lock()
	clear(l.served)
	l.mu.Unlock()
	await(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if min(l.served["block"], l.served["ids"], l.served["INCR"]) < 10 {
			return fmt.Errorf("%s: served only %v", scenario, l.served)
		}
		t.Logf("%s %s: %d IDs so far; %d requests failed; the longest pause was %v",
			time.Now().Format(time.TimeOnly), scenario, len(l.seen), l.failed, l.longestPause.Round(time.Millisecond))
		l.failed, l.longestPause = 0, 0
		return nil
	})
}
