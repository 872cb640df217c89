package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
)

func init() {
	register(suite{
		name: "size", order: 85, title: "A state at its limits", run: runSize,
		method: "Three nodes hold 5 million idempotency keys of 36 characters, or 20 million partitions. 64 clients, spread over the nodes, " +
			"take blocks with a new key each, which evicts the oldest, or of partitions at random. A quiet tenant asks the leader for a block " +
			"of another sequence every 20 ms. In turns, nothing else happens, or the leader sends backups or hashes its state without a pause. " +
			"Then the log is padded until a routine snapshot is due, and every node takes one; the 10 s after that count as part of it. " +
			"Last, the requests make the table grow. " +
			"Memory is the highest resident set of any node, read every 50 ms. Bytes for each key divide all of that by the number of keys.",
	})
}

const (
	longestQuietWait report.Metric = "Quiet tenant's longest wait, ms"
	// snapshotPatience is far longer than a node takes to see that one is due, and to write it.
	snapshotPatience = time.Minute
	// discardTime is how long a disk may stay busy with the blocks of a deleted snapshot.
	discardTime = 10 * time.Second
)

// A bigTable is one of the state's tables, all in the sequence "big".
type bigTable struct {
	noun     string
	count    int64
	resident float64 // the target for each entry, in bytes, if there is one
	// fill returns the command that makes entry i.
	fill func(i int64) fsm.Command
	// ask fills in a request that leaves the table at its size, or with grow adds to it.
	ask func(post *load.Post, count int64, grow bool)
}

var bigTables = []bigTable{{
	noun: "keys", count: fsm.DefaultLimits().Keys, resident: 120,
	fill: func(i int64) fsm.Command {
		return &fsm.Grant{Name: "big", Key: fmt.Sprintf("%036d", i), Size: blockSize}
	},
	ask: func(post *load.Post, _ int64, _ bool) { // keep_keys decides whether the table grows
		post.Key = fmt.Appendf(post.Key[:0], "key-%016x%016x", rand.Uint64(), rand.Uint64())
		post.Body = append(post.Body[:0], blockBody...)
	},
}, {
	noun: "partitions", count: fsm.DefaultLimits().Partitions,
	fill: func(i int64) fsm.Command {
		return &fsm.Grant{Name: "big", Partition: "chat-" + strconv.FormatInt(i, 10)}
	},
	ask: func(post *load.Post, count int64, grow bool) {
		if post.Scope = rand.Int64N(count); grow {
			post.Scope += count
		}
		post.Body = append(strconv.AppendInt(append(post.Body[:0], `{"partition":"chat-`...), post.Scope, 10), `"}`...)
	},
}}

func (t bigTable) partitioned() bool { return t.fill(0).(*fsm.Grant).Partition != "" }

func (t bigTable) commands(yield func(fsm.Command) bool) {
	more := yield(&fsm.PutSequence{Name: "quiet", Start: 1, Step: 1, Max: -1}) &&
		yield(&fsm.PutSequence{Name: "big", Start: 1, Step: 1, Max: -1, Partitioned: t.partitioned(), KeepKeys: t.count})
	for i := int64(0); more && i < t.count; i++ {
		more = yield(t.fill(i))
	}
}

func runSize(l *lab) error {
	for _, t := range bigTables {
		if l.smoke {
			t.count /= 100
		}
		if err := l.measureSize(t); err != nil {
			return fmt.Errorf("%s: %w", t.noun, err)
		}
		l.Reset()
	}
	return nil
}

// A sizeRun is a cluster under load, and the periods in which each thing happened to it.
type sizeRun struct {
	*lab
	table   bigTable
	cluster *servers.Ticketd
	leader  int
	watch   *watch
	growing atomic.Bool

	backupBytes int64

	calm, backups, digests, growth []period
}

func (l *lab) measureSize(t bigTable) error {
	r, room := &sizeRun{lab: l, table: t}, strconv.FormatInt(100*t.count, 10)
	r.progress("making the state")
	backup, err := l.Backup(t.commands)
	if err != nil {
		return err
	}
	file, err := os.Stat(backup)
	if err != nil {
		return err
	}
	r.backupBytes = file.Size()
	r.progress("restoring it")
	if r.cluster, err = l.Ticketd(servers.TicketdConfig{Nodes: 3, Backup: backup, Flags: []string{"--max-keys", room, "--max-partitions", room}}); err != nil {
		return err
	}
	if r.leader, _, err = roles(r.cluster); err != nil {
		return err
	}
	before, err := r.cluster.Status(r.leader)
	if err != nil {
		return err
	}
	run, err := load.Start(fullLoad, r.dial)
	if err != nil {
		return err
	}
	r.watch = startWatch(r.cluster, r.leader, run.Now)
	err = errors.Join(r.takeTurns(), r.watch.stop())
	log := run.Stop()
	after, statusErr := r.cluster.Status(r.leader)
	if err := cmp.Or(err, statusErr, log.Err(), new(load.Ledger).Add(log.Spans...)); err != nil {
		return err
	}
	r.judge(log, after.Term-before.Term)
	return nil
}

func (r *sizeRun) progress(text string) {
	fmt.Fprintf(os.Stderr, "%s: %s: %s: %s\n", r.Suite, time.Now().Format(time.TimeOnly), r.table.noun, text)
}

func (r *sizeRun) dial(i int) (load.Client, error) {
	path := []byte(blocksPath("big"))
	return load.DialHTTP(r.cluster.Endpoints[i%len(r.cluster.Endpoints)], func(post *load.Post) {
		post.Path = path
		r.table.ask(post, r.table.count, r.growing.Load())
	}, load.ReadBlock)
}

func (r *sizeRun) takeTurns() error {
	idle := func() error { return r.sleep(r.turn) }
	r.progress("taking turns")
	err := idle() // to warm up
	for round := 0; round < r.rounds && err == nil; round++ {
		err = errors.Join(r.repeat(&r.calm, idle), r.repeat(&r.backups, r.fetch("/v1/backup")), r.repeat(&r.digests, r.fetch("/v1/status?digest=true")))
	}
	if err != nil {
		return err
	}
	r.progress("waiting for snapshots")
	if err := r.awaitSnapshots(); err != nil {
		return err
	}
	r.watch.snapshotUntil.Store(int64(r.watch.now() + discardTime))
	if err := r.sleep(discardTime); err != nil {
		return err
	}
	err = r.cluster.Create("sequences/big", fmt.Sprintf(`{"partitioned": %t, "keep_keys": %d}`, r.table.partitioned(), fsm.MaxKeepKeys))
	r.progress("growing")
	r.growing.Store(true)
	for round := 0; round < r.rounds && err == nil; round++ {
		err = r.repeat(&r.growth, idle)
	}
	return err
}

// awaitSnapshots makes a routine snapshot due, which takes a log of an eighth of the
// state's size. The load would need minutes for that, so large definitions pad the log.
func (r *sizeRun) awaitSnapshots() error {
	var words []string
	for i := range 500 {
		words = append(words, fmt.Sprintf(`"%064d"`, i))
	}
	padding := `{"blocked_words": [` + strings.Join(words, ",") + `]}`
	for padded := int64(0); padded < r.backupBytes/8 && r.watch.snapshotUntil.Load() < int64(r.watch.now()); padded += int64(64 * len(words)) {
		if err := r.cluster.Create("codespaces/padding", padding); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(snapshotPatience); time.Now().Before(deadline); {
		if err := r.sleep(rest); err != nil || r.watch.allSnapshotted.Load() {
			return err
		}
	}
	return errors.New("a node took no snapshot")
}

// repeat does something again and again for at least a turn, and notes when. A
// turn that met a snapshot would measure both, so it is taken again.
func (r *sizeRun) repeat(periods *[]period, do func() error) error {
	for range 5 {
		p := period{from: r.watch.now()}
		for ; p.to < p.from+r.turn; p.to = r.watch.now() {
			if err := do(); err != nil {
				return err
			}
		}
		if time.Duration(r.watch.snapshotUntil.Load()) < p.from {
			*periods = append(*periods, p)
			return nil
		}
	}
	return errors.New("every turn meets a snapshot; give a shorter -turn")
}

// fetch reads a reply of the leader and keeps none of it.
func (r *sizeRun) fetch(path string) func() error {
	return func() error {
		response, err := (&http.Client{Timeout: time.Minute}).Get(r.cluster.URL(r.leader) + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", path, response.Status)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
}

func (r *sizeRun) judge(log *load.Log, elections int64) {
	size := report.Number(float64(r.table.count)) + " " + r.table.noun
	calm := r.row(size+", load alone", log, r.calm)
	rows := []*report.Row{calm}
	for _, chore := range []struct {
		name    string
		periods []period
	}{{"a snapshot", r.watch.snapshots()}, {"a backup", r.backups}, {"a digest", r.digests}, {"growth", r.growth}} {
		row := r.row(size+", "+chore.name, log, chore.periods)
		rows = append(rows, row)
		during := fmt.Sprintf("At %s, during %s: ", size, chore.name)
		r.AtMost(during+"a quiet tenant's longest wait against its longest without", 3, highest(row.Of(longestQuietWait)), highest(calm.Of(longestQuietWait)))
		r.Under(during+"that wait, ms", milliseconds(cluster.DefaultElectionTimeout), row.Of(longestQuietWait))
		r.AtMost(during+"a node's memory against that without", 1.3, highest(row.Of(memoryMB)), calm.Of(memoryMB))
	}
	r.Tables = append(r.Tables, rows)
	r.None("At "+size+": elections", report.Series{Rounds: []float64{float64(elections)}})
	if r.table.resident > 0 {
		each := highest(calm.Of(memoryMB)).Median() * 1e6 / float64(r.table.count)
		r.Under("At "+size+": resident bytes for each", r.table.resident, report.Series{Rounds: []float64{each}})
	}
}

func (r *sizeRun) row(name string, log *load.Log, periods []period) *report.Row {
	row := &report.Row{Name: name}
	for _, p := range periods {
		row.Add(longestQuietWait, milliseconds(r.watch.longestWait(p)))
		row.Add(memoryMB, megabytes(r.watch.mostMemory(p)))
		row.Add(rate, float64(len(log.Latencies(p.from, p.to)))/(p.to-p.from).Seconds())
	}
	r.progress(fmt.Sprint(name, row.Series))
	return row
}

func highest(s report.Series) report.Series {
	return report.Series{Rounds: []float64{slices.Max(s.Rounds)}}
}
