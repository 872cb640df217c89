package pgfeed

import (
	"fmt"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/pgfeed/pgtest"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

var keep = pgtest.Keep

var copyScenarios = map[string]func(*lab){
	"a_dump_gets_a_fresh_block_and_its_source_keeps_its_own": func(l *lab) {
		a := l.shard(orders + "CREATE TABLE users (id int GENERATED ALWAYS AS IDENTITY)")
		l.adopt(a)
		a.insert()
		whole, oneTable := a.dump(), a.dump("-t", "orders", "-t", "orders_id_seq")
		l.equal(l.states(a, whole, oneTable), "ok ok copy copy copy")
		l.equal(len(l.feed(a, whole, oneTable)), 3)
		l.apart(a, whole, oneTable)
	},

	"a_restore_into_the_same_database_is_a_copy": func(l *lab) {
		a := l.shard(orders)
		l.adopt(a)
		old := a.dump()
		issued := a.insert()
		a.exec("DROP TABLE orders")
		l.ok(l.server.Dump(old.url, a.url))
		l.equal(l.states(a), "copy")
		l.feed(a)
		l.above(a.insert(), issued)
	},

	"staging_that_is_refreshed_from_production_counts_above_every_copied_row": func(l *lab) {
		a, b, empty := l.shard(orders), l.shard(orders), l.shard(orders)
		l.adopt(a, b)
		testkit.Must(l.tryFeed(true, a, b))(l)
		highest := max(a.insert(), b.insert())
		stagingA, stagingB := a.dump(), b.dump()

		production := l.ids
		l.ids = servertest.Start(l, 1).Client()
		l.adopt(empty)
		gone := l.openURL("gone", l.server.URL("gone"))
		_, err := FeedOnce(l.Context(), l.ids, databases([]*shard{stagingA, gone}), DefaultReserve, false)
		l.refused(err, "a shard does not answer")

		testkit.Must(FeedOnce(l.Context(), l.ids, databases([]*shard{stagingA, stagingB, empty}), DefaultReserve, false))(l)
		l.above(min(stagingA.insert(), stagingB.insert(), empty.insert()), highest)
		l.apart(stagingA, stagingB, empty)

		// A copy may also get sequences of its own in the same cluster.
		l.ids, l.prefix = production, "staging."+l.prefix[:40]
		own := a.dump()
		l.adopt(own)
		l.equal(own.orders().record.Name, l.prefix+ordersSequence)
		l.above(own.insert(), a.insert())
	},

	"rows_above_all_blocks_take_an_admin_token": func(l *lab) {
		a := l.shard(orders)
		l.adopt(a)
		a.exec("INSERT INTO orders VALUES (5000000000)")
		restored := a.dump()
		_, err := l.tryFeed(false, restored)
		l.refused(err, "which takes an admin token")
		l.issuer = l.ids
		l.feed(restored)
		l.above(restored.insert(), 5_000_000_000)
	},

	"replicas_and_base_backups": func(l *lab) {
		primary := keep(pgtest.Start(l.server.Bin, pgtest.Quick...))(l)
		a := l.shardOn(primary, orders)
		l.adopt(a)
		standby := keep(primary.Clone(true, pgtest.Quick...))(l)
		replica := l.open(standby, a.name)
		twin := l.open(keep(primary.Clone(false, pgtest.Quick...))(l), a.name)

		l.equal(l.status(a, replica).Replicas, []string{replica.String()})
		l.equal(len(l.feed(a, replica)), 0)
		l.refuseAdoption("is a replica", replica)
		_, err := l.tryFeed(true, replica)
		l.refused(err, "only once it is promoted")

		l.ok(standby.Promote())
		l.equal(l.states(a, replica), "ok copy")
		l.equal(len(l.feed(a, replica)), 1)

		// A base backup looks like its source. Both must leave the block, also if the feeder dies after one has.
		l.equal(l.states(twin), "ok")
		l.equal(l.states(a, twin), "shared shared")
		issued := a.insert()
		shards := testkit.Must(readAll(l.Context(), databases([]*shard{a, twin})))(l)
		l.ok(l.mover().renew(l.Context(), shards.renewal(shards[0].Sequences[0])))
		l.equal(l.states(a, twin), "ok shared")
		l.feed(a, twin, replica)
		l.above(twin.insert(), issued)
		l.apart(a, twin, replica)
	},

	"a_move_that_was_planned_for_another_database_is_refused": func(l *lab) {
		a := l.shard(orders)
		l.adopt(a)
		stale := a.orders()
		stale.view.Owner += "0" // as if the URL had led elsewhere when it was read
		l.refused(l.mover().topUp(l.Context(), nil, stale), errChanged.Error())
	},

	"a_cluster_that_is_behind_the_blocks_feeds_nobody": func(l *lab) {
		a, b := l.shard(orders), l.shard(orders)
		l.adopt(a)
		l.adopt(b)
		a.useUp(0.1)
		ofB := b.orders().record
		l.ids = servertest.Start(l, 1).Client()
		l.issuer = l.ids
		testkit.Must(l.ids.CreateSequence(l.Context(), ofB.Name, client.SequenceConfig{}))(l)
		_, err := l.tryFeed(false, a)
		l.refused(err, "the sequence went back")

		testkit.Must(l.ids.Advance(l.Context(), ofB.Name, ofB.First-1))(l) // as if restored from just before it granted that
		_, err = l.tryFeed(false, a, b)
		l.refused(err, "the sequence went back")
		l.refused(fmt.Errorf("%v", l.status(a, b).Warnings), "the sequence went back")

		l.adopt(a, b)
		l.above(a.insert(), ofB.Last)
	},
}

var releaseScenarios = map[string]func(*lab){
	"one_database_counts_on_above_all_that_was_granted": func(l *lab) {
		a, b := l.shard(orders+"CREATE TABLE users (id serial)"), l.shard(orders)
		l.adopt(a, b)
		_, err := Release(l.Context(), l.ids, a.dump().Database, nil)
		l.refused(err, "it is a copy")
		_, err = Release(l.Context(), l.issuer, a.Database, nil)
		l.refused(err, "forbidden")
		l.equal(l.states(a), "ok ok")

		l.equal(len(testkit.Must(Release(l.Context(), l.ids, a.Database, []string{ordersSequence}))(l)), 1)
		l.equal(l.states(a), "not_adopted ok")
		l.above(a.insert(), nextOf(l.source(ordersSequence))-1)
		l.equal(a.orders().ownMax(), 0)

		b.useUp(0.1)
		_, err = l.tryFeed(false, b)
		l.refused(err, "is frozen")
		_, err = Release(l.Context(), l.ids, b.Database, nil)
		l.refused(err, "a database was released")
	},

	"of_two_databases_that_are_released_at_once_only_one_counts_alone": func(l *lab) {
		a, b := l.shard(orders), l.shard(orders)
		l.adopt(a, b)
		session := a.connect()
		session("BEGIN; INSERT INTO orders DEFAULT VALUES")
		done := make(chan error, 1)
		go func() {
			_, err := Release(l.Context(), l.ids, a.Database, nil)
			done <- err
		}()
		l.eventually("the first release has made its checks, and waits for the transaction", func() bool {
			return a.number(`SELECT count(*) FROM pg_stat_activity
				WHERE datname = current_database() AND pid <> pg_backend_pid() AND query LIKE '%pg_locks%'`) > 0
		})
		testkit.Must(Release(l.Context(), l.ids, b.Database, nil))(l)
		session("COMMIT")
		l.refused(<-done, "a database was released")
		l.equal(l.states(a), "ok")
		l.above(b.insert(), a.orders().Max)
	},

	"a_release_that_was_cut_short_is_finished_by_a_repeat": func(l *lab) {
		a := l.shard(orders)
		l.adopt(a)
		s := a.orders()
		marked := testkit.Must(s.mark(l.Context(), nextOf(l.source(ordersSequence))))(l).record
		testkit.Must(l.ids.FreezeSequence(l.Context(), marked.Name))(l)
		l.equal(l.states(a), "releasing")
		testkit.Must(Release(l.Context(), l.ids, a.Database, nil))(l)
		l.above(a.insert(), marked.Last)
	},
}
