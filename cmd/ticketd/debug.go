package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"
)

// serveProfiles serves Go's profiler until stop is called. It asks for no token,
// so it listens on loopback alone.
func serveProfiles(addr string) (stop func(), err error) {
	if addr == "" {
		return func() {}, nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil || !resolved.IP.IsLoopback() {
		return nil, usagef("--debug-addr must be a HOST:PORT on loopback, such as 127.0.0.1:7404, not %.100q", addr)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("listen for the profiler (--debug-addr): %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
	routes.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it returns only when it is closed
	return func() { server.Close() }, nil
}
