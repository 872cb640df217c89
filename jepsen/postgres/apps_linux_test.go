package postgres

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/launch"
	"github.com/ticketd/ticketd/internal/pgfeed/pgtest"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/jepsen/internal/build"
)

var appsDir = flag.String("apps", "", "the `directory` that scripts/postgres-apps.sh has filled; without it the applications are skipped")

// appsSchema is what Hibernate and Prisma generate, and two tables for psql. Django makes its own.
const appsSchema = `
CREATE SEQUENCE ticket_seq START 1 INCREMENT 50; CREATE TABLE ticket (id bigint PRIMARY KEY);
CREATE TABLE post (id serial PRIMARY KEY, title text NOT NULL);
CREATE TABLE copied (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int);
CREATE TABLE selected (id bigserial PRIMARY KEY, n int);`

var sequenceOf = map[string]string{
	"shop_order": "shop_order_id_seq", "ticket": "ticket_seq", "post": "post_id_seq",
	"copied": "copied_id_seq", "selected": "selected_id_seq",
}

// An appShard is a database, and the way to run programs on it.
type appShard struct {
	*site
	server *pgtest.Server
	name   string
}

func (s appShard) url() string { return s.server.URL(s.name) }

func (s appShard) query(format string, args ...any) []string {
	s.Helper()
	return testkit.Must(pgtest.Query(s.url(), fmt.Sprintf(format, args...)))(s)
}

func (s appShard) number(format string, args ...any) int64 {
	s.Helper()
	return testkit.Must(strconv.ParseInt(s.query(format, args...)[0], 10, 64))(s)
}

func (s appShard) command(app string, args ...string) *exec.Cmd {
	cmd := launch.Detached(args[0], args[1:]...)
	cmd.Dir = filepath.Join(*appsDir, app)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "CHECKPOINT_DISABLE=1", "PGHOST=" + s.server.Host, "PGPORT=" + s.server.Port,
		"PGUSER=" + pgtest.Owner, "PGPASSWORD=" + s.server.Password, "PGDATABASE=" + s.name}
	launch.EndWithParent(cmd, syscall.SIGKILL)
	return cmd
}

func (s appShard) django(args ...string) *exec.Cmd {
	return s.command("django", append([]string{"venv/bin/python", "app.py"}, args...)...)
}

// startApps returns a function that ends the applications. Each stops at its first error, which fails the test.
func (s appShard) startApps() (stop func()) {
	var stops []func()
	psql := s.command("", filepath.Join(s.server.Bin, "psql"), "--no-psqlrc", "--quiet", "-v", "ON_ERROR_STOP=1")
	for _, cmd := range []*exec.Cmd{
		s.django(),
		s.command("hibernate", "java", "-XX:TieredStopAtLevel=1", "-cp", ".:lib/*", "App"),
		s.command("prisma", "node", "app.mjs"),
		psql,
	} {
		var output bytes.Buffer
		cmd.Stdout, cmd.Stderr = &output, &output
		input := testkit.Must(cmd.StdinPipe())(s)
		app := testkit.Must(launch.Start(cmd))(s)
		finish := func() {
			input.Close()
			if !app.ExitsWithin(time.Minute) || app.Stop(syscall.SIGKILL, time.Minute) != nil {
				s.Errorf("%s failed: %v\n%s", cmd, app.Stop(syscall.SIGKILL, time.Minute), &output)
			}
		}
		s.Cleanup(finish)
		stops = append(stops, finish)
		if cmd == psql {
			go func() {
				const load = "COPY copied (n) FROM STDIN;\n1\n2\n3\n\\.\nINSERT INTO selected (n) SELECT generate_series(1, 100);\n"
				for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
					_, err = io.WriteString(input, load)
				}
			}()
		}
	}
	return func() {
		for _, finish := range stops {
			finish()
		}
	}
}

// awaitRows waits until every table has a key that was drawn after the call.
func (s appShard) awaitRows() {
	for table, sequence := range sequenceOf {
		drawn := s.number("SELECT last_value FROM %s", sequence)
		testkit.Eventually(s, func() error {
			return failUnless(s.number("SELECT coalesce(max(id), 0) FROM %s", table) > drawn, table+" has no new row")
		})
	}
}

func TestUnchangedApplications(t *testing.T) {
	if *appsDir == "" {
		t.Skip("`make postgres-apps` runs it")
	}
	s := startSite(t, testkit.Must(build.Binary(t.Context(), t.TempDir(), build.Options{}))(t))
	var shards []appShard
	var urls []string
	var stops []func()
	for i := range 2 {
		server := pgtest.StartNewest(t)
		shard := appShard{s, server, testkit.Must(server.CreateDatabase(appsSchema))(t)}
		testkit.Must(launch.Output(shard.django("migrate")))(t)
		for _, sequence := range sequenceOf { // until now, the shards were kept apart by hand
			shard.query("ALTER SEQUENCE %s RESTART %d", sequence, 1+i*5_000_000)
		}
		shards, urls, stops = append(shards, shard), append(urls, shard.url()), append(stops, shard.startApps())
	}
	awaitRows := func() {
		for _, shard := range shards {
			shard.awaitRows()
		}
	}
	awaitRows()
	s.ok(s.postgres(append([]string{"adopt"}, urls...)...))
	feeder := s.daemon("feeder", append([]string{"postgres", "feed"}, urls...)...)
	awaitRows()

	for move := range 4 {
		caps := map[string]int64{}
		for _, shard := range shards {
			for _, sequence := range sequenceOf { // as if most of a day had passed
				caps[shard.name+sequence] = shard.capOf(sequence)
				shard.skipTo(sequence, 0.1)
			}
		}
		if move == 1 {
			s.leader().kill()
		}
		for _, shard := range shards {
			for _, sequence := range sequenceOf {
				testkit.Eventually(t, func() error {
					return failUnless(shard.capOf(sequence) > caps[shard.name+sequence], sequence+" has not moved")
				})
			}
		}
		awaitRows()
	}
	for _, stop := range stops {
		stop()
	}
	for table := range sequenceOf {
		issued := map[string]bool{}
		for _, id := range append(shards[0].query("SELECT id FROM %s", table), shards[1].query("SELECT id FROM %s", table)...) {
			if issued[id] {
				t.Fatalf("both shards have the key %s in %s", id, table)
			}
			issued[id] = true
		}
		t.Logf("%s: %d keys", table, len(issued))
	}

	const insert = "INSERT INTO post (title) VALUES ('late')"
	feeder.kill()
	shards[0].skipTo("post_id_seq", 0)
	if _, err := pgtest.Query(urls[0], insert); err == nil || !strings.Contains(err.Error(), "reached maximum value") {
		t.Errorf("an insert at the end of its block: %v", err)
	}
	feeder.start()
	testkit.Eventually(t, func() error {
		_, err := pgtest.Query(urls[0], insert)
		return err
	})
	checkLoaddata(shards[0])
}

// checkLoaddata shows that loaddata, which sets the sequence to the table's highest key, needs that key to be in the block.
func checkLoaddata(s appShard) {
	fixture := filepath.Join(s.TempDir(), "orders.json")
	s.ok(os.WriteFile(fixture, []byte(`[{"model": "shop.order", "pk": 1, "fields": {"note": "fixture"}}]`), 0o600))
	s.ok(s.postgres("feed", "--once", "--fresh", s.url()))
	if _, err := launch.Output(s.django("loaddata", fixture)); err == nil || !strings.Contains(err.Error(), "out of bounds") {
		s.Errorf("loaddata with no row in the block: %v", err)
	}
	if s.number("SELECT count(*) FROM shop_order WHERE note = 'fixture'") != 0 {
		s.Error("a loaddata that failed has left its row")
	}
	s.query("INSERT INTO shop_order (note) VALUES ('in the block')")
	testkit.Must(launch.Output(s.django("loaddata", fixture)))(s)
}

func (s appShard) capOf(sequence string) int64 {
	return s.number("SELECT seqmax FROM pg_sequence WHERE seqrelid = '%s'::regclass", sequence)
}

// skipTo moves a sequence on, until about a share of what it has left now is left.
func (s appShard) skipTo(sequence string, share float64) {
	s.query(`SELECT setval(seqrelid, last_value + floor((seqmax - last_value) * %f / seqincrement)::int8 * seqincrement)
		FROM %s, pg_sequence WHERE seqrelid = '%[2]s'::regclass`, 1-share, sequence)
}

func failUnless(holds bool, otherwise string) error {
	if holds {
		return nil
	}
	return errors.New(otherwise)
}
