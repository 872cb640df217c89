package postgres

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/pgfeed/pgtest"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/jepsen/internal/build"
)

var chaosRounds = flag.Int("rounds", 0, "how often the chaos run goes through all its faults; with 0 it is skipped")

// noCap is the planted bug: a move leaves MAXVALUE off, and relies on the feeder to come back in time.
var noCap = build.Patch{
	File: "internal/pgfeed/move.go",
	Old:  "if err := s.alter(ctx, c, m.blocked); err != nil {",
	New: `if planted == "no-cap" {
			c.max = largest(s.Type, 0)
		}
		if err := s.alter(ctx, c, m.blocked); err != nil {`,
}

func TestThePlantedBugStillApplies(t *testing.T) {
	testkit.Must(build.Apply(testkit.Must(build.Root())(t), []build.Patch{noCap}))(t)
}

func TestChaos(t *testing.T) {
	if *chaosRounds == 0 {
		t.Skip("`make postgres-chaos` runs it")
	}
	binary := testkit.Must(build.Binary(t.Context(), t.TempDir(), build.Options{Patches: []build.Patch{noCap}}))(t)

	t.Run("no key is issued twice", func(t *testing.T) {
		c := startChaos(startSite(t, binary))
		for round := range *chaosRounds {
			c.everyFault()
			if round == 0 {
				c.promoteReplica()
				c.cloneShard()
			}
		}
		c.awaitBlocks(2)
		c.stopWriters()
		c.ok(c.postgres(append([]string{"feed", "--once"}, c.urls()...)...))
		c.ok(c.postgres(append([]string{"status"}, c.urls()...)...))
		t.Logf("%d shards issued %d keys in %d runs, through %d faults", len(c.shards), len(c.keys.issuer), c.keys.runs, c.faults)
		if c.keys.duplicate() != "" {
			t.Error(c.keys.duplicate())
		}
	})

	t.Run("a move that leaves the cap off is caught", func(t *testing.T) {
		c := startChaos(startSite(t, binary, build.BugVariable+"=no-cap"))
		for deadline := time.Now().Add(time.Minute); c.keys.duplicate() == ""; c.killFeeders() {
			if time.Now().After(deadline) {
				t.Fatal("no key was issued twice")
			}
		}
		t.Log(c.keys.duplicate())
	})
}

const (
	// Each of the two tables gets blocks of blockValues, which its writer uses up in about a second.
	blockValues = 2000
	poolSize    = 10
	chaosSchema = `CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY (CACHE 5) PRIMARY KEY);
		CREATE SEQUENCE pooled INCREMENT 10; CREATE TABLE tickets (id bigint PRIMARY KEY)`
)

// inserts return their keys. The second uses the whole increment above each value, as Hibernate's pooled-lo does.
var inserts = map[string]string{
	"orders": "INSERT INTO orders SELECT FROM generate_series(1, 40) RETURNING id",
	"tickets": `INSERT INTO tickets SELECT low + i
		FROM (SELECT nextval('pooled') AS low FROM generate_series(1, 40)) AS pool, generate_series(0, 9) AS i RETURNING id`,
}

type shard struct {
	*pgtest.Server
	name, url string
}

type chaos struct {
	*site
	database string
	shards   []*shard // that take writes
	replica  *shard   // of the first
	feeders  []*daemon
	faults   int
	keys     keyLog

	writing     context.Context
	writers     sync.WaitGroup
	stopWriters func()
}

func startChaos(s *site) *chaos {
	c := &chaos{site: s, database: "shop", keys: keyLog{issuer: map[key]string{}, last: map[stream]int64{}, counts: map[stream]int64{}}}
	for name, size := range map[string]int64{"public.orders_id_seq": blockValues, "public.pooled": blockValues * poolSize} {
		testkit.Must(s.ids.CreateSequence(s.Context(), name, client.SequenceConfig{MaxBlock: size}))(s)
	}
	for i := range 3 {
		server := pgtest.StartNewest(s)
		s.ok(server.Admin("postgres", "CREATE DATABASE shop OWNER "+pgtest.Owner))
		testkit.Must(pgtest.Query(server.URL(c.database), chaosSchema))(s)
		c.shards = append(c.shards, &shard{server, fmt.Sprint("shard", i+1), server.URL(c.database)})
	}
	s.ok(s.postgres(append([]string{"adopt"}, c.urls()...)...))
	c.replica = c.copyOf(c.shards[0], "the promoted replica", true)

	var cancel func()
	c.writing, cancel = context.WithCancel(s.Context())
	c.stopWriters = func() {
		cancel()
		c.writers.Wait()
	}
	s.Cleanup(c.stopWriters)
	for _, shard := range c.shards {
		c.write(shard)
	}
	for i := range 2 {
		c.feeders = append(c.feeders, s.daemon(fmt.Sprint("feeder", i+1), c.feedArgs()...))
	}
	return c
}

func (c *chaos) copyOf(source *shard, name string, replica bool) *shard {
	server := pgtest.Keep(source.Clone(replica, pgtest.Quick...))(c)
	return &shard{server, name, server.URL(c.database)}
}

func (c *chaos) urls() (urls []string) {
	for _, shard := range c.shards {
		urls = append(urls, shard.url)
	}
	if c.replica != nil {
		urls = append(urls, c.replica.url)
	}
	return urls
}

func (c *chaos) feedArgs() []string { return append([]string{"postgres", "feed"}, c.urls()...) }

// write starts a shard's writers. They go on through any error, and note each key that was committed.
func (c *chaos) write(shard *shard) {
	for table, insert := range inserts {
		c.writers.Go(func() {
			var conn *pgconn.PgConn
			for ; c.writing.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if conn == nil || conn.IsClosed() {
					conn, _ = pgconn.Connect(c.writing, shard.url)
					continue
				}
				keys, err := pgtest.QueryOn(c.writing, conn, insert)
				c.keys.add(stream{shard.name, table}, keys, err)
			}
			if conn != nil {
				conn.Close(context.Background())
			}
		})
	}
}

func (c *chaos) everyFault() {
	feeder := func() *daemon { return c.feeders[rand.N(len(c.feeders))] }
	database := func() *shard { return c.shards[rand.N(len(c.shards))] }
	faults := []func(){
		func() { c.kill(feeder()) },
		func() { c.pause(feeder().Process.Process.Pid) },
		c.killFeeders,
		func() { c.kill(c.leader()) },
		func() { c.pause(c.leader().Process.Process.Pid) },
		func() { c.pause(withChildren(c, database().PID())...) },
		func() {
			shard := database()
			shard.Crash()
			linger()
			c.ok(shard.Launch())
		},
	}
	for _, i := range rand.Perm(len(faults)) {
		faults[i]()
		c.faults++
		time.Sleep(rand.N(time.Second / 2))
	}
}

func linger() { time.Sleep(time.Second/2 + rand.N(time.Second)) }

func (c *chaos) kill(daemons ...*daemon) {
	for _, d := range daemons {
		d.kill()
	}
	linger()
	for _, d := range daemons {
		d.start()
	}
}

// killFeeders lets blocks run out.
func (c *chaos) killFeeders() { c.kill(c.feeders...) }

func (c *chaos) pause(pids ...int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // a child may have just ended
	}
	linger()
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
}

// withChildren returns a server's processes. Each has a process group of its own.
func withChildren(t testing.TB, parent int) []int {
	pids := []int{parent}
	for _, entry := range testkit.Must(os.ReadDir("/proc"))(t) {
		pid, err := strconv.Atoi(entry.Name())
		status, _ := os.ReadFile("/proc/" + entry.Name() + "/status")
		if err == nil && strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// promoteReplica leaves the old primary running and taking writes, which is the worst that a failover can do.
func (c *chaos) promoteReplica() {
	promoted := c.replica
	c.ok(promoted.Promote())
	c.replica = nil
	c.bringIn(promoted)
}

func (c *chaos) cloneShard() { c.bringIn(c.copyOf(c.shards[1], "the clone", false)) }

// bringIn follows the runbook for a copy: a fresh block first, then writes, and the feeders get its URL.
func (c *chaos) bringIn(copied *shard) {
	testkit.Eventually(c, func() error { return c.postgres("feed", "--once", "--fresh", copied.url) })
	c.shards = append(c.shards, copied)
	c.write(copied)
	for _, feeder := range c.feeders {
		feeder.args = c.feedArgs()
		c.kill(feeder)
	}
	c.faults++
}

// awaitBlocks requires that every writer gets through some more blocks, now that nothing is in its way.
func (c *chaos) awaitBlocks(blocks int64) {
	wanted := map[stream]int64{}
	for _, shard := range c.shards {
		for table, perValue := range map[string]int64{"orders": 1, "tickets": poolSize} {
			s := stream{shard.name, table}
			wanted[s] = c.keys.count(s) + blocks*blockValues*perValue
		}
	}
	for s, count := range wanted {
		testkit.Eventually(c, func() error {
			if got := c.keys.count(s); got < count {
				return fmt.Errorf("%v has stalled at %d keys", s, got)
			}
			return nil
		})
	}
}

type (
	stream struct{ shard, table string }
	key    struct {
		table string
		id    int64
	}
)

// A keyLog checks that no key is committed twice.
type keyLog struct {
	mu           sync.Mutex
	issuer       map[key]string
	last, counts map[stream]int64
	runs         int // of keys without a long gap, which is about the number of moves
	twice        string
}

func (l *keyLog) add(s stream, ids []string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && strings.Contains(err.Error(), "duplicate key") {
		l.twice = fmt.Sprintf("%v met one of its own rows: %v", s, err)
	}
	for _, text := range ids {
		id, _ := strconv.ParseInt(text, 10, 64)
		if other, issued := l.issuer[key{s.table, id}]; issued {
			l.twice = fmt.Sprintf("the key %d of %s was issued by %s and by %s", id, s.table, other, s.shard)
		}
		if id-l.last[s] > blockValues/2 {
			l.runs++
		}
		l.issuer[key{s.table, id}], l.last[s] = s.shard, id
		l.counts[s]++
	}
}

func (l *keyLog) count(s stream) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[s]
}

func (l *keyLog) duplicate() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.twice
}
