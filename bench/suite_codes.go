package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/id/alphabet"
)

const (
	codeBatch    = 10_000
	batchClients = 3

	codeRate report.Metric = "Codes/s"
	unissued report.Metric = "Never issued, %"
)

// insertCodes makes each code of 7 characters from one random number, which is
// the cheapest way, and returns no more than a count.
const insertCodes = `WITH new AS (
	INSERT INTO links SELECT left(encode(int8send((random() * 4e12)::bigint << 21), 'base64'), 7) FROM generate_series(1, 10000)
	ON CONFLICT DO NOTHING RETURNING 1)
SELECT count(*) FROM new`

func init() {
	register(suite{
		name: "codes", order: 100, title: "Short codes", run: runCodes,
		method: "Three clients each draw 10,000 codes a request from a space with the default definition. PostgreSQL inserts as many random codes " +
			"into a primary key with the C collation, and does not send them back; its table starts empty. " +
			"Then a space of 7 digits is drawn empty through all nodes, 1,000 codes a request, and its leader is killed halfway.",
	})
}

func runCodes(l *lab) error {
	db, err := l.Postgres(`CREATE TABLE links (code text COLLATE "C" PRIMARY KEY)`)
	if err != nil {
		return err
	}
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3})
	if err != nil {
		return err
	}
	if err := l.compareBatches(cluster, db); err != nil {
		return err
	}
	return l.drawEmpty(cluster)
}

func codesPath(space string) string { return "/v1/codespaces/" + space + "/codes" }

// readCodes passes each code in a reply to visit.
func readCodes(body []byte, visit func(code []byte)) {
	_, list, _ := bytes.Cut(body, []byte(`["`))
	list, _, _ = bytes.Cut(list, []byte(`"]`))
	for code := range bytes.SplitSeq(list, []byte(`","`)) {
		visit(code)
	}
}

// uncounted drops what a client's answers hold, where that is no value to check.
type uncounted struct{ load.Client }

func (c uncounted) Take() (load.Span, error) {
	_, err := c.Client.Take()
	return load.Nothing, err
}

func (l *lab) compareBatches(cluster *servers.Ticketd, db *servers.Postgres) error {
	if err := cluster.Create("codespaces/links", ""); err != nil {
		return err
	}
	// The replies are kept, and checked for duplicates once the turn is over.
	var replies [batchClients][][]byte
	var ledger load.Ledger
	ours := l.underLoad("ticketd", cluster, batchClients, func(i int) (load.Client, error) {
		return cluster.Post(codesPath("links"), fmt.Sprint("count=", codeBatch), func(body []byte) (load.Span, error) {
			replies[i] = append(replies[i], bytes.Clone(body))
			return load.Nothing, nil
		})(i)
	})
	theirs := l.underLoad("PostgreSQL", nil, batchClients, func(i int) (load.Client, error) {
		client, err := db.Query(insertCodes, 1)(i)
		return uncounted{client}, err
	})
	for _, c := range []*contender{ours, theirs} {
		turn := c.turn
		c.turn = func(row *report.Row) error {
			if err := turn(row); err != nil {
				return err
			}
			requests := row.Of(rate).Rounds
			row.Add(codeRate, requests[len(requests)-1]*codeBatch)
			defer clear(replies[:])
			return checkBatches(&ledger, replies[:])
		}
	}
	if err := l.inTurns(ours, theirs); err != nil {
		return err
	}
	l.AtLeast("Codes/s in batches of 10,000, against PostgreSQL", 3, ours.Of(codeRate), theirs.Of(codeRate))
	return nil
}

func checkBatches(ledger *load.Ledger, replies [][][]byte) (err error) {
	var spans []load.Span
	for _, ofClient := range replies {
		for _, body := range ofClient {
			before := len(spans)
			readCodes(body, func(code []byte) {
				value, bad := alphabet.Base58.Decode(string(code))
				spans, err = append(spans, load.One(int64(value))), cmp.Or(err, bad)
			})
			if len(spans)-before != codeBatch {
				return fmt.Errorf("a reply has %d codes", len(spans)-before)
			}
		}
	}
	return cmp.Or(err, ledger.Add(spans...))
}

func (l *lab) drawEmpty(cluster *servers.Ticketd) error {
	length := 7
	if l.smoke {
		length = 6
	}
	first, last := report.Row{Name: "The first 1% of a space"}, report.Row{Name: "The last 1%"}
	for round := range l.rounds {
		d := &drain{cluster: cluster, space: fmt.Sprint("drained", round)}
		if err := d.run(length); err != nil {
			return err
		}
		percent := len(d.seen) / 100 / drainBatch // in requests
		first.Add(codeRate, batchRate(d.took[:percent]))
		last.Add(codeRate, batchRate(d.took[len(d.took)-percent:]))
		last.Add(unissued, 100-100*float64(d.issued)/float64(len(d.seen)))
	}
	l.Tables = append(l.Tables, []*report.Row{&last, &first})
	l.AtLeast("Codes/s in the last 1% of a space, against the first", 0.5, last.Of(codeRate), first.Of(codeRate))
	l.Under("Share of a space never issued, with a leader killed, %", 1, last.Of(unissued))
	return nil
}

const drainBatch = 1000

func batchRate(took []time.Duration) float64 {
	var total time.Duration
	for _, d := range took {
		total += d
	}
	return float64(len(took)*drainBatch) / total.Seconds()
}

// A drain asks the nodes in turn until the first of them says that the space is exhausted.
type drain struct {
	cluster *servers.Ticketd
	space   string

	seen   []bool // by code
	issued int
	took   []time.Duration // of each request
}

func (d *drain) run(length int) error {
	if err := d.cluster.Create("codespaces/"+d.space, fmt.Sprintf(`{"alphabet": "digits", "length": %d, "filter_words": false}`, length)); err != nil {
		return err
	}
	capacity, _ := strconv.Atoi("1" + strings.Repeat("0", length))
	d.seen = make([]bool, capacity)
	for request := 0; ; request++ {
		if d.issued == capacity/2 {
			if err := killLeader(d.cluster); err != nil {
				return err
			}
		}
		began := time.Now()
		body, err := d.cluster.Call(request%len(d.cluster.Nodes), http.MethodPost, codesPath(d.space), fmt.Sprint("count=", drainBatch))
		if err != nil && bytes.Contains(body, []byte(`"exhausted"`)) {
			return nil
		}
		d.took = append(d.took, time.Since(began))
		if err == nil {
			err = d.record(body)
		}
		if err != nil {
			return err
		}
	}
}

func (d *drain) record(body []byte) (err error) {
	readCodes(body, func(code []byte) {
		if value, bad := strconv.Atoi(string(code)); bad != nil || value >= len(d.seen) || d.seen[value] {
			err = fmt.Errorf("%q is no code of the space, or was issued twice", code)
		} else {
			d.seen[value] = true
			d.issued++
		}
	})
	return err
}

// killLeader costs the cluster its leader's memory, and then mends it.
func killLeader(cluster *servers.Ticketd) error {
	leader, _, err := roles(cluster)
	if err != nil {
		return err
	}
	cluster.Nodes[leader].Stop()
	if err := cluster.Nodes[leader].Start(); err != nil {
		return err
	}
	return cluster.AwaitHealthy()
}
