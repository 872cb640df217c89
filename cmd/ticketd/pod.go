package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/cmd/ticketd/internal/statefulset"
	"github.com/ticketd/ticketd/internal/clusterkey"
	"github.com/ticketd/ticketd/server"
)

// preparePod readies the data directory of a server with --statefulset. For any other it returns nil.
func preparePod(c *cli.Context, config cluster.Config) (*statefulset.Pod, error) {
	set, foundOn := setting(c, "statefulset"), setting(c, "found-on")
	if set == "" {
		if foundOn != "" {
			return nil, usagef("--found-on needs --statefulset; elsewhere use --bootstrap-expect or 'ticketd init'")
		}
		return nil, nil
	}
	if file := setting(c, "cluster-key-file"); file != "" { // the first pod asks the others before it founds a cluster
		keys, err := clusterkey.Load(file)
		config.Keys = keys
		if err != nil {
			return nil, fmt.Errorf("--cluster-key-file: %w", err)
		}
	}
	pod, err := statefulset.Open(set, foundOn, config)
	if err != nil {
		return nil, usageError{err}
	}
	return pod, pod.Found(c.Context, time.Now())
}

// serveUntilStopped returns once the server has stopped: for a signal, or so that its pod can join afresh.
func serveUntilStopped(c *cli.Context, s *server.Server, pod *statefulset.Pod) error {
	if pod == nil {
		<-c.Done()
		s.Stop()
		return nil
	}
	rejoin := pod.Tend(c.Context, s.Node())
	s.Stop()
	if rejoin != nil {
		return cmp.Or(pod.SetAside(), rejoin)
	}
	return nil
}
