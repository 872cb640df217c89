package tests

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestATokenWorksUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	nodes, ctx := servertest.Start(t, 1, servertest.Secure(t)), t.Context()
	admin, config := nodes.Client(), client.TokenConfig{Role: "admin", Prefix: "shop."}
	token, err := admin.CreateToken(ctx, "shop", config)
	if err != nil {
		t.Fatal(err)
	}
	listed, err := admin.Tokens(ctx)
	if err != nil || len(listed) != 1 || listed[0].TokenConfig != config || listed[0].Secret != "" || listed[0].Created.IsZero() {
		t.Errorf("the list is %+v, %v", listed, err)
	}
	shop := nodes.Client(client.WithToken(token.Secret))
	if _, err := shop.CreateSequence(ctx, "shop.orders", client.SequenceConfig{}); err != nil {
		t.Errorf("inside its prefix: %v", err)
	}
	if _, err := shop.CreateSequence(ctx, "orders", client.SequenceConfig{}); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("outside its prefix: %v", err)
	}
	if err := admin.RevokeToken(ctx, "shop"); err != nil {
		t.Fatal(err)
	}
	if _, err := shop.Sequence(ctx, "shop.orders"); !errors.Is(err, client.ErrUnauthorized) {
		t.Errorf("once revoked: %v", err)
	}
}

func TestACallOnATokenIsNotRepeated(t *testing.T) {
	var asked atomic.Int32
	c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		refuse(w, http.StatusGatewayTimeout, "outcome_unknown")
	}))
	_, created := c.CreateToken(t.Context(), "shop", client.TokenConfig{Role: "issue"})
	revoked := c.RevokeToken(t.Context(), "shop")
	if !errors.Is(created, client.ErrOutcomeUnknown) || !errors.Is(revoked, client.ErrOutcomeUnknown) || asked.Load() != 2 {
		t.Errorf("after %d requests: %v; %v", asked.Load(), created, revoked)
	}
}

func TestABackupIsWholeAndTheDigestIsGivenOnRequest(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 1).Client()
	err := c.Backup(t.Context(), func(r io.Reader) error { return restore.CopyBackup(io.Discard, r) })
	if err != nil {
		t.Error(err)
	}
	if status, err := c.Status(t.Context()); err != nil || status.StateDigest != "" {
		t.Errorf("got %+v, %v", status, err)
	}
	if status, err := c.StatusWithDigest(t.Context()); err != nil || len(status.StateDigest) != 64 || status.DigestIndex == 0 {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestABackupThatIsCutShortFails(t *testing.T) {
	c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		answer("a part")(w, r)
	}))
	err := c.Backup(t.Context(), func(r io.Reader) error {
		_, err := io.Copy(io.Discard, r)
		return err
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestNodesPrefersAMembersAnswer(t *testing.T) {
	const dead = "127.0.0.1:1"
	removed, member := httptest.NewServer(answer(`{"voters": 0}`)), httptest.NewServer(answer(`{"voters": 3}`))
	t.Cleanup(removed.Close)
	t.Cleanup(member.Close)
	for want, addrs := range map[int][]string{3: {removed.URL, dead, member.URL}, 0: {removed.URL, dead}} {
		if got, err := connect(t, addrs).Nodes(t.Context()); err != nil || got.Voters != want {
			t.Errorf("got %+v, %v; want %d voters", got, err, want)
		}
	}
}

func TestAnImpatientCallAsksAFailedNodeOnce(t *testing.T) {
	var asked atomic.Int32
	c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		refuse(w, http.StatusServiceUnavailable, "no_quorum")
	}), client.WithPatience(time.Nanosecond))
	if _, err := c.Status(t.Context()); !errors.Is(err, client.ErrUnavailable) || asked.Load() != 1 {
		t.Errorf("after %d requests: %v", asked.Load(), err)
	}
}
