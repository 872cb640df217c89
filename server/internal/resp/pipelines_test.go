package resp

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

func TestAPipelineOverSixteenSequencesSharesItsGrants(t *testing.T) {
	var puts []fsm.Command
	var round []string
	for i := range maxBatchSequences {
		puts, round = append(puts, &fsm.PutSequence{Name: fmt.Sprint(i), Start: 1, Step: 1, Max: -1}), append(round, fmt.Sprint("INCR ", i))
	}
	var grants atomic.Int64
	log := servicetest.NewLog(puts...)
	log.Around = func(_ context.Context, cmd fsm.Command) error {
		grants.Add(1)
		return log.Apply(cmd)
	}
	p := dial(t, start(t, Config{Service: log.Serve(t, service.Config{})}))
	p.send(strings.Repeat(strings.Join(round, "\n")+"\n", 7)) // it fits the first buffer
	for i := range 7 * len(round) {
		p.expect(fmt.Sprint(":", i/len(round)+1))
	}
	if grants.Load() != maxBatchSequences {
		t.Errorf("%d grants", grants.Load())
	}
}

// echoes sends so many MiB of commands, each followed by an INCR, before it reads anything.
func echoes(t *testing.T, config Config, mebibytes int) (p *peer, pairs int) {
	p = dial(t, start(t, config))
	_ = p.conn.(*net.TCPConn).SetReadBuffer(64 << 10) // so that the kernel takes less off the node
	mebibyte := strings.Repeat(encode("ECHO "+strings.Repeat("x", 16<<10), "INCR orders"), 64)
	for range mebibytes {
		p.send(mebibyte)
	}
	return p, 64 * mebibytes
}

func TestAClientMayWriteALongPipelineBeforeItReads(t *testing.T) {
	p, pairs := echoes(t, Config{}, 48)
	for i := range pairs {
		p.expect("xxx…", fmt.Sprint(":", i+1))
	}
	p.talk("PING", "+PONG")
}

func TestAPipelineThatIsTooLongIsToldTheLimitAndBurnsNothing(t *testing.T) {
	log := newLog()
	p, _ := echoes(t, Config{StallTimeout: 2 * time.Second, Service: log.Serve(t, service.Config{})}, 128)
	var received uint64
	for reply := p.reply(); !strings.HasPrefix(reply, "-FAILED too_large: too many commands"); reply = p.reply() {
		if reply[0] == ':' {
			received++
		}
		p.send("PING\n") // as the tail of the pipeline may arrive late
	}
	p.expectClosed()
	get := &fsm.GetSequence{Name: "orders"}
	if err := log.Apply(get); err != nil || get.Info.Used != received {
		t.Errorf("%d IDs were received and %d used: %v", received, get.Info.Used, err)
	}
}

func TestAPipelineGetsWhatIsLeftOfABudget(t *testing.T) {
	served := needsSecret(t)
	operator := testkit.Must(testkit.Must(served.Authenticate(t.Context(), "secret"))(t).Operator())(t)
	created, _, err := operator.PutToken(t.Context(),
		service.TokenDefinition{TokenName: service.TokenName{Name: "shop"}, Role: fsm.RoleIssue, IDsPerHour: new(int64(10))})
	token := created.Secret
	if err != nil {
		t.Fatal(err)
	}
	p := dial(t, start(t, Config{Service: served}))
	p.send(encode("AUTH "+token, "INCRBY orders 9", "INCRBY orders 2", "INCR orders", "INCR orders"))
	p.expect("+OK", ":9", "-FAILED over_budget: …", ":10", "-FAILED over_budget: …")
}

func TestABusySequenceLeavesRoomForOthers(t *testing.T) {
	served := newLog().Serve(t, service.Config{})
	caller := testkit.Must(served.Authenticate(t.Context(), ""))(t)
	for err := error(nil); err == nil; {
		_, err = caller.Admit(t.Context(), access.Requests, "orders")
	}
	dial(t, start(t, Config{Service: served})).talk("INCR orders", "-TRYAGAIN overloaded: …", "GET orders", "-TRYAGAIN overloaded: …", "INCR odd", ":1")
}
