package access

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access/internal/fair"
)

const adminToken = "an-admin-token-for-tests"

// A follower is a node whose state takes the leader's log only when told to.
type follower struct {
	mu      sync.Mutex
	leader  *fsm.Leader
	ahead   *fsm.State
	local   *fsm.State
	log     [][]byte
	cutOff  bool
	queries int
}

func newFollower() *follower {
	f := &follower{ahead: fsm.New(), local: fsm.New()}
	f.leader = f.ahead.Lead(fsm.Holder{Term: 1})
	return f
}

func (f *follower) State() *fsm.State { return f.local }

func (f *follower) Do(_ context.Context, cmd fsm.Command) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cutOff {
		return problem.New(problem.NoQuorum, "no leader")
	}
	if result, ok := f.leader.Serve(fsm.Parse(fsm.Encode(cmd)), 0); ok {
		f.queries++
		return fsm.ReadResult(cmd, result)
	}
	entry, applied := f.leader.Propose(fsm.Header{}, fsm.ParseAll(fsm.Encode(cmd)))
	f.log = append(f.log, entry)
	results, err := f.ahead.Apply(uint64(len(f.log)), entry)
	if err != nil {
		return err
	}
	return fsm.ReadResult(cmd, applied(results)[0])
}

func (f *follower) must(t testing.TB, cmd fsm.Command) {
	if err := f.Do(t.Context(), cmd); err != nil {
		t.Fatal(err)
	}
}

func (f *follower) create(t testing.TB, name string) string {
	secret, sum := NewSecret()
	f.must(t, &fsm.PutToken{Token: fsm.Token{Name: name, Role: fsm.RoleIssue, Prefix: name, Hash: sum}})
	return secret
}

func (f *follower) applyOne(t testing.TB) {
	next := f.local.Index()
	if _, err := f.local.Apply(next+1, f.log[next]); err != nil {
		t.Fatal(err)
	}
}

// expect checks a secret. An empty code stands for success.
func expect(t testing.TB, g *guard, secret string, want problem.Code) {
	t.Helper()
	if _, err := g.check(t.Context(), secret); (err == nil) != (want == "") || (err != nil && !problem.Is(err, want)) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestANewTokenWorksBeforeItHasArrived(t *testing.T) {
	f := newFollower()
	g := newGuard(f, nil, &supply{Pool: fair.Pool{Open: 8}})
	expect(t, g, secretPrefix+"unknown", problem.Unauthorized)
	if caller, err := g.check(t.Context(), f.create(t, "web")); err != nil ||
		caller.Name != "web" || caller.Role != fsm.RoleIssue || caller.Prefix != "web" {
		t.Errorf("got %+v, %v", caller, err)
	}
}

func TestARevokedTokenIsRefusedThroughoutAReplay(t *testing.T) {
	f := newFollower()
	revoked, kept := f.create(t, "old"), f.create(t, "kept")
	f.must(t, &fsm.RevokeToken{Hash: hash(revoked)})
	since := newGuard(f, nil, &supply{Pool: fair.Pool{Open: 8}})
	for range f.log {
		f.applyOne(t)
		for _, g := range []*guard{since, newGuard(f, nil, &supply{Pool: fair.Pool{Open: 8}})} {
			expect(t, g, revoked, problem.Unauthorized)
			expect(t, g, kept, "")
		}
	}
}

func TestWithoutAQuorum(t *testing.T) {
	f := newFollower()
	secret := f.create(t, "web")
	f.applyOne(t)
	running, restarted := newGuard(f, []string{adminToken}, &supply{Pool: fair.Pool{Open: 8}}),
		newGuard(f, []string{adminToken}, &supply{Pool: fair.Pool{Open: 8}})
	expect(t, running, secret, "")
	f.cutOff = true

	expect(t, running, secret, "")
	expect(t, running, secretPrefix+"maybe-new", problem.NoQuorum)
	expect(t, restarted, secret, problem.NoQuorum)
	expect(t, restarted, adminToken, "")
	expect(t, restarted, adminToken+"x", problem.Unauthorized)
	expect(t, restarted, "", problem.Unauthorized)
}

func TestANodeWhoseLogLagsLearnsOfARevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower()
		secret := f.create(t, "web")
		f.applyOne(t)
		g := newGuard(f, nil, &supply{Pool: fair.Pool{Open: 8}})
		go g.watch(t.Context())
		synctest.Wait()
		expect(t, g, secret, "")
		f.must(t, &fsm.RevokeToken{Hash: hash(secret)})
		time.Sleep(watchInterval)
		synctest.Wait()
		expect(t, g, secret, problem.Unauthorized)
	})
}

func TestTheUsualCheckIsLocalAndAllocatesNothing(t *testing.T) {
	f := newFollower()
	secret := f.create(t, "web")
	f.applyOne(t)
	g := newGuard(f, []string{adminToken}, &supply{Pool: fair.Pool{Open: 8}})
	if allocs := testing.AllocsPerRun(100, func() { _, _ = g.check(t.Context(), secret) }); allocs > 0 || f.queries != 1 {
		t.Errorf("%v allocations a check, and %d questions to the leader in all", allocs, f.queries)
	}
}

func TestLoadAdminTokens(t *testing.T) {
	for text, want := range map[string][]string{
		"\uFEFF" + adminToken + "\r\n":       {adminToken},
		adminToken + "\n" + adminToken + "2": {adminToken, adminToken + "2"},
		"hunter2":                            nil,
		"Bearer " + adminToken:               nil,
		strings.Repeat(adminToken, 20):       nil,
	} {
		path := filepath.Join(t.TempDir(), "admin.token")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := LoadAdminTokens(path)
		if !slices.Equal(got, want) || (err == nil) != (want != nil) || (err != nil && strings.Contains(err.Error(), text)) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	f := newFollower()
	secret := f.create(b, "web")
	f.applyOne(b)
	g := newGuard(f, []string{adminToken}, &supply{Pool: fair.Pool{Open: 8}})
	for b.Loop() {
		if _, err := g.check(b.Context(), secret); err != nil {
			b.Fatal(err)
		}
	}
}

// The node has heard from a leader before, so only the state shows that its tokens may be old.
func TestNoTokenIsTakenOnceARollbackIsFound(t *testing.T) {
	f := newFollower()
	g := newGuard(f, nil, &supply{Pool: fair.Pool{Open: 8}})
	f.must(t, &fsm.RaiseFormat{To: fsm.NewestFormat})
	secret := f.create(t, "web")
	expect(t, g, secret, "")
	f.must(t, &fsm.PlaceMark{Last: fsm.ArchiveMark{Number: 9}})
	for range f.log {
		f.applyOne(t)
	}
	expect(t, g, secret, problem.ArchiveBehind)
}
