package resp

import (
	"context"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

// A laggingLog has a state that is behind the leader's until it catches up.
type laggingLog struct {
	*servicetest.Log
	catchUp func() error
}

func (l laggingLog) CatchUp(context.Context) error { return l.catchUp() }

func TestANodeCatchesUpBeforeItCallsAKeyUnknown(t *testing.T) {
	log := laggingLog{Log: newLog()}
	log.catchUp = func() error {
		return log.Apply(&fsm.PutSequence{Name: "tasks", Start: 1, Step: 1, Max: -1, Partitioned: true, RedisPrefix: "task:"})
	}
	if got := answers(log, encode("INCR task:a")); got != ":1\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestAPipelineOfUnknownKeysWaitsOnce(t *testing.T) {
	waits := 0
	log := laggingLog{newLog(), func() error { waits++; return problem.New(problem.NoQuorum, "no") }}
	got := answers(log, encode("INCR a", "GET b", "INCR orders"), encode("INCR c"))
	if refusal := "-TRYAGAIN no_quorum: no\r\n"; got != strings.Repeat(refusal, 2)+":1\r\n"+refusal || waits != 2 {
		t.Errorf("two pipelines got %q after %d waits", got, waits)
	}
}

// An emptyLog is that of a node which reaches the leader, but has yet to copy its state.
type emptyLog struct{ laggingLog }

func (emptyLog) State() *fsm.State { return fsm.New() }

func TestANodeThatIsFarBehindServesASequenceByItsName(t *testing.T) {
	waits := 0
	log := emptyLog{laggingLog{newLog(), func() error { waits++; return problem.New(problem.NoQuorum, "behind") }}}
	got := answers(log, encode("INCR orders", "GET orders", "MULTI", "INCR orders", "INCR odd", "EXEC"))
	if want := ":1\r\n$1\r\n1\r\n+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:2\r\n:1\r\n"; got != want || waits != 0 {
		t.Errorf("got %q after %d waits, want %q after none", got, waits, want)
	}
	if got, want := answers(log, encode("INCR invoice:a", "INCR orders")), "-TRYAGAIN no_quorum: behind\r\n:3\r\n"; got != want {
		t.Errorf("after a key with a prefix: got %q, want %q", got, want)
	}
}

func TestWithNoLeaderAPipelineOfUnknownKeysDoesNotWaitForEach(t *testing.T) {
	waits := 0
	wait := func() error { waits++; return problem.New(problem.NoQuorum, "no") }
	log := laggingLog{logOf(func(context.Context, fsm.Command) error { return wait() }), wait}
	for _, pipeline := range []string{encode("INCR a", "GET b", "INCR c/d"), encode("INCR c/d", "INCR a", "GET b")} {
		waits = 0
		if got := answers(log, pipeline); got != strings.Repeat("-TRYAGAIN no_quorum: no\r\n", 3) || waits > 2 {
			t.Errorf("got %q after %d waits", got, waits)
		}
	}
}

// newToken returns the secret of a new token of a service that needsSecret has made.
func newToken(t *testing.T, s *service.Service, name string, config service.TokenDefinition) string {
	t.Helper()
	operator := testkit.Must(testkit.Must(s.Authenticate(t.Context(), "secret"))(t).Operator())(t)
	config.Name = name
	token, _, err := operator.PutToken(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return token.Secret
}

func TestATokenReachesAKeyByItsSequence(t *testing.T) {
	s := needsSecret(t)
	dial(t, start(t, Config{Service: s})).talk(
		"AUTH "+newToken(t, s, "key", service.TokenDefinition{Role: fsm.RoleIssue, Prefix: "invoice:"}), "+OK",
		"INCR invoice:acme", "-NOPERM …", "GET invoice:acme", "-NOPERM …",
		"AUTH "+newToken(t, s, "name", service.TokenDefinition{Role: fsm.RoleIssue, Prefix: "invoices"}), "+OK",
		"INCR invoice:acme", ":1", "GET invoice:acme", "1")
}

func TestATenantCannotTellTheKeysOfOthersFromUnknownOnes(t *testing.T) {
	s := needsSecret(t)
	server := start(t, Config{Service: s})
	for _, role := range []fsm.Role{fsm.RoleIssue, fsm.RoleMonitor} {
		p := dial(t, server)
		p.talk("AUTH "+newToken(t, s, string(role), service.TokenDefinition{Role: role, Prefix: "acme."}), "+OK")
		for _, partition := range []string{"a", "\xff", strings.Repeat("x", 257)} {
			for _, command := range []string{"INCR KEY", "GET KEY", "EXISTS KEY", "SETNX KEY 0", "MULTI,INCR KEY,EXEC"} {
				answer := func(prefix string) (all string) {
					for part := range strings.SplitSeq(command, ",") {
						p.send(encode(strings.Replace(part, "KEY", prefix+partition, 1)))
						all += p.reply()
					}
					return all
				}
				taken, free := answer("invoice:"), answer("nothing:")
				if taken != free || !strings.Contains(taken, "-NOPERM ") {
					t.Errorf("%s, %s with %.9q: got %q for another's prefix, and %q for nobody's", role, command, partition, taken, free)
				}
			}
		}
	}
}

func TestATenantCannotClaimTheKeysOfOthers(t *testing.T) {
	s := needsSecret(t)
	tenant := testkit.Must(s.Authenticate(t.Context(),
		newToken(t, s, "acme", service.TokenDefinition{Role: fsm.RoleAdmin, Prefix: "acme."})))(t)
	define := func(prefix string) error {
		_, _, err := testkit.Must(tenant.Admin("acme.bills"))(t).DefineSequence(t.Context(),
			service.SequenceDefinition{Partitioned: true, RedisPrefix: prefix})
		return err
	}
	if err := define("bolt."); !problem.Is(err, problem.Forbidden) {
		t.Errorf("another's prefix: got %v", err)
	}
	if err := define("acme.bill:"); err != nil {
		t.Errorf("its own prefix: got %v", err)
	}
}
