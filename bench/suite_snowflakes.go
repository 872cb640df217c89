package main

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	bwmarrin "github.com/bwmarrin/snowflake"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/id/publicid"
)

func init() {
	register(suite{
		name: "snowflakes", order: 150, title: "Snowflakes and public IDs", run: runSnowflakes,
		method: "The layout is the default, whose ceiling is 4,096 IDs a millisecond for one worker. " +
			"In-process, one goroutine takes two million IDs, one call each, under a lease from a three-node cluster. " +
			"Over HTTP, four clients ask one node for 1,000 IDs a request, and parse them all. " +
			"A public ID is encrypted into a buffer, or decrypted; the AES-256 blocks are chained, as FF1's are.",
	})
}

const (
	idsPerMS    report.Metric = "IDs/ms"
	allocations report.Metric = "Allocations a call"

	snowflakeCeiling = 4096
	snowflakeBatch   = 1000
)

func runSnowflakes(l *lab) error {
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3})
	if err != nil {
		return err
	}
	if err := cluster.Create("snowflakes/posts", ""); err != nil {
		return err
	}
	ticketd, err := client.New([]string{cluster.URL(0), cluster.URL(1), cluster.URL(2)})
	if err != nil {
		return err
	}
	defer ticketd.Close()
	generator, err := ticketd.SnowflakeGenerator(l.ctx, "posts", client.SnowflakeOptions{})
	if err != nil {
		return err
	}
	defer generator.Close()
	peer, err := bwmarrin.NewNode(1)
	if err != nil {
		return err
	}
	l.Versions = append(l.Versions, "bwmarrin/snowflake 0.3.0")

	l.turn /= 2
	ours := l.stamping("ticketd, in-process", func() (int64, error) { return generator.Next(l.ctx, nil) })
	theirs := l.stamping("bwmarrin/snowflake", func() (int64, error) { return peer.Generate().Int64(), nil })
	served := l.servingSnowflakes(cluster)
	if err := l.inTurns(ours, theirs, served); err != nil {
		return err
	}
	ceiling := report.Series{Rounds: []float64{snowflakeCeiling}}
	l.AtLeast("In-process IDs/ms against the ceiling", 0.97, ours.Of(idsPerMS), ceiling)
	l.AtLeast("In-process IDs/ms against bwmarrin/snowflake's", 0.97, ours.Of(idsPerMS), theirs.Of(idsPerMS))
	l.None("Allocations for an in-process ID", ours.Of(allocations))
	l.AtLeast("One node's IDs/ms over HTTP against the ceiling", 0.5, served.Of(idsPerMS), ceiling)

	cipher, err := ticketd.SnowflakePublicIDs("posts").Cipher(l.ctx)
	if err != nil {
		return err
	}
	return l.measurePublicIDs(cipher)
}

// stamping returns a contender whose turn is to take IDs that must rise.
func (l *lab) stamping(name string, next func() (int64, error)) *contender {
	var last int64
	return newContender(name, nil, func(row *report.Row) error {
		each, allocated, err := l.timeCalls(2_000_000, func(int) error {
			id, err := next()
			if err == nil && id <= last {
				return fmt.Errorf("%d came after %d", id, last)
			}
			last = id
			return err
		})
		row.Add(idsPerMS, float64(time.Millisecond)/each)
		row.Add(allocations, allocated)
		return err
	})
}

// timeCalls returns the nanoseconds and the allocations of one call.
func (l *lab) timeCalls(count int, call func(i int) error) (each, allocated float64, err error) {
	if l.smoke {
		count /= 10
	}
	allocated = testing.AllocsPerRun(100, func() { err = cmp.Or(err, call(0)) })
	began := time.Now()
	for i := 0; i < count && err == nil; i++ {
		err = call(i)
	}
	return float64(time.Since(began)) / float64(count), allocated, err
}

// servingSnowflakes returns a contender whose turn is to take batches from one node.
func (l *lab) servingSnowflakes(cluster *servers.Ticketd) *contender {
	var (
		mu   sync.Mutex
		runs []load.Span // batches interleave, so no one span can stand for a reply
	)
	post := cluster.Post("/v1/snowflakes/posts/ids?count="+strconv.Itoa(snowflakeBatch), "", func(body []byte) (load.Span, error) {
		found, err := readRuns(body)
		mu.Lock()
		defer mu.Unlock()
		runs = append(runs, found...)
		return load.Nothing, err
	})
	requests := l.underLoad("", cluster, 4, func(int) (load.Client, error) { return post(0) })
	return newContender("ticketd, one node over HTTP", cluster, func(row *report.Row) error {
		var turn report.Row
		if err := requests.turn(&turn); err != nil {
			return err
		}
		row.Add(idsPerMS, turn.Of(rate).Median()*snowflakeBatch/1000)
		return new(load.Ledger).Add(runs...)
	})
}

// readRuns returns the IDs of a batch as runs of consecutive numbers.
func readRuns(body []byte) (runs []load.Span, err error) {
	_, list, _ := bytes.Cut(body, []byte("["))
	count := 0
	for text := range bytes.SplitSeq(bytes.TrimRight(list, "]}\n"), []byte(",")) {
		id, err := strconv.ParseInt(string(bytes.Trim(text, `"`)), 10, 64)
		if err != nil {
			return nil, err
		}
		if count++; len(runs) > 0 && runs[len(runs)-1].Last == id-1 {
			runs[len(runs)-1].Last = id
		} else {
			runs = append(runs, load.One(id))
		}
	}
	if count != snowflakeBatch {
		return nil, fmt.Errorf("a batch has %d IDs, not %d", count, snowflakeBatch)
	}
	return runs, nil
}

func (l *lab) measurePublicIDs(cipher *publicid.Cipher) error {
	block, err := aes.NewCipher(make([]byte, publicid.KeySize))
	if err != nil {
		return err
	}
	publics := make([]string, 1024)
	for i := range publics {
		if publics[i], err = cipher.Encrypt(int64(i)); err != nil {
			return err
		}
	}
	buffer := make([]byte, aes.BlockSize)
	timed := func(name string, count int, call func(i int) error) *contender {
		return newContender(name, nil, func(row *report.Row) error {
			each, allocated, err := l.timeCalls(count, call)
			row.Add(perValue, each)
			row.Add(allocations, allocated)
			return err
		})
	}
	ciphers := []*contender{
		timed("Encrypting a public ID", 300_000, func(i int) error { _, err := cipher.Append(buffer[:0], int64(i)); return err }),
		timed("Decrypting a public ID", 300_000, func(i int) error { _, err := cipher.Decrypt(publics[i%len(publics)]); return err }),
	}
	one := timed("One AES block", 5_000_000, func(int) error { block.Encrypt(buffer, buffer); return nil })
	if err := l.inTurns(append(slices.Clone(ciphers), one)...); err != nil {
		return err
	}
	for _, c := range ciphers {
		l.AtMost(c.Name+", in AES blocks", 100, c.Of(perValue), one.Of(perValue))
	}
	l.None("Allocations for a public ID", ciphers[0].Of(allocations), ciphers[1].Of(allocations))
	return nil
}
