package pgfeed

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/internal/testkit"
)

var feedScenarios = map[string]func(*lab){
	"inserts_fail_at_the_end_of_a_block_and_resume_with_the_feeder": func(l *lab) {
		a, b := l.shard(orders), l.shard(orders)
		l.adopt(a, b)
		a.useUp(0)
		a.fails("INSERT INTO orders DEFAULT VALUES", "reached maximum value")
		l.equal(l.states(a, b), "used_up ok")

		feeder := l.runFeeder(a, b, l.openURL("gone", l.server.URL("gone")))
		l.eventually("the metrics show the move", func() bool {
			m := metricsOf(l, feeder)
			return m["ticketd_postgres_moves_total "+a.String()] == 1 &&
				m["ticketd_postgres_block_left_ratio "+a.String()+" "+ordersSequence] == 1
		})
		l.apart(a, b)
		up, reported := metricsOf(l, feeder)["ticketd_postgres_up "+l.openURL("gone", l.server.URL("gone")).String()]
		l.equal(fmt.Sprint(up, reported), "0 true")
	},

	"a_sequence_moves_with_a_fifth_left_and_a_block_that_follows_only_raises_the_cap": func(l *lab) {
		a := l.shard(orders)
		l.adopt(a)
		a.useUp(0.21)
		l.equal(len(l.feed(a)), 0)
		a.useUp(0.19)
		before, held := a.insert(), a.orders().Max
		l.equal(len(l.feed(a)), 1)
		l.equal(a.insert(), before+1)
		l.above(a.orders().Max, held)
	},

	"a_feeder_that_was_paused_changes_nothing": func(l *lab) {
		a := l.shard(orders)
		l.adopt(a)
		stale := a.orders()
		next := testkit.Must(l.mover().take(l.Context(), stale, l.source(ordersSequence), 0))(l)
		testkit.Must(l.tryFeed(true, a))(l)
		before := a.definitions()
		l.refused(stale.try(l.Context(), inPlace(next.Last-1, &next), 0), errChanged.Error())
		l.equal(a.definitions(), before)
	},

	"a_move_sees_what_was_committed_while_it_waited_whatever_the_default_isolation": func(l *lab) {
		a := l.shard(orders)
		a.exec("ALTER DATABASE " + a.name + " SET default_transaction_isolation = 'repeatable read'")
		a.exec("ALTER DATABASE " + a.name + " SET standard_conforming_strings = off")
		l.adopt(a)
		s, other := a.orders(), a.connect()
		other("BEGIN; COMMENT ON SEQUENCE orders_id_seq IS 'another feeder was here'")
		done := make(chan error)
		go func() { done <- s.try(l.Context(), inPlace(s.Max, s.record), 0) }()
		l.eventually("the move waits", func() bool {
			return a.number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == 1
		})
		other("COMMIT")
		l.refused(<-done, errChanged.Error())
	},

	"a_session_drops_its_cache_when_the_sequence_moves": func(l *lab) {
		a := l.shard(orders + "ALTER SEQUENCE orders_id_seq CACHE 100")
		session := a.connect()
		l.equal(session("SELECT nextval('orders_id_seq')"), []string{"1"})
		l.adopt(a)
		l.equal(session("SELECT nextval('orders_id_seq')")[0], a.orders().Start)
	},

	"a_cap_that_was_lifted_or_an_increment_that_was_changed_is_mended": func(l *lab) {
		a, b := l.shard(orders), l.shard(orders)
		l.adopt(a, b)
		for _, change := range []string{"NO MAXVALUE", "CYCLE", "INCREMENT 50", "MINVALUE 1 RESTART 1"} {
			a.exec("ALTER SEQUENCE orders_id_seq " + change)
			l.equal(l.states(a, b), "altered ok")
			l.equal(len(l.feed(a, b)), 1)
			l.apart(a, b)
		}
	},

	"a_move_tries_once_beside_a_long_transaction_and_keeps_its_block": func(l *lab) {
		triesBesideALongTransaction(l, 0.15, 48*time.Hour, 1)
	},

	"a_block_that_is_low_but_lasts_for_hours_holds_up_no_insert": func(l *lab) {
		triesBesideALongTransaction(l, 0.04, 48*time.Hour, 1)
	},

	"a_block_that_ends_in_seconds_queues_behind_a_long_transaction": func(l *lab) {
		triesBesideALongTransaction(l, 0.04, time.Minute, 5)
	},

	"a_move_gets_through_transactions_that_always_overlap": func(l *lab) {
		a := l.shard(orders)
		l.adopt(a)
		a.useUp(0.15)
		ctx, stop := context.WithCancel(l.Context())
		errs := make([]error, 4)
		var writers sync.WaitGroup
		for i := range errs {
			conn := testkit.Must(pgconn.Connect(ctx, a.url))(l)
			defer conn.Close(l.Context())
			writers.Go(func() {
				time.Sleep(time.Duration(i) * 25 * time.Millisecond)
				for ctx.Err() == nil && errs[i] == nil {
					errs[i] = conn.Exec(l.Context(), "INSERT INTO orders DEFAULT VALUES; SELECT pg_sleep(0.1)").Close()
				}
			})
		}
		l.eventually("all are writing", func() bool { return a.number("SELECT count(*) FROM orders") > 8 })
		round, err := l.tryFeed(false, a)
		stop()
		writers.Wait()
		l.ok(errors.Join(append(errs, err)...))
		l.equal(len(round.Moves), 1)
	},

	"a_sequence_that_a_migration_has_locked_holds_up_no_other": func(l *lab) {
		a := l.shard(orders + "CREATE TABLE users (id serial)")
		l.adopt(a)
		a.useUp(0)
		held := a.orders().Max
		a.connect()("BEGIN; LOCK users; ALTER SEQUENCE users_id_seq RENAME TO renamed")
		l.runFeeder(a)
		l.eventually("orders is moved", func() bool { return a.orders().Max > held })
	},

	"a_transaction_that_holds_many_sequences_holds_up_no_other": func(l *lab) {
		schema, draw := orders, "BEGIN;"
		for i := range sequencesAtOnce + 1 {
			schema += fmt.Sprintf("CREATE SEQUENCE held%d;", i)
			draw += fmt.Sprintf("SELECT nextval('held%d');", i)
		}
		a := l.shard(schema)
		l.adopt(a)
		a.exec("SELECT setval(seqrelid, seqmax - 1000000) FROM pg_sequence")
		held := a.orders().Max
		a.connect()(draw)
		l.runFeeder(a)
		l.eventually("orders is moved", func() bool { return a.orders().Max > held })
	},

	"a_move_that_the_database_refuses_burns_one_block_at_most": func(l *lab) {
		a := l.shard(orders)
		l.adopt(a)
		a.useUp(0.1)
		l.ok(l.server.Admin(a.name, `
			CREATE FUNCTION no_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no DDL today'; END $$;
			CREATE EVENT TRIGGER no_ddl ON ddl_command_start EXECUTE PROCEDURE no_ddl()`))
		m, held := l.mover(), a.orders()
		m.blocked = func(why error, _ time.Duration) error {
			l.refused(why, "no DDL today")
			return l.server.Admin(a.name, "DROP EVENT TRIGGER no_ddl")
		}
		l.ok(m.topUp(l.Context(), nil, held))
		l.equal(a.orders().record.First, held.record.First)
	},

	"what_a_block_does_to_setval_truncate_and_order": func(l *lab) {
		a, b := l.shard(orders+"INSERT INTO orders DEFAULT VALUES"), l.shard(orders)
		l.adopt(a)
		l.adopt(b)
		const resetToHighestRow = "SELECT setval('orders_id_seq', max(id)) FROM orders" // as Django's loaddata does
		a.fails(resetToHighestRow, "out of bounds")
		first := a.insert()
		a.exec(resetToHighestRow)
		l.equal(a.insert(), first+1)

		a.exec("TRUNCATE orders RESTART IDENTITY")
		l.equal(a.insert(), first)
		a.fails("ALTER SEQUENCE orders_id_seq RESTART 1", "cannot be less than MINVALUE")

		earlier := b.insert()
		l.above(earlier, a.insert()) // keys rise within a shard, and say nothing of the order between shards
	},
}

// triesBesideALongTransaction moves a block of some age, and checks how often that held up inserts before the transaction ended.
func triesBesideALongTransaction(l *lab, shareLeft float64, age time.Duration, want int) {
	a := l.shard(orders)
	l.adopt(a)
	l.ok(l.server.Admin(a.name, `CREATE SEQUENCE tries CYCLE; GRANT ALL ON tries TO PUBLIC;
			CREATE FUNCTION count_try() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('public.tries'); END $$;
			CREATE EVENT TRIGGER count_try ON ddl_command_start EXECUTE PROCEDURE count_try()`))
	a.useUp(shareLeft)
	long := a.connect()
	pid := long("BEGIN; INSERT INTO orders DEFAULT VALUES; SELECT pg_backend_pid()")[0]

	m, held, looks := l.mover(), a.orders(), 0
	held.record.SinceMS -= age.Milliseconds()
	m.blocked = func(why error, _ time.Duration) error {
		if looks++; looks == 5 {
			l.refused(why, "["+pid+"]")
			l.equal(a.number("SELECT last_value FROM tries"), want)
			long("COMMIT")
		}
		return nil
	}
	l.ok(m.topUp(l.Context(), nil, held))
	l.equal(a.orders().record.First, held.record.First) // so no block was burned in between
	l.above(a.orders().Max, held.Max)
}

// metricsOf returns the feeder's metrics, by name and label values.
func metricsOf(l *lab, feeder *Feeder) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(feeder)
	values := map[string]float64{}
	for _, family := range testkit.Must(registry.Gather())(l) {
		for _, metric := range family.GetMetric() {
			key := []string{family.GetName()}
			for _, label := range metric.GetLabel() {
				key = append(key, label.GetValue())
			}
			values[strings.Join(key, " ")] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return values
}
