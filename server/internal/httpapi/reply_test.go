package httpapi_test

import (
	"fmt"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestAcceptChoosesBetweenTextAndJSON(t *testing.T) {
	t.Parallel()
	urls := servertest.Start(t, 1).URLs()
	const text, json = "text/plain", "application/json"
	for headers, want := range map[string]string{
		"Accept:*/*":                                    json,
		"Accept:text/*":                                 json,
		"Accept:TEXT/Plain;charset=utf-8":               text,
		"Accept:text/plain,*/*":                         text,
		"Accept:text/plain,*/*;q=0.01":                  text,
		"Accept:text/plain;q=0.5":                       text,
		"Accept:text/plain,application/json":            json,
		"Accept:text/plain;q=0,*/*":                     json,
		"Accept:text/plain;Q=0.000":                     json,
		"Accept:text/plain;q=0.5,*/*":                   json,
		"Accept:text/plain;q=0.5,application/*":         json,
		"Accept:text/plain,application/json;q=0":        text,
		"Accept:*/*,application/json;q=0.1,text/plain":  text,
		"Accept:text/plain-not":                         json,
		"Accept:text/html Accept:text/plain":            text,
		"Accept:text/plain Accept:application/json;q=1": json,
	} {
		play(t, urls, "POST /v1/ids/ulid "+headers+"\n200 Content-Type: "+want)
	}
}

func TestAllowListsHEADWithGET(t *testing.T) {
	t.Parallel()
	play(t, servertest.Start(t, 1).URLs(), `
		POST /v1/sequences/s
		  405 Allow: DELETE, GET, HEAD, PUT
		HEAD /v1/sequences
		  200 application/json
		HEAD /v1/sequences/s/blocks
		  405 Allow: POST && !HEAD`)
}

func TestOnlyAFollowerSaysThatItForwarded(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 3)
	play(t, c.URLs(), "PUT /v1/sequences/s\n201")
	testkit.Eventually(t, func() error { // a busy machine may see an election meanwhile
		leader := c.Leader()
		for i, url := range c.URLs() {
			if term := testkit.Send(t, url, "POST /v1/sequences/s/blocks").Header.Get("Ticketd-Forwarded"); (term == "") != (i == leader) {
				return fmt.Errorf("node %d sends %q while node %d leads", i, term, leader)
			}
		}
		return nil
	})
}
