package pgfeed

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/pgfeed/pgtest"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

// TestWithPostgreSQL runs every scenario on each installed version. They share a server and a cluster.
func TestWithPostgreSQL(t *testing.T) {
	for _, bin := range pgtest.Require(t) {
		t.Run(filepath.Base(filepath.Dir(bin)), func(t *testing.T) {
			server := pgtest.Keep(pgtest.Start(bin, pgtest.Quick...))(t)
			cluster := servertest.Start(t, 1, servertest.Secure(t))
			for _, scenarios := range []map[string]func(*lab){adoptScenarios, copyScenarios, feedScenarios, releaseScenarios} {
				for name, scenario := range scenarios {
					ids := cluster.Client()
					issuer := testkit.Must(ids.CreateToken(t.Context(), name, client.TokenConfig{Role: "issue"}))(t)
					l := &lab{server: server, ids: ids, prefix: name[:min(len(name), 60)] + "."}
					l.issuer = cluster.Client(client.WithToken(issuer.Secret))
					t.Run(name, func(t *testing.T) {
						t.Parallel()
						l.T = t
						scenario(l)
					})
				}
			}
		})
	}
}

// A lab is what one scenario works with.
type lab struct {
	*testing.T
	server      *pgtest.Server
	ids, issuer *client.Client
	prefix      string
}

const (
	orders         = "CREATE TABLE orders (id bigserial PRIMARY KEY);"
	ordersSequence = "public.orders_id_seq"
)

// A shard is a database, as the feeder and as an application see it.
type shard struct {
	*Database
	l         *lab
	name, url string
}

func (l *lab) shard(schema string) *shard { return l.shardOn(l.server, schema) }

func (l *lab) shardOn(server *pgtest.Server, schema string) *shard {
	l.Helper()
	return l.open(server, testkit.Must(server.CreateDatabase(schema))(l))
}

func (l *lab) open(server *pgtest.Server, name string) *shard {
	return l.openURL(name, server.URL(name))
}

func (l *lab) openURL(name, url string) *shard {
	db := testkit.Must(Open(url))(l)
	l.Cleanup(db.Close)
	return &shard{Database: db, l: l, name: name, url: url}
}

// dump returns a new database that is restored from a dump of this one.
func (s *shard) dump(options ...string) *shard {
	s.l.Helper()
	restored := s.l.shard("")
	s.l.ok(s.l.server.Dump(s.url, restored.url, options...))
	return restored
}

func (s *shard) exec(sql string) []string {
	s.l.Helper()
	return testkit.Must(pgtest.Query(s.url, sql))(s.l)
}

func (s *shard) fails(sql, want string) {
	s.l.Helper()
	_, err := pgtest.Query(s.url, sql)
	s.l.refused(err, want)
}

func (s *shard) number(sql string) int64 {
	s.l.Helper()
	return testkit.Must(strconv.ParseInt(s.exec(sql)[0], 10, 64))(s.l)
}

// insert adds an order, and returns its key.
func (s *shard) insert() int64 {
	s.l.Helper()
	return s.number("INSERT INTO orders DEFAULT VALUES RETURNING id")
}

// connect returns a session that lasts until the test ends.
func (s *shard) connect() func(sql string) []string {
	conn := testkit.Must(pgconn.Connect(s.l.Context(), s.url))(s.l)
	s.l.Cleanup(func() { conn.Close(context.Background()) })
	return func(sql string) []string {
		s.l.Helper()
		return testkit.Must(pgtest.QueryOn(s.l.Context(), conn, sql))(s.l)
	}
}

// orders reads the sequence of orders as the feeder does.
func (s *shard) orders() *sequence {
	s.l.Helper()
	v := testkit.Must(s.read(s.l.Context()))(s.l)
	return testkit.Must(choose(v.Sequences, []string{ordersSequence}))(s.l)[0]
}

// useUp draws from the sequence of orders until a share of its block is left.
func (s *shard) useUp(shareLeft float64) {
	s.l.Helper()
	q := s.orders()
	steps := int64(float64(q.Max-q.record.From) * shareLeft / float64(q.Increment))
	s.exec(fmt.Sprintf("SELECT setval(%s, %d)", literal(q.Quoted), q.Max-(q.Max-q.Start)%q.Increment-steps*q.Increment))
}

// definitions describes every sequence, to show that nothing has changed.
func (s *shard) definitions() string {
	return strings.Join(s.exec(`SELECT concat(s, obj_description(seqrelid, 'pg_class')) FROM pg_sequence s ORDER BY seqrelid`), "\n")
}

func databases(shards []*shard) (all []*Database) {
	for _, s := range shards {
		all = append(all, s.Database)
	}
	return all
}

func (l *lab) tryAdopt(options AdoptOptions, shards ...*shard) (Adoption, error) {
	if options.Prefix == nil {
		options.Prefix = &l.prefix
	}
	return Adopt(l.Context(), l.ids, databases(shards), options)
}

func (l *lab) adopt(shards ...*shard) Adoption {
	l.Helper()
	return testkit.Must(l.tryAdopt(AdoptOptions{}, shards...))(l)
}

// refuseAdoption also checks that no database was changed.
func (l *lab) refuseAdoption(want string, shards ...*shard) {
	l.Helper()
	var before []string
	for _, s := range shards {
		before = append(before, s.definitions())
	}
	_, err := l.tryAdopt(AdoptOptions{}, shards...)
	l.refused(err, want)
	for i, s := range shards {
		l.equal(s.definitions(), before[i])
	}
}

// tryFeed uses an issue token, which is all that a feeder usually needs.
func (l *lab) tryFeed(fresh bool, shards ...*shard) (Round, error) {
	return FeedOnce(l.Context(), l.issuer, databases(shards), DefaultReserve, fresh)
}

func (l *lab) feed(shards ...*shard) []Move {
	l.Helper()
	return testkit.Must(l.tryFeed(false, shards...))(l).Moves
}

// runFeeder feeds until the test ends.
func (l *lab) runFeeder(shards ...*shard) *Feeder {
	var own []*Database
	for _, s := range shards {
		own = append(own, l.openURL(s.name, s.url).Database)
	}
	feeder := NewFeeder(l.issuer, own, DefaultReserve, testkit.Logger(l))
	done := make(chan struct{})
	go func() {
		defer close(done)
		feeder.Run(l.Context())
	}()
	l.Cleanup(func() { <-done })
	return feeder
}

func (l *lab) mover() mover {
	return mover{ids: l.ids, reserve: time.Hour, blocked: giveUpInTime, moved: func(*sequence, int64, int64) {}}
}

func (l *lab) source(name string) client.Sequence {
	l.Helper()
	return testkit.Must(l.ids.Sequence(l.Context(), l.prefix+name))(l)
}

func (l *lab) status(shards ...*shard) Status {
	l.Helper()
	return testkit.Must(ReadStatus(l.Context(), l.ids, databases(shards)))(l)
}

func (l *lab) states(shards ...*shard) string {
	l.Helper()
	var states []string
	for _, e := range l.status(shards...).Sequences {
		states = append(states, string(e.State))
	}
	return strings.Join(states, " ")
}

// apart checks that each shard's next key lies in a block that no other has, and that no key is in two shards.
func (l *lab) apart(shards ...*shard) {
	l.Helper()
	var blocks []*record
	for _, s := range shards {
		id, block := s.insert(), s.orders().record
		if id < block.First || id > block.Last || slices.ContainsFunc(blocks, block.overlaps) {
			l.Fatalf("%s gave %d from %+v, beside %+v", s.name, id, block, blocks)
		}
		blocks = append(blocks, block)
		for _, other := range shards {
			if other != s && other.number(fmt.Sprintf("SELECT count(*) FROM orders WHERE id BETWEEN %d AND %d", id, block.Last)) > 0 {
				l.Fatalf("%s has rows in what is left of the block %+v of %s", other.name, block, s.name)
			}
		}
	}
}

func (l *lab) ok(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) equal(got, want any) {
	l.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		l.Fatalf("got %v, want %v", got, want)
	}
}

func (l *lab) above(got, floor int64) {
	l.Helper()
	if got <= floor {
		l.Fatalf("got %d, want more than %d", got, floor)
	}
}

func (l *lab) refused(err error, want string) {
	l.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		l.Fatalf("got the error %v, want one with %q", err, want)
	}
}

func (l *lab) eventually(what string, holds func() bool) {
	l.Helper()
	testkit.Eventually(l, func() error {
		if !holds() {
			return errors.New("waiting until " + what)
		}
		return nil
	})
}
