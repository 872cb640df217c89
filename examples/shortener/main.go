// Command shortener is a small link shortener that gets its codes from ticketd.
// It never has to check a code against its own store, however many copies of it run.
//
//	ticketd dev &
//	go run ./examples/shortener &
//	curl -d url=https://go.dev/doc http://127.0.0.1:8080/
//	curl -d url=https://go.dev/blog -d alias=blog http://127.0.0.1:8080/
//	curl -i http://127.0.0.1:8080/blog
//
// It keeps its links in memory, where a real one would use a database.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/ticketd/ticketd/client"
)

const space = "shortener"

func main() {
	nodes := flag.String("ticketd", "127.0.0.1:7400,127.0.0.1:7410,127.0.0.1:7420", "the cluster's nodes")
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	flag.Parse()

	ticketd, err := client.New([]string{*nodes}, client.WithToken(os.Getenv("TICKETD_TOKEN")))
	if err != nil {
		log.Fatal(err)
	}
	handler, err := newShortener(context.Background(), ticketd)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving on http://%s", *listen)
	server := &http.Server{Addr: *listen, Handler: handler, ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

type shortener struct {
	ticketd *client.Client
	codes   *client.CodeStream
	links   sync.Map // from a code to its URL
}

func newShortener(ctx context.Context, ticketd *client.Client) (http.Handler, error) {
	// Only the first start needs a token that may create the space.
	if _, err := ticketd.EnsureCodeSpace(ctx, space, client.CodeSpaceConfig{Length: 7, Reserved: []string{"admin", "api"}}); err != nil {
		return nil, fmt.Errorf("create the code space: %w", err)
	}
	s := &shortener{ticketd: ticketd, codes: ticketd.CodeStream(space)}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{$}", s.shorten)
	mux.HandleFunc("GET /{code}", s.follow)
	return http.MaxBytesHandler(mux, 16<<10), nil
}

func (s *shortener) shorten(w http.ResponseWriter, r *http.Request) {
	target, err := url.Parse(r.FormValue("url"))
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		http.Error(w, "url must be an http or https URL", http.StatusBadRequest)
		return
	}
	var code string
	if alias := r.FormValue("alias"); alias != "" {
		code, err = s.ticketd.ClaimAlias(r.Context(), space, client.AliasRequest{Alias: alias})
	} else {
		code, err = s.codes.Next(r.Context())
	}
	switch {
	case errors.Is(err, client.ErrAliasTaken):
		http.Error(w, "that alias is taken", http.StatusConflict)
	case errors.Is(err, client.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		log.Print(err)
		http.Error(w, "no code is to be had; try again", http.StatusServiceUnavailable)
	default:
		s.links.Store(code, target.String())
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "http://%s/%s\n", r.Host, code)
	}
}

func (s *shortener) follow(w http.ResponseWriter, r *http.Request) {
	if target, ok := s.links.Load(r.PathValue("code")); ok {
		http.Redirect(w, r, target.(string), http.StatusFound)
	} else {
		http.NotFound(w, r)
	}
}
