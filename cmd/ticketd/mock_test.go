package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["mock"] = mock }

// mock plays a node in a state that a real one is hard to hold in, and points
// TICKETD_ADDR at it: mock FILE
//
// Each paragraph of FILE is a line "METHOD PATH STATUS [DELAY]" and a body.
func mock(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 1 {
		ts.Fatalf("usage: mock FILE")
	}
	mux := http.NewServeMux()
	for paragraph := range strings.SplitSeq(strings.TrimSpace(ts.ReadFile(args[0])), "\n\n") {
		head, body, _ := strings.Cut(paragraph, "\n")
		words := append(strings.Fields(head), "0s")
		status, err := strconv.Atoi(words[2])
		ts.Check(err)
		delay, err := time.ParseDuration(words[3])
		ts.Check(err)
		mux.HandleFunc(words[0]+" "+words[1], func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(delay)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("TICKETD_ADDR", server.URL)
}
