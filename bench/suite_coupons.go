package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/codeformat"
)

const (
	couponCharacters = "ABCDEFGHJKMNPQRSTUVWXYZ"
	couponPattern    = "SAVE-####-####"
	plainCodes       = `"characters": "` + couponCharacters + `", "length": 7`
	coupons          = plainCodes + `, "check": true, "ignore_case": true, "format": "` + couponPattern + `"`

	secondsToFile report.Metric = "Seconds to a file"
)

func init() {
	register(suite{
		name: "coupons", order: 105, title: "Formatted codes", run: runCoupons,
		method: "Plain codes have 7 of 23 letters. Coupons add a check character and the format `" + couponPattern + "`. Both are scrambled and filtered. " +
			"They are drawn one a request by 64 clients, and 10,000 a request by three. " +
			"Then `ticketd codespace next` writes a million coupons of a new space to a file, in which each is checked.",
	})
}

func runCoupons(l *lab) error {
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3})
	if err != nil {
		return err
	}
	if err := l.compareWithPlain(cluster, fullLoad, 1); err != nil {
		return err
	}
	if err := l.compareWithPlain(cluster, batchClients, codeBatch); err != nil {
		return err
	}
	return l.writeCoupons(cluster)
}

func (l *lab) compareWithPlain(cluster *servers.Ticketd, clients, count int) error {
	var contenders []*contender
	for _, kind := range []struct{ name, definition string }{{"coupons", coupons}, {"plain", plainCodes}} {
		space := fmt.Sprint(kind.name, count)
		if err := cluster.Create("codespaces/"+space, "{"+kind.definition+"}"); err != nil {
			return err
		}
		draw := cluster.Post(codesPath(space), fmt.Sprint("count=", count), func(body []byte) (load.Span, error) {
			got := 0
			if readCodes(body, func([]byte) { got++ }); got != count {
				return load.Nothing, fmt.Errorf("a reply has %d codes", got)
			}
			return load.Nothing, nil
		})
		contenders = append(contenders, l.underLoad(fmt.Sprintf("%s, %d a request", kind.name, count), cluster, clients, draw))
	}
	if err := l.inTurns(contenders...); err != nil {
		return err
	}
	l.AtLeast(fmt.Sprintf("Coupons against plain codes, %d a request", count), 0.8, contenders[0].Of(rate), contenders[1].Of(rate))
	return nil
}

func (l *lab) writeCoupons(cluster *servers.Ticketd) error {
	count := 1_000_000
	if l.smoke {
		count = 25_000
	}
	dir, err := l.TempDir("coupons")
	if err != nil {
		return err
	}
	path, round := filepath.Join(dir, "coupons.txt"), 0
	toFile := newContender("A million coupons", cluster, func(row *report.Row) error {
		round++
		space := fmt.Sprint("campaign", round)
		if err := cluster.Create("codespaces/"+space, "{"+coupons+"}"); err != nil {
			return err
		}
		began := time.Now()
		if err := cluster.RunToFile(path, "codespace", "next", space, "--count", strconv.Itoa(count)); err != nil {
			return err
		}
		row.Add(secondsToFile, time.Since(began).Seconds())
		return checkCoupons(path, count)
	})
	if err := l.inTurns(toFile); err != nil {
		return err
	}
	l.Under("Seconds for a million coupons to reach a file", 10, toFile.Of(secondsToFile))
	return nil
}

func checkCoupons(path string, count int) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	letters, _ := alphabet.New(couponCharacters) // the cluster has accepted this definition
	format, _ := codeformat.New(codeformat.Config{Alphabet: letters, Length: 7, Check: true, Pattern: couponPattern})
	seen := make(map[string]bool, count)
	for code := range strings.FieldsSeq(string(text)) {
		if _, err := format.Parse(code); err != nil || seen[code] {
			return fmt.Errorf("%q is no coupon, or was issued twice", code)
		}
		seen[code] = true
	}
	if len(seen) != count {
		return fmt.Errorf("the file has %d coupons", len(seen))
	}
	return nil
}
