package resp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

// transact sends commands between MULTI and EXEC, and expects this reply to EXEC.
func (p *peer) transact(reply string, commands ...string) {
	p.t.Helper()
	p.send(encode("MULTI") + encode(commands...) + encode("EXEC"))
	for range 1 + len(commands) {
		p.reply()
	}
	p.expect(reply)
}

func TestATransactionAnswersAsSingleCommandsDoOrChangesNothing(t *testing.T) {
	command := rapid.Custom(func(t *rapid.T) string {
		key := rapid.SampledFrom([]string{"orders", "odd", "huge", "invoice:a", "invoice:b"}).Draw(t, "key")
		return encode(rapid.SampledFrom([]string{"INCR " + key, "INCRBY " + key + " 3", "GET " + key, "MGET orders " + key}).Draw(t, "command"))
	})
	all := encode("MGET orders odd huge invoice:a invoice:b")
	rapid.Check(t, func(t *rapid.T) {
		earlier, commands := rapid.SliceOfN(command, 0, 4).Draw(t, "earlier"), rapid.SliceOfN(command, 1, 8).Draw(t, "commands")
		log, model := newLog(), newLog()
		answers(log, earlier...)
		answers(model, earlier...)
		// The node asks twice, as it does when it loses its leader.
		log.Around = func(_ context.Context, cmd fsm.Command) error {
			if _, ok := cmd.(*fsm.GrantAll); ok {
				_ = log.Apply(cmd)
			}
			return log.Apply(cmd)
		}
		before, singly := answers(model, all), answers(model, commands...)
		got := answers(log, encode("MULTI")+strings.Join(commands, "")+encode("EXEC"))
		got = strings.TrimPrefix(got, "+OK\r\n"+strings.Repeat("+QUEUED\r\n", len(commands)))
		if strings.Contains(singly, "-FAILED") {
			if after := answers(log, all); !strings.HasPrefix(got, "-FAILED") || after != before {
				t.Fatalf("got %q, and the counters went from %q to %q", got, before, after)
			}
		} else if want := fmt.Sprintf("*%d\r\n%s", len(commands), singly); got != want || answers(log, all) != answers(model, all) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestATransactionKeepsToItsToken(t *testing.T) {
	s := needsSecret(t)
	p := dial(t, start(t, Config{Service: s}))
	p.transact("-EXECABORT …", "INCR orders")
	p.talk("AUTH "+newToken(t, s, "watch", service.TokenDefinition{Role: fsm.RoleMonitor}), "+OK")
	p.transact("*2 $-1 $-1", "GET orders", "GET odd")
	p.transact("-NOPERM …", "GET orders", "INCR odd")
	p.talk("AUTH "+newToken(t, s, "narrow", service.TokenDefinition{Role: fsm.RoleIssue, Prefix: "orders"}), "+OK")
	p.transact("-EXECABORT …", "INCR orders", "INCR invoice:a")
	p.transact("-EXECABORT …", "INCR orders", "GET small")
	p.talk("AUTH "+newToken(t, s, "shop", service.TokenDefinition{Role: fsm.RoleIssue, IDsPerHour: new(int64(5))}), "+OK")
	p.transact("-FAILED invalid: …", "INCRBY orders 2", "INCRBY odd 2") // and it costs nothing
	p.transact("*2 :3 :1", "INCRBY orders 3", "INCR odd")
	p.transact("-FAILED over_budget: …", "INCR orders", "INCR odd")
	p.talk("INCR orders", ":4")
}

func TestARefusedExecHangsUpOnlyOnAClientLikePhpredis(t *testing.T) {
	server := start(t, Config{})
	stepByStep := []string{"MULTI", "+OK", "INCR none", "+QUEUED", "EXEC", "-FAILED not_found: …"}
	phpredis := dial(t, server)
	phpredis.talk(stepByStep...)
	phpredis.expectClosed()

	for _, introduction := range []string{"HELLO 2", "CLIENT SETINFO LIB-NAME jedis", "COMMAND DOCS"} {
		p := dial(t, server)
		p.talk(introduction, "…")
		p.talk(stepByStep...)
		p.talk("PING", "+PONG")
	}
	pipelining := dial(t, server)
	pipelining.transact("-FAILED not_found: …", "INCR none")
	pipelining.talk("PING", "+PONG")
}

func TestTheLimitsOfATransaction(t *testing.T) {
	p := dial(t, start(t, Config{}))
	var tenants []string
	for i := range fsm.MaxDraws + 1 {
		tenants = append(tenants, fmt.Sprint("INCR invoice:", i))
	}
	p.transact("-EXECABORT …", tenants...)
	p.transact(fmt.Sprint("*", fsm.MaxDraws, strings.Repeat(" :1", fsm.MaxDraws)), tenants[1:]...)
	p.transact("-EXECABORT …", slices.Repeat([]string{"INCR orders"}, maxSteps+1)...)
	p.transact(fmt.Sprint("*", maxSteps, " :1 :2…"), slices.Repeat([]string{"INCR orders"}, maxSteps)...)
	var large []string
	for i := range 160 {
		large = append(large, fmt.Sprintf("GET invoice:%0256d", i))
	}
	for range 130 { // more than a node has slots, so each must be given back
		p.transact("*160 …", large...)
	}
}

// redis-py wraps every pipeline in MULTI unless it is told not to.
func TestManyClientsCanBeInTransactionsOfHundredsOfCommands(t *testing.T) {
	const clients, commands = 150, 200
	server := start(t, Config{})
	var peers []*peer
	for range clients {
		p := dial(t, server)
		p.send(encode("MULTI") + strings.Repeat(encode("INCR orders"), commands))
		p.expect("+OK")
		p.expect(slices.Repeat([]string{"+QUEUED"}, commands)...)
		peers = append(peers, p)
	}
	for i, p := range peers {
		p.talk("EXEC", fmt.Sprintf("*%d :%d …", commands, i*commands+1))
	}
}

func TestBeforeAnUpgradeATransactionHasOneKey(t *testing.T) {
	log := newLog()
	log.Around = func(_ context.Context, cmd fsm.Command) error {
		if _, err := fsm.FirstFormat.Encode(cmd); err != nil {
			return err
		}
		return log.Apply(cmd)
	}
	p := dial(t, start(t, Config{Service: log.Serve(t, service.Config{})}))
	p.transact("-FAILED upgrade_pending: …", "INCR orders", "INCR odd")
	p.transact("*3 $-1 :1 :6", "GET orders", "INCR orders", "INCRBY orders 5")
}
