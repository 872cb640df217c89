package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

func init() {
	register(suite{
		name: "java", order: 66, title: "The Java counter, and Hibernate", run: runJava, onDemand: true,
		method: "Threads of a new JVM take IDs one after another, after a warm-up: from a counter on a three-node cluster with the " +
			"default settings, refills included; from a bare `AtomicLong`; from CosId's segment chain on PostgreSQL, with segments as large " +
			"as ticketd's largest block; or with `INCR` from one Redis that keeps nothing on disk. In the second table the leader is killed " +
			"(`SIGKILL`) or hangs (`SIGSTOP`) meanwhile, and a block has at most 1,000 IDs. In the third, one thread inserts into PostgreSQL " +
			"through Hibernate, 1,000 rows a transaction in batches of 50. Hibernate's own sequence has its default pool of 50 IDs.",
	})
}

const rowRate report.Metric = "Rows/s"

// javaPrograms is the directory in which those of bench/java are built.
type javaPrograms string

func runJava(l *lab) error {
	dir, err := l.TempDir("java")
	if err != nil {
		return err
	}
	if _, err := l.Run("../scripts/java.sh", dir, "jars", "bench"); err != nil {
		return err
	}
	programs := javaPrograms(dir)
	cluster, err := l.startWithSequences(servers.TicketdConfig{Nodes: 3}, "orders", "items")
	if err != nil {
		return err
	}
	if err := cluster.Create("sequences/small", fmt.Sprintf(`{"max_block": %d}`, smallBlock)); err != nil {
		return err
	}
	db, err := l.Postgres("SELECT 1")
	if err != nil {
		return err
	}
	if err := l.compareJavaCounters(programs, cluster, db); err != nil {
		return err
	}
	return l.compareHibernateInserts(programs, cluster, db)
}

func (l *lab) compareJavaCounters(programs javaPrograms, cluster *servers.Ticketd, db *servers.Postgres) error {
	redis, err := l.redisInMemory()
	if err != nil {
		return err
	}
	one, err := programs.drawer(1)
	if err != nil {
		return err
	}
	eight, err := programs.drawer(8)
	if err != nil {
		return err
	}
	// against returns ticketd's counter, then the AtomicLong, then CosId.
	against := func(threads string, d drawer) []*contender {
		return []*contender{
			l.drawing("`Counter.next`, "+threads, d, "counter", nodeURLs(cluster)),
			l.drawing("`AtomicLong`, "+threads, d, "atomic", "none"),
			l.drawing("CosId, "+threads, d, "cosid", db.JDBCURL()),
		}
	}
	alone, together := against("one thread", one), against("eight threads", eight)
	jedis := l.drawing("Jedis, one thread", one, "incr", redis)
	if err := l.inTurns(slices.Concat(alone, together, []*contender{jedis})...); err != nil {
		return err
	}
	killed := l.drawingThrough("Killed, eight threads", eight, cluster, syscall.SIGKILL)
	hung := l.drawingThrough("Hung, eight threads", eight, cluster, syscall.SIGSTOP)
	if err := l.inTurns(killed, hung); err != nil {
		return err
	}

	l.AtLeast("IDs/s of the Java counter against Jedis's `INCR`", 100, alone[0].Of(idRate), jedis.Of(idRate))
	l.AtMost("IDs/s of an `AtomicLong` against the counter, in one thread", 3, alone[1].Of(idRate), alone[0].Of(idRate))
	l.AtMost("IDs/s of an `AtomicLong` against the counter, in eight", 3, together[1].Of(idRate), together[0].Of(idRate))
	l.AtLeast("IDs/s of the counter against CosId's segment chain, in one thread", 1, alone[0].Of(idRate), alone[2].Of(idRate))
	l.AtLeast("IDs/s of the counter against CosId's segment chain, in eight", 1, together[0].Of(idRate), together[2].Of(idRate))
	l.None("Calls of the Java counter that fail when the leader is lost", killed.Of(failed), hung.Of(failed))
	return nil
}

func (l *lab) compareHibernateInserts(programs javaPrograms, cluster *servers.Ticketd, db *servers.Postgres) error {
	inserting := func(name, mode string) *contender {
		return newContender(name, nil, func(row *report.Row) error {
			out, err := l.Run("java", "-classpath", programs.classPath(), "io.github.ticketd.bench.Inserts",
				mode, nodeURLs(cluster), db.JDBCURL(), fmt.Sprint(l.turn.Seconds()))
			if err != nil {
				return err
			}
			rows, err := strconv.ParseFloat(out, 64)
			row.Add(rowRate, rows)
			return err
		})
	}
	ours, theirs := inserting("`@TicketdId`", "ticketd"), inserting("Hibernate's pooled sequence", "sequence")
	if err := l.inTurns(ours, theirs); err != nil {
		return err
	}
	l.AtLeast("Hibernate's batched inserts, against its own pooled sequence", 1, ours.Of(rowRate), theirs.Of(rowRate))
	return nil
}

func (dir javaPrograms) classPath() string {
	jars, _ := filepath.Glob(filepath.Join(string(dir), "bench/target/dependency/*.jar")) // the pattern is well formed
	return strings.Join(append(jars, filepath.Join(string(dir), "bench/target/classes")), ":")
}

// drawer returns one whose script is a file of the JVM's arguments.
func (dir javaPrograms) drawer(threads int) (drawer, error) {
	file := filepath.Join(string(dir), fmt.Sprint("draw-", threads))
	arguments := fmt.Sprintf("-classpath %q io.github.ticketd.bench.Draw %d", dir.classPath(), threads)
	return drawer{"java", "@" + file}, os.WriteFile(file, []byte(arguments), 0o600)
}
