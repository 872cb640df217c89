package tests

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestTheLongestReserveCounts(t *testing.T) {
	fake, c := newFakeSequence(t)
	for _, reserve := range []time.Duration{time.Nanosecond, time.Hour, time.Nanosecond} {
		c.CounterWith("orders", client.CounterOptions{Reserve: reserve})
	}
	draw(t, c.Counter("orders"), 17)
	if sizes := fake.sizes(); sizes[1] != 9*16 {
		t.Errorf("it asked for %v", sizes)
	}
}

func TestACounterThatIsAskedForAfterAChangeHoldsNoOldIDs(t *testing.T) {
	cluster := servertest.Start(t, 1)
	c, ctx := cluster.Client(), t.Context()
	draw(t, c.CounterWith("orders", client.CounterOptions{Create: &client.SequenceConfig{}}), 1)

	testkit.Must(c.Advance(ctx, "orders", 1000))(t)
	if ids := draw(t, c.Counter("orders"), 1); ids[0] != 1001 {
		t.Errorf("after its own advance it got %v", ids)
	}

	testkit.Must(connect(t, cluster.URLs()).Advance(ctx, "orders", 2000))(t)
	c.DropCounter("orders")
	if ids := draw(t, c.Counter("orders"), 1); ids[0] != 2001 {
		t.Errorf("after another client's advance it got %v", ids)
	}

	if err := c.DeleteSequence(ctx, "orders"); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Counter("orders").Next(ctx); !errors.Is(err, client.ErrRetired) {
		t.Errorf("after a deletion it got %v", err)
	}
}

func TestAClientKeepsOnlySoManyCounters(t *testing.T) {
	c := connect(t, deadNode())
	first := c.Counter("0")
	for i := range 100_000 {
		c.Counter(fmt.Sprint(i))
	}
	further := c.Counter("further")
	if c.Counter("0") != first || c.Counter("further") == further {
		t.Error("it should keep the first 100,000, and no other")
	}
}

func TestOnlyAClientWithNoAddressesReadsTheEnvironment(t *testing.T) {
	echoToken := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": %q}`, r.Header.Get("Authorization"))
	})
	secure, plain := httptest.NewTLSServer(echoToken), httptest.NewServer(echoToken)
	defer secure.Close()
	defer plain.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	t.Setenv("TICKETD_ADDR", " "+secure.Listener.Addr().String()+",\r\n")
	t.Setenv("TICKETD_TOKEN", "secret\n")
	t.Setenv("TICKETD_CA_CERT", testkit.SecretFile(t, string(certificate)))

	for want, c := range map[string]*client.Client{
		"Bearer secret": connect(t, nil),
		"Bearer own":    connect(t, nil, client.WithToken("own")),
		"":              connect(t, []string{plain.Listener.Addr().String()}),
	} {
		if got := testkit.Must(c.Sequence(t.Context(), "orders"))(t).Name; got != want {
			t.Errorf("it sent %q, not %q", got, want)
		}
	}

	t.Setenv("TICKETD_ADDR", "")
	if _, err := client.New(nil); err == nil || !strings.Contains(err.Error(), "TICKETD_ADDR") {
		t.Errorf("with no address anywhere it gave %v", err)
	}
}
