package resp

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
)

var conversations = map[string][]string{
	"counting": {
		"GET orders", "$-1", "INCR orders", ":1", "incrby orders 1000", ":1001", "Get orders", "1001",
	},
	"a step of two": {
		"INCR odd", ":1", "INCRBY odd 1", ":3", "INCRBY odd 2", `-FAILED invalid: the sequence "odd" has step 2…`, "GET odd", "3",
	},
	"partitions": {
		"GET invoice:acme:2026", "$-1", "INCR invoice:acme:2026", ":1", "INCR invoice:bolt/é", ":1", "INCRBY invoice:acme:2026 5", ":6",
		"GET invoice:acme:2026", "6", "GET invoice:acme", "$-1", "INCR invoice:", "-FAILED not_found: …",
		"INCR invoice:\xff", "-FAILED invalid: a partition is text…", "INCR invoice:" + strings.Repeat("x", 257),
		"-FAILED invalid: a partition has 1 to 256 bytes…",
	},
	"the last IDs": {
		"INCRBY huge 4", "-FAILED exhausted: …", "INCRBY huge 3", ":9223372036854775807",
		"INCR huge", "-FAILED exhausted: …", "GET huge", "9223372036854775807",
	},
	"refusals change nothing": {
		"INCR ordres", "-FAILED not_found: …", "GET ordres", "-FAILED not_found: …", "INCR a/b", `-FAILED invalid: "a/b" is not a valid name…`,
		"INCR chats", `-FAILED invalid: the sequence "chats" is partitioned…`,
		"GET chats", `-FAILED invalid: the sequence "chats" is partitioned…`,
		"DECR orders", "-FAILED invalid: a sequence never moves back…", "INCRBY orders -1", "-FAILED invalid: a sequence never moves back…",
		"INCRBY orders 0", "-FAILED invalid: the count must be…", "INCRBY orders 1.5", "-FAILED invalid: the count must be…",
		"INCRBY orders 9223372036854775808", "-FAILED invalid: the count must be…",
		"INCRBY orders 10000001", "-FAILED invalid: size 10000001 is above…",
		"SET orders 5", "-FAILED invalid: a sequence cannot be set…", "DEL orders", "-FAILED invalid: a sequence is never forgotten…",
		"INCR orders 5", "-FAILED invalid: wrong number of arguments; send INCR name", "LPUSH a b", `-FAILED invalid: unknown command "LPUSH"…`,
		"GET orders", "$-1",
	},
	"starting a counter at 0 changes nothing": {
		"SETNX orders 0", ":0", "GET orders", "$-1", "INCR orders", ":1", "SETNX orders 0", ":0", "SET orders 0 nx", "$-1", "INCR orders", ":2",
		"SETNX invoice:new 0", ":0", "INCR invoice:new", ":1", "SETNX none 0", "-FAILED not_found: …", "SET none 0 NX", "-FAILED not_found: …",
		"SETNX odd 1000", "-FAILED invalid: a sequence cannot be set…", "SET odd 1000 NX", "-FAILED invalid: a sequence cannot be set…",
		"SET odd 0", "-FAILED invalid: a sequence cannot be set…", "SET odd 0 NX EX 60", "-FAILED invalid: a sequence cannot be set…",
	},
	"several keys": {
		"INCR orders", ":1", "INCRBY invoice:a 7", ":7", "MGET orders odd invoice:a invoice:b orders", "*5 1 $-1 7 $-1 1", "MGET odd", "*1 $-1",
		"MGET orders none", "-FAILED not_found: …", "EXISTS orders odd invoice:a invoice:b none orders", ":3",
	},
	"a transaction": {
		"INCR odd", ":1", "MULTI", "+OK", "GET invoice:a", "+QUEUED", "INCR invoice:a", "+QUEUED", "MGET odd invoice:a", "+QUEUED",
		"INCRBY odd 1", "+QUEUED", "INCRBY invoice:a 5", "+QUEUED", "EXEC", "*5 $-1 :1 *2 1 1 :3 :6",
		"MULTI", "+OK", "EXEC", "*0", "EXEC", "-FAILED invalid: EXEC without MULTI", "DISCARD", "-FAILED invalid: DISCARD without MULTI",
	},
	"a transaction that fails burns nothing": {
		"MULTI", "+OK", "INCR orders", "+QUEUED", "EXPIRE orders 5", "-FAILED invalid: a transaction can hold…",
		"INCR orders", "+QUEUED", "EXEC", "-EXECABORT …",
		"MULTI", "+OK", "INCR orders", "+QUEUED", "INCRBY odd x", "-FAILED invalid: …", "EXEC", "-EXECABORT …",
		"MULTI", "+OK", "INCR orders", "+QUEUED", "MULTI", "-FAILED invalid: …", "EXEC", "-EXECABORT …",
		"CLIENT SETNAME shop", "+OK",
		"MULTI", "+OK", "INCR orders", "+QUEUED", "INCR none", "+QUEUED", "EXEC", "-FAILED not_found: …",
		"MULTI", "+OK", "INCR orders", "+QUEUED", "INCRBY huge 4", "+QUEUED", "EXEC", "-FAILED exhausted: …",
		"MULTI", "+OK", "INCR orders", "+QUEUED", "DISCARD", "+OK", "INCR orders", ":1",
	},
	"handshake": {
		"PING", "+PONG", "PING hi", "hi", "AUTH anything", "+OK", "SELECT 0", "+OK", "SELECT 1", "-FAILED invalid: there is only database 0",
		"CLIENT GETNAME", "$-1", "CLIENT SETNAME app", "+OK", "CLIENT GETNAME", "app", "CLIENT SETINFO lib-name x", "+OK",
		"CLIENT INFO", "id=1 addr=127.0.0.1:…", "ROLE", "*3 master :0 *0",
		"CLIENT KILL x", "-ERR unknown subcommand…", "COMMAND DOCS", "*0", "INFO", "# Server…",
		"CONFIG GET appendonly", "*2 appendonly yes", "CONFIG SET a b", "-FAILED invalid: …", "QUIT", "+OK",
	},
	"version 3": {
		"HELLO 4", "-NOPROTO …", "HELLO 3 AUTH x", "-FAILED invalid: …", "GET orders", "$-1",
		"HELLO 3 SETNAME app", "%7 server ticketd version 7.0.0 proto :3 id :1 mode standalone role master modules *0",
		"GET orders", "_", "HELLO", "%7 …", "HELLO 2", "*14 …", "GET orders", "$-1",
	},
}

func TestConversations(t *testing.T) {
	for name, script := range conversations {
		var commands, replies []string
		for pair := range slices.Chunk(script, 2) {
			commands, replies = append(commands, pair[0]), append(replies, pair[1])
		}
		t.Run(name, func(t *testing.T) {
			dial(t, start(t, Config{})).talk(script...)
		})
		t.Run(name+", pipelined", func(t *testing.T) {
			p := dial(t, start(t, Config{}))
			p.send(encode(commands...))
			p.expect(replies...)
		})
		t.Run(name+", typed", func(t *testing.T) {
			p := dial(t, start(t, Config{}))
			p.send("\uFEFF  " + strings.Join(commands, " \r\n\n") + "\n")
			p.expect(replies...)
		})
	}
}

// answers runs pipelines on one session, with no socket, and returns the replies.
func answers(log service.Log, pipelines ...string) string {
	meter := testMetrics.Meter("test")
	conn, _ := net.Pipe() // it is only asked for its addresses
	s := newSession(&Server{config: Config{Service: service.New(service.Config{Log: log, Now: time.Now}), Nodes: newNodes(), CutOffAfter: defaultCutOffAfter}, incrs: meter, gets: meter, execs: meter, ctx: context.Background()}, conn, 1)
	s.server.connectedAt.Store(new(time.Now()))
	s.server.announce("10.0.0.1:7403")
	for _, pipeline := range pipelines {
		s.in = append(s.in, pipeline...)
		s.runCommands()
		s.reply()
	}
	return string(s.out.data)
}

func TestPipelineCostsOneGrantForEachSequence(t *testing.T) {
	var calls atomic.Int64
	node := newLog()
	node.Around = func(_ context.Context, cmd fsm.Command) error { calls.Add(1); return node.Apply(cmd) }
	got := answers(node, encode("INCR orders", "INCR odd", "INCRBY orders 10", "INCR odd", "INCR orders"))
	if want := ":1\r\n:1\r\n:11\r\n:3\r\n:12\r\n"; got != want || calls.Load() != 2 {
		t.Errorf("got %q from %d grants, want %q from 2", got, calls.Load(), want)
	}
}

func TestPipelineAnswersAsSingleCommandsDo(t *testing.T) {
	command := rapid.Custom(func(t *rapid.T) string {
		name := rapid.SampledFrom([]string{"orders", "odd", "small", "small", "huge", "chats", "invoice:a", "invoice:b", "none"}).Draw(t, "name")
		size := rapid.SampledFrom([]int64{1, 2, 7, 9, 1<<63 - 1}).Draw(t, "size")
		return encode(rapid.SampledFrom([]string{"INCR " + name, "INCR " + name, fmt.Sprint("INCRBY ", name, " ", size), "GET " + name}).Draw(t, "command"))
	})
	rapid.Check(t, func(t *rapid.T) {
		commands := rapid.SliceOfN(command, 1, 60).Draw(t, "commands")
		if got, want := answers(newLog(), strings.Join(commands, "")), answers(newLog(), commands...); got != want {
			t.Fatalf("pipelined:\n%s\none by one:\n%s", got, want)
		}
	})
}

func TestLongPipeline(t *testing.T) {
	const count = 20_000
	p := dial(t, start(t, Config{}))
	go func() { _, _ = p.conn.Write([]byte(strings.Repeat("INCR orders\n", count))) }()
	for id := 1; id <= count; id++ {
		p.expect(fmt.Sprint(":", id))
	}
}

func TestPipelineWaitsForALostQuorumOnce(t *testing.T) {
	for _, refusals := range [][]problem.Code{{problem.NoQuorum}, {problem.Exhausted, problem.NoQuorum}} {
		calls := 0
		got := answers(logOf(func(context.Context, fsm.Command) error {
			calls++
			return problem.New(refusals[min(calls, len(refusals))-1], "no")
		}), strings.Repeat(encode("INCR orders"), 3))
		if want := strings.Repeat("-TRYAGAIN no_quorum: no\r\n", 3); got != want || calls != len(refusals) {
			t.Errorf("after %v: got %q from %d calls", refusals, got, calls)
		}
	}
}

func TestNameCannotForgeAReply(t *testing.T) {
	got := answers(newLog(), "*2\r\n$4\r\nINCR\r\n$7\r\na\r\n:5\r\n\r\n")
	if !strings.HasPrefix(got, "-FAILED") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q, want one error", got)
	}
}

func TestAuthorization(t *testing.T) {
	s := needsSecret(t)
	admin, _ := s.Authenticate(t.Context(), "secret")
	operator, _ := admin.Operator()
	created, _, err := operator.PutToken(t.Context(),
		service.TokenDefinition{TokenName: service.TokenName{Name: "shop"}, Role: fsm.RoleIssue, Prefix: "orders"})
	token := created.Secret
	if err != nil {
		t.Fatal(err)
	}
	server := start(t, Config{Service: s})
	p := dial(t, server)
	p.talk("INCR orders", "-NOAUTH …", "GET orders", "-NOAUTH …", "SETNX orders 0", "-NOAUTH …",
		"AUTH guess", "-WRONGPASS …", "HELLO 3 AUTH default guess", "-WRONGPASS …", "INCR orders", "-NOAUTH …",
		"AUTH "+token, "+OK", "INCR orders", ":1", "INCR odd", "-NOPERM …", "GET odd", "-NOPERM …",
		"AUTH guess", "-WRONGPASS …", "INCR orders", ":2")
	dial(t, server).talk("HELLO 3 AUTH default secret", "%7 …", "INCR orders", ":3")
	dial(t, server).talk("AUTH default secret", "+OK", "INCR orders", ":4")
	if err := operator.RevokeToken(t.Context(), service.TokenName{Name: "shop"}); err != nil {
		t.Fatal(err)
	}
	p.talk("INCR orders", "-NOAUTH …", "PING", "-NOAUTH …")
}

func TestARefusedTokenIsAudited(t *testing.T) {
	var log bytes.Buffer
	s := newLog().Serve(t, service.Config{AdminTokens: []string{"secret"}, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	server := start(t, Config{Service: s})
	dial(t, server).talk("INCR orders", "-NOAUTH …", "AUTH guess", "-WRONGPASS …",
		"AUTH "+newToken(t, s, "shop", service.TokenDefinition{Role: fsm.RoleIssue, Prefix: "orders"}),
		"+OK", "INCR orders", ":1", "INCR odd", "-NOPERM …")
	server.Shutdown(t.Context())
	want := `^.*msg=audit actor=\(unknown\) action="redis AUTH" .*result=unauthorized remote=127.*\n.*msg=audit actor=shop action="redis INCR" .*result=forbidden .*\n$`
	if !regexp.MustCompile(want).Match(log.Bytes()) {
		t.Errorf("it has logged:\n%s", &log)
	}
}
