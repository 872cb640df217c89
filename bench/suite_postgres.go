package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/internal/pgfeed/pgtest"
)

func init() {
	register(suite{
		name: "postgres", order: 88, title: "Feeding PostgreSQL", run: runPostgres,
		method: "One PostgreSQL server, which syncs every commit, holds all the shards, and three nodes feed them. " +
			"First pgbench inserts single rows with 8 clients, in turns into a database that was not adopted and into one that is fed. " +
			"Then a sequence is set to 15% of its block, so that the feeder moves it while one client inserts without a pause: " +
			"beside one transaction of 5 s, and beside four clients whose transactions of 100 ms always overlap. " +
			"Last, 8 shards of 1,000 tables are adopted, and all 8,000 sequences are made due at once. " +
			"Memory is the feeder's highest resident set, read every 50 ms until all have moved.",
	})
}

const (
	insertRate    report.Metric = "Inserts/s"
	slowestInsert report.Metric = "Slowest insert, ms"
	failedInserts report.Metric = "Failed inserts"
	secondsTaken  report.Metric = "Seconds"

	ordersTable = "CREATE TABLE orders (id bigserial PRIMARY KEY, n int)"
	insertOrder = "INSERT INTO orders (n) VALUES (1)"
	// makeDue leaves every sequence 15% of what it has left.
	makeDue = `SELECT count(setval(seqrelid, seqmax - (seqmax - coalesce(pg_sequence_last_value(seqrelid), seqstart)) * 15 / 100))
		FROM pg_sequence`
)

type postgresRun struct {
	*lab
	server  *pgtest.Server
	cluster *servers.Ticketd
}

func runPostgres(l *lab) error {
	installed := pgtest.Installations()
	if len(installed) == 0 {
		return fmt.Errorf("PostgreSQL %w: see scripts/postgres-server.sh", servers.ErrMissing)
	}
	server, err := pgtest.Start(installed[len(installed)-1])
	if err != nil {
		return err
	}
	defer server.Close()
	r := postgresRun{lab: l, server: server}
	version, err := pgtest.Query(r.server.URL("postgres"), "SELECT split_part(current_setting('server_version'), ' ', 1)")
	if err != nil {
		return err
	}
	l.Versions = append(l.Versions, "PostgreSQL "+version[0])
	if r.cluster, err = l.Ticketd(servers.TicketdConfig{Nodes: 3}); err != nil {
		return err
	}
	if err := r.measureInserts(); err != nil {
		return err
	}
	return r.measureManySequences()
}

func (r postgresRun) database(schema string) (string, error) {
	name, err := r.server.CreateDatabase(schema)
	return r.server.URL(name), err
}

func (r postgresRun) measureInserts() error {
	plainURL, plainErr := r.database(ordersTable)
	fedURL, fedErr := r.database(ordersTable)
	if err := cmp.Or(plainErr, fedErr, r.cluster.PostgresCommand("adopt", fedURL)); err != nil {
		return err
	}
	feeder, err := r.cluster.Feeder(fedURL)
	if err != nil {
		return err
	}
	defer feeder.Stop()

	plain, fed := r.pgbench("Not adopted", plainURL), r.pgbench("Adopted and fed", fedURL)
	long := r.duringMove("A move beside one transaction of 5 s", fedURL, 1, 5*time.Second)
	overlap := r.duringMove("A move beside overlapping transactions of 100 ms", fedURL, 4, 100*time.Millisecond)
	if err := r.inTurns(plain, fed); err != nil {
		return err
	}
	if err := r.inTurns(long, overlap); err != nil {
		return err
	}
	r.AtLeast("Inserts/s against a database that was not adopted", 0.98, fed.Of(insertRate), plain.Of(insertRate))
	r.Under("The slowest insert beside one long transaction, ms", 100, long.Of(slowestInsert))
	r.None("Failed inserts during a move", long.Of(failedInserts), overlap.Of(failedInserts))
	return nil
}

var pgbenchRate = regexp.MustCompile(`tps = ([\d.]+)`)

func (r postgresRun) pgbench(name, url string) *contender {
	return newContender(name, nil, func(row *report.Row) error {
		dir, err := r.TempDir("pgbench")
		if err != nil {
			return err
		}
		script := filepath.Join(dir, "insert.sql")
		if err := os.WriteFile(script, []byte(insertOrder), 0o600); err != nil {
			return err
		}
		seconds := strconv.Itoa(max(int(r.turn.Seconds()), 1))
		output, err := r.Run(filepath.Join(r.server.Bin, "pgbench"), "-n", "-M", "prepared", "-c", "8", "-T", seconds, "-f", script, url)
		match := pgbenchRate.FindStringSubmatch(output)
		if err != nil || match == nil {
			return fmt.Errorf("pgbench: %w: %s", err, output)
		}
		perSecond, err := strconv.ParseFloat(match[1], 64)
		row.Add(insertRate, perSecond)
		return err
	})
}

// duringMove times inserts until the sequence has moved, while other clients hold it in transactions of a length.
// A lone such client runs one transaction, and several run them without end.
func (r postgresRun) duringMove(name, url string, holders int, length time.Duration) *contender {
	return newContender(name, nil, func(row *report.Row) error {
		ctx, stop := context.WithCancel(r.ctx)
		defer stop()
		var clients sync.WaitGroup
		took, errs := make([][]time.Duration, holders+1), make([]error, holders+1)
		for i := range holders {
			hold := fmt.Sprintf("%s; SELECT pg_sleep(%f)", insertOrder, length.Seconds())
			clients.Go(func() { took[i], errs[i] = r.repeatSQL(ctx, url, hold, holders == 1) })
			time.Sleep(min(length/time.Duration(holders), 100*time.Millisecond))
		}
		clients.Go(func() { took[holders], errs[holders] = r.repeatSQL(ctx, url, insertOrder, false) })

		began := time.Now()
		err := r.moveAll([]string{url}, func() error { return nil })
		stop()
		clients.Wait()
		row.Add(slowestInsert, milliseconds(slices.Max(append(took[holders], 0))))
		row.Add(secondsTaken, time.Since(began).Seconds())
		row.Add(failedInserts, float64(len(slices.DeleteFunc(errs, func(err error) bool { return err == nil }))))
		return err
	})
}

// repeatSQL runs statements until ctx ends or they fail, and returns how long they took each time.
func (r postgresRun) repeatSQL(ctx context.Context, url, sql string, once bool) (took []time.Duration, err error) {
	conn, err := pgconn.Connect(r.ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(r.ctx)
	for ctx.Err() == nil && err == nil && (!once || len(took) == 0) {
		began := time.Now()
		err = conn.Exec(r.ctx, sql).Close()
		took = append(took, time.Since(began))
	}
	return took, err
}

// moveAll makes every sequence due, and calls watch until the feeder has moved them all.
func (r postgresRun) moveAll(urls []string, watch func() error) error {
	moved := map[string]string{}
	for _, url := range urls {
		highest, err := pgtest.Query(url, "SELECT json_object_agg(seqrelid, seqmax) FROM pg_sequence")
		if err != nil {
			return err
		}
		moved[url] = fmt.Sprintf(`SELECT bool_and(seqmax > value::int8)
			FROM pg_sequence JOIN json_each_text('%s') ON seqrelid = key::oid`, highest[0])
		if _, err := pgtest.Query(url, makeDue); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); {
		for range 5 {
			if err := cmp.Or(watch(), r.sleep(50*time.Millisecond)); err != nil {
				return err
			}
		}
		done, err := pgtest.Query(urls[0], moved[urls[0]])
		if err != nil {
			return err
		}
		if done[0] == "t" {
			urls = urls[1:]
		}
		if len(urls) == 0 {
			return nil
		}
	}
	return errors.New("the feeder has not moved every sequence")
}

func (r postgresRun) measureManySequences() error {
	tables := 1000
	if r.smoke {
		tables = 10
	}
	var schema strings.Builder
	for i := range tables {
		fmt.Fprintf(&schema, "CREATE TABLE t%d (id bigserial PRIMARY KEY); INSERT INTO t%[1]d DEFAULT VALUES;", i)
	}
	first, err := r.server.CreateDatabase(schema.String())
	urls := []string{r.server.URL(first)}
	for i := 1; i < 8 && err == nil; i++ {
		name := fmt.Sprint(first, "_", i)
		err = r.server.Admin("postgres", fmt.Sprintf("CREATE DATABASE %s TEMPLATE %s OWNER %s", name, first, pgtest.Owner))
		urls = append(urls, r.server.URL(name))
	}
	if err := cmp.Or(err, r.server.Admin("postgres", "CHECKPOINT")); err != nil {
		return err
	}

	size := fmt.Sprintf("8 shards of %s sequences", report.Number(float64(tables)))
	adoption, feeding := &report.Row{Name: "Adopting " + size}, &report.Row{Name: "Moving them all"}
	began := time.Now()
	if err := r.cluster.PostgresCommand(append([]string{"adopt"}, urls...)...); err != nil {
		return err
	}
	adoption.Add(secondsTaken, time.Since(began).Seconds())

	feeder, err := r.cluster.Feeder(urls...)
	if err != nil {
		return err
	}
	var most int64
	began = time.Now()
	err = r.moveAll(urls, func() error {
		resident, err := feeder.Memory()
		most = max(most, resident)
		return err
	})
	feeding.Add(secondsTaken, time.Since(began).Seconds())
	feeding.Add(memoryMB, megabytes(most))
	r.Tables = append(r.Tables, []*report.Row{adoption, feeding})
	r.Under("Seconds to adopt "+size, 60, adoption.Of(secondsTaken))
	r.Under("The feeder's memory, MB", 100, feeding.Of(memoryMB))
	return err
}
