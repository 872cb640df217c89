package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/id/alphabet"
)

const (
	secondsPerMillion report.Metric = "Seconds a million"
	residentEach      report.Metric = "Resident bytes a code"
	otherP99          report.Metric = "p99 of aliases meanwhile, ms"
)

func init() {
	register(suite{
		name: "imports", order: 110, title: "Imported codes", run: runImports,
		method: "A fresh cluster imports distinct codes, while one client claims an alias every 10 ms. " +
			"Codes of 7 characters belong to the space and are kept by index; those of 8 do not, and are kept as words. " +
			"Memory is the growth of the largest node's resident set, with its log and the garbage collector's slack.",
	})
}

func runImports(l *lab) error {
	totals := []int{1_000_000, 10_000_000}
	if l.smoke {
		totals = []int{100_000, 200_000}
	}
	three, err := l.Ticketd(servers.TicketdConfig{Nodes: 3})
	if err != nil {
		return err
	}
	rows, err := l.importInto(three, 7, totals[:1])
	if err != nil {
		return err
	}
	for _, length := range []int{7, 8} {
		node, err := l.loneNode()
		if err != nil {
			return err
		}
		measured, err := l.importInto(node, length, totals)
		if err != nil {
			return err
		}
		rows = append(rows, measured...)
	}
	l.Tables = append(l.Tables, rows)
	var each report.Series
	for _, row := range rows {
		each.Rounds = append(each.Rounds, row.Of(residentEach).Median())
	}
	l.Under("Bytes for each imported code, in the worst row", 64, each)
	l.Under("Seconds to import a million codes into three nodes", 10, rows[0].Of(secondsPerMillion))
	return nil
}

// importInto fills a fresh cluster up to each of the totals in turn, and stops it.
func (l *lab) importInto(cluster *servers.Ticketd, length int, totals []int) (rows []*report.Row, err error) {
	defer cluster.Stop()
	if err := cluster.Create("codespaces/links", ""); err != nil {
		return nil, err
	}
	api, err := client.New([]string{cluster.URL(0)})
	if err != nil {
		return nil, err
	}
	defer api.Close()
	empty, err := servers.Largest(cluster.Nodes, (*servers.Process).Memory)
	if err != nil {
		return nil, err
	}
	imported, aliases := 0, &aliasClient{cluster: cluster}
	for _, total := range totals {
		file := bytes.NewReader(oldCodes(imported, total, length))
		others, _ := load.Start(1, func(int) (load.Client, error) { return aliases, nil }) // it cannot fail to dial
		result, err := api.ImportCodes(l.ctx, "links", file, client.ImportOptions{})
		took := others.Now()
		log := others.Stop()
		if err != nil || log.Err() != nil || result.Claimed != int64(total-imported) {
			return nil, fmt.Errorf("the import claimed %d of %d codes: %w", result.Claimed, total-imported, errors.Join(err, log.Err()))
		}
		full, err := servers.Largest(cluster.Nodes, (*servers.Process).Memory)
		if err != nil {
			return nil, err
		}
		row := &report.Row{Name: fmt.Sprintf("%g million of %d characters, cluster of %d", float64(total)/1e6, length, len(cluster.Nodes))}
		row.Add(secondsPerMillion, took.Seconds()*1e6/float64(result.Claimed))
		row.Add(residentEach, float64(full-empty)/float64(total))
		row.Add(otherP99, milliseconds(load.Percentile(log.Latencies(0, time.Hour), 99)-aliasPause))
		fmt.Fprintf(os.Stderr, "%s: %s: %.1f s, %.1f bytes each\n", l.Suite, row.Name, took.Seconds(), row.Of(residentEach).Median())
		rows, imported = append(rows, row), total
	}
	return rows, nil
}

// oldCodes returns a file of codes that look random, and differ for each number from first up to end.
func oldCodes(first, end, length int) (file []byte) {
	const values, stride = 58 * 58 * 58 * 58 * 58 * 58 * 58, 1_364_609_262_181 // they share no factor
	for i := first; i < end; i++ {
		file = append(alphabet.Base58.Append(file, uint64(i)*stride%values, length), '\n')
	}
	return file
}

const aliasPause = 10 * time.Millisecond

// aliasClient claims new aliases at a leisurely pace.
type aliasClient struct {
	cluster *servers.Ticketd
	claimed int
}

func (c *aliasClient) Close() error { return nil }

func (c *aliasClient) Take() (load.Span, error) {
	time.Sleep(aliasPause)
	c.claimed++
	_, err := c.cluster.Call(len(c.cluster.Nodes)-1, http.MethodPost, "/v1/codespaces/links/aliases", fmt.Sprint("alias=my-", c.claimed))
	return load.Nothing, err
}
