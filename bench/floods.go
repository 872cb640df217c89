package main

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

// A flood is what a noisy tenant does. run returns the log of its requests.
type flood struct {
	name    string
	prepare func(floodTarget) error
	run     func(floodTarget) (*load.Log, error)
}

var floods = []flood{
	{"None", nil, func(t floodTarget) (*load.Log, error) { return new(load.Log), t.sleep(t.turn) }},
	{"64 send 1 MiB of `ids` to `encrypt`", creating(1, "sequences/noisy", ""),
		repeating(64, "POST /v1/sequences/noisy0/encrypt", "ids="+strings.Repeat("1,", 500_000), http.StatusBadRequest)},
	{"64 send 1 MiB of `blocked_words`", nil,
		repeating(64, "PUT /v1/codespaces/noisy", "blocked_words="+strings.Repeat("a,", 500_000), http.StatusBadRequest)},
	{"A code from each of 300 spaces with 2,000 blocked words", creating(300, "codespaces/noisy", blockedWords(20)),
		oncePer(300, numbered("/v1/codespaces/noisy%d/codes"))},
	{"The same with words of 64 letters", creating(300, "codespaces/noisy", blockedWords(64)),
		oncePer(300, numbered("/v1/codespaces/noisy%d/codes"))},
	{"20 ask a `sonyflake` for 10,000 each", creating(1, "snowflakes/noisy", `{"layout": "sonyflake"}`),
		repeating(20, "POST /v1/snowflakes/noisy0/ids", "count=10000", http.StatusOK)},
	{"4,300 wait on a slow snowflake", creating(1, "snowflakes/noisy", `{"layout": "time:39,worker:16,sequence:3", "tick": "10ms"}`),
		repeating(4300, "POST /v1/snowflakes/noisy0/ids", "", http.StatusOK)},
	{"4,096 never finish their bodies", creating(1, "sequences/noisy", ""), unfinishedBodies},
	{"500 list code spaces with long lists of words", creating(25, "codespaces/noisy", blockedWords(64)),
		repeating(500, "GET /v1/codespaces", "", http.StatusOK)},
	{"1,000 take 10,000 IDs each", creating(1, "sequences/noisy", ""),
		repeating(1000, "POST /v1/sequences/noisy0/ids", "count=10000", http.StatusOK)},
	{"1,000 Redis connections pipeline over 16 sequences", creating(16, "sequences/noisy", ""), pipelining(1000, 16, 1024)},
	{"One writes 2 million Redis commands before it reads", creating(1, "sequences/noisy", ""), pipelining(1, 1, 2_000_000)},
	{"1,000 snowflakes with `max_ttl=1s`, each used once", creating(1000, "snowflakes/noisy", `{"max_ttl": "1s"}`),
		oncePer(1000, numbered("/v1/snowflakes/noisy%d/ids"))},
	{"30,000 leases of one snowflake", creating(1, "snowflakes/noisy", `{"layout": "sonyflake", "max_ttl": "1h"}`),
		oncePer(30_000, func(int) string { return "/v1/snowflakes/noisy0/leases" })},
}

// A floodTarget is the node that a flood is sent to.
type floodTarget struct {
	*lab
	cluster *servers.Ticketd
	node    int
}

// scaled returns how many of something a flood has.
func (t floodTarget) scaled(count int) int {
	if t.smoke {
		return max(count/20, min(count, 16))
	}
	return count
}

// blockedWords defines a code space with the most words that it may have, and the longest codes.
func blockedWords(letters int) string {
	words := make([]string, 2000)
	for i := range words {
		words[i] = fmt.Sprintf(`"%04d%s"`, i, strings.Repeat("x", letters-4))
	}
	return `{"length": 20, "blocked_words": [` + strings.Join(words, ",") + "]}"
}

// creating makes generators whose names end in 0, 1 and so on.
func creating(count int, prefix, definition string) func(floodTarget) error {
	return func(t floodTarget) error {
		return spreadOver(8, t.scaled(count), func(i int) error { return t.cluster.Create(fmt.Sprint(prefix, i), definition) }).Err()
	}
}

// oncePer makes so many POSTs to the paths that it is given, and then waits for what they have set off.
func oncePer(count int, path func(i int) string) func(floodTarget) (*load.Log, error) {
	return func(t floodTarget) (*load.Log, error) {
		log := spreadOver(64, t.scaled(count), func(i int) error {
			_, err := t.cluster.Call(t.node, http.MethodPost, path(i), "")
			return err
		})
		return log, t.sleep(t.turn)
	}
}

func numbered(format string) func(int) string {
	return func(i int) string { return fmt.Sprintf(format, i) }
}

// spreadOver has so many callers make the calls from 0 up to count.
func spreadOver(callers, count int, call func(i int) error) *load.Log {
	var (
		log     load.Log
		mu      sync.Mutex
		next    atomic.Int64
		calling sync.WaitGroup
	)
	for range callers {
		calling.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				err := call(i)
				mu.Lock()
				if err == nil {
					log.Answers = append(log.Answers, load.Timing{})
				} else {
					log.Failures = append(log.Failures, load.Failure{Err: err})
				}
				mu.Unlock()
			}
		})
	}
	calling.Wait()
	return &log
}

func (t floodTarget) keepAsking(callers int, dial func() (load.Client, error)) (*load.Log, error) {
	run, err := load.Start(t.scaled(callers), func(int) (load.Client, error) { return dial() })
	if err != nil {
		return nil, err
	}
	err = t.sleep(2 * t.turn)
	return run.Stop(), err
}

func rawRequest(target string, length int, body string) []byte {
	return fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", target, length, body)
}

// repeating has callers send one request again and again. Its answer has the given status.
func repeating(callers int, target, body string, status int) func(floodTarget) (*load.Log, error) {
	return func(t floodTarget) (*load.Log, error) {
		request := rawRequest(target, len(body), body)
		return t.keepAsking(callers, func() (load.Client, error) { return load.DialRaw(t.cluster.Endpoints[t.node].Addr, request, status) })
	}
}

// pipelining has connections write so many increments, going round the sequences, before they read the replies.
func pipelining(connections, sequences, commands int) func(floodTarget) (*load.Log, error) {
	return func(t floodTarget) (*load.Log, error) {
		var pipeline []byte
		for i := range commands {
			name := fmt.Sprint("noisy", i%sequences)
			pipeline = fmt.Appendf(pipeline, "*2\r\n$4\r\nINCR\r\n$%d\r\n%s\r\n", len(name), name)
		}
		return t.keepAsking(connections, func() (load.Client, error) {
			return load.DialPipeline(t.cluster.RESPAddrs[t.node], pipeline, commands)
		})
	}
}

// unfinishedBodies stops short in small bodies, and in one of eight a large one.
func unfinishedBodies(t floodTarget) (*load.Log, error) {
	const target = "POST /v1/sequences/noisy0/encrypt"
	small, large := rawRequest(target, 100, "ids=1"), rawRequest(target, 1<<20, "ids="+strings.Repeat("1,", 250_000))
	for i := range t.scaled(4096) {
		conn, err := net.Dial("tcp", t.cluster.Endpoints[t.node].Addr)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		request := small
		if i%8 == 0 {
			request = large
		}
		_, _ = conn.Write(request) // the node may hang up on it
	}
	return new(load.Log), t.sleep(t.turn)
}
