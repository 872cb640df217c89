package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func connectWith(t *testing.T, token string, nodes ...*process) *client.Client {
	var urls []string
	for _, p := range nodes {
		urls = append(urls, p.url)
	}
	c := testkit.Must(client.New(urls, client.WithToken(token)))(t)
	t.Cleanup(c.Close)
	return c
}

// told is what one client has been answered, until its first failure.
type told struct {
	name     string
	invoices []int64 // the key of each is its index
	aliases  []string
	revoked  []string // secrets
	live     []string
	orders   []client.Block
	pins     []string
}

func (w *told) invoice(i int) client.BlockRequest {
	return client.BlockRequest{Partition: w.name, IdempotencyKey: fmt.Sprint("order-", i)}
}

func (w *told) round(ctx context.Context, c *client.Client) error {
	i := len(w.invoices)
	invoice, err := c.Block(ctx, "invoices", w.invoice(i))
	if err != nil {
		return err
	}
	w.invoices = append(w.invoices, invoice.First)
	name := fmt.Sprint(w.name, "-", i)
	if _, err := c.ClaimAlias(ctx, "links", client.AliasRequest{Alias: name}); err != nil {
		return err
	}
	w.aliases = append(w.aliases, name)
	order, err := c.Block(ctx, "s", client.BlockRequest{Size: 10})
	if err != nil {
		return err
	}
	w.orders = append(w.orders, order)
	pins, err := c.Codes(ctx, "pins", 3)
	if err != nil {
		return err
	}
	w.pins = append(w.pins, pins...)
	token, err := c.CreateToken(ctx, name, client.TokenConfig{Role: "issue"})
	if err != nil {
		return err
	}
	if i%2 == 0 {
		w.live = append(w.live, token.Secret)
		return nil
	}
	if err := c.RevokeToken(ctx, name); err != nil {
		return err
	}
	w.revoked = append(w.revoked, token.Secret)
	return nil
}

func TestAllNodesAreLostUnderLoadAndNothingThatAClientWasToldIs(t *testing.T) {
	t.Parallel()
	ctx, archive := t.Context(), t.TempDir()
	nodes := startClusterOf(t, 3, "env", "TICKETD_ARCHIVE="+archive, binary)
	for _, p := range nodes {
		_ = p.stop(syscall.SIGTERM)
		p.args = append(p.args, "--admin-token-file", testkit.SecretFile(t, servertest.AdminToken))
		p.start()
		waitReady(p)
	}
	c := connectWith(t, servertest.AdminToken, nodes...)
	testkit.Must(c.CreateSequence(ctx, "invoices", client.SequenceConfig{Partitioned: true, Ledger: true}))(t)
	testkit.Must(c.CreateCodeSpace(ctx, "links", client.CodeSpaceConfig{}))(t)
	testkit.Must(c.CreateCodeSpace(ctx, "pins", client.CodeSpaceConfig{Alphabet: "digits", Length: 5}))(t)

	clients := make([]told, 8)
	var rounds atomic.Int64
	var load sync.WaitGroup
	loading, stop := context.WithCancel(ctx)
	for i := range clients {
		clients[i].name = fmt.Sprint("tenant", i)
		load.Go(func() {
			for clients[i].round(loading, c) == nil {
				rounds.Add(1)
			}
		})
	}
	testkit.Eventually(t, func() error {
		if rounds.Load() < 100 {
			return errors.New("the load has not come far")
		}
		return nil
	})
	for _, p := range nodes {
		p.signal(syscall.SIGSTOP) // so that all are lost at once
	}
	for _, p := range nodes {
		_ = p.stop(syscall.SIGKILL)
		testkit.Must(0, os.RemoveAll(p.dir))(t)
	}
	stop()
	load.Wait()

	// This is the whole runbook.
	ticketd(t, "archive", "restore", archive, "--data-dir", nodes[0].dir)
	for _, p := range nodes {
		p.start()
	}
	waitReady(nodes...)

	issued := map[string]bool{}
	for _, pin := range testkit.Must(c.Codes(ctx, "pins", 10_000))(t) {
		issued[pin] = true
	}
	nextOrder := testkit.Must(c.Block(ctx, "s", client.BlockRequest{}))(t)
	for _, w := range clients {
		w.checkInvoices(t, c)
		w.checkTokens(t, nodes[0])
		for _, alias := range w.aliases {
			if _, err := c.ClaimAlias(ctx, "links", client.AliasRequest{Alias: alias}); !errors.Is(err, client.ErrAliasTaken) {
				t.Errorf("a second claim of %s gives %v", alias, err)
			}
		}
		for _, order := range w.orders {
			if order.Last >= nextOrder.First {
				t.Errorf("%+v was granted after %+v", nextOrder, order)
			}
		}
		for _, pin := range w.pins {
			if issued[pin] {
				t.Errorf("the code %s was issued twice", pin)
			}
		}
	}
	first := testkit.Must(c.Block(ctx, "invoices", client.BlockRequest{Partition: "unused", IdempotencyKey: "k"}))(t)
	if first.First != 1 {
		t.Errorf("a partition that was never used starts at %d", first.First)
	}
}

// checkInvoices repeats every key, the one that got no answer too, and then takes one more number.
func (w *told) checkInvoices(t *testing.T, c *client.Client) {
	count := len(w.invoices) + 2
	for i := count - 1; i >= 0; i-- { // backwards, so that a lost key would get another number
		if i < len(w.invoices) {
			again := testkit.Must(c.Block(t.Context(), "invoices", w.invoice(i)))(t)
			if again.First != w.invoices[i] {
				t.Errorf("%+v gave %d, and now %d", w.invoice(i), w.invoices[i], again.First)
			}
		} else {
			testkit.Must(c.Block(t.Context(), "invoices", w.invoice(i)))(t)
		}
	}
	var last int64
	for row, err := range c.Ledger(t.Context(), "invoices", client.LedgerFilter{Partition: w.name}) {
		if err != nil || row.First != last+1 || row.Key == "" {
			t.Fatalf("after %d, the ledger has %+v, %v", last, row, err)
		}
		last = row.Last
	}
	if last != int64(count) {
		t.Errorf("%d keys of %s have %d numbers", count, w.name, last)
	}
}

func (w *told) checkTokens(t *testing.T, p *process) {
	use := func(secret string) error {
		_, err := connectWith(t, secret, p).Block(t.Context(), "s", client.BlockRequest{Size: 1})
		return err
	}
	for _, secret := range w.live {
		if err := use(secret); err != nil {
			t.Errorf("a token of %s is lost: %v", w.name, err)
		}
	}
	for _, secret := range w.revoked {
		if err := use(secret); !errors.Is(err, client.ErrUnauthorized) {
			t.Errorf("a revoked token of %s gives %v", w.name, err)
		}
	}
}

// The release c2b8234 wrote the fixture. After its last backup it granted order-2, let "sale" be claimed,
// took orders to 5000000500, and created young, which it took to 7999.
func TestAnArchiveOfFormat2IsRestoredToItsHorizons(t *testing.T) {
	t.Parallel()
	ctx, archive := t.Context(), t.TempDir()
	testkit.Must(0, os.CopyFS(archive, os.DirFS("testdata/archive-format2")))(t)
	p := newProcess(t, "n1", "--archive", archive)
	ticketd(t, "archive", "restore", archive, "--data-dir", p.dir)
	p.start()
	waitReady(p)

	c := connect(t, p)
	for name, above := range map[string]int64{"orders": 5000000500, "young": 7999} {
		if b := testkit.Must(c.Block(ctx, name, client.BlockRequest{}))(t); b.First <= above {
			t.Errorf("%s goes on at %d", name, b.First)
		}
	}
	invoice := func(key string) int64 {
		return testkit.Must(c.Block(ctx, "invoices", client.BlockRequest{Partition: "acme", IdempotencyKey: key}))(t).First
	}
	if kept, next := invoice("order-1"), invoice("order-3"); kept != 1 || next <= 2 {
		t.Errorf("the first invoice is %d, and the next %d", kept, next)
	}
	if _, err := c.ClaimAlias(ctx, "links", client.AliasRequest{Alias: "sale"}); !errors.Is(err, client.ErrFrozen) {
		t.Errorf("an alias that the backup lacks gives %v", err)
	}
	if !testkit.Must(c.LookUpCode(ctx, "links", "launch"))(t).Used {
		t.Error("an alias that the backup has is free")
	}
}
