package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/server"
)

const devStartLimit = time.Minute

// demos are the generators that dev creates, each named demo, and a route to try on it.
var demos = []struct{ kind, try string }{
	{"sequences", "blocks"},
	{"codespaces", "codes"},
	{"snowflakes", "ids"},
}

func devCommand() *cli.Command {
	return &cli.Command{
		Name:   "dev",
		Usage:  "run a real cluster in this process, on loopback, to try ticketd out",
		Action: runDev,
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "nodes", Value: 3, Usage: "run `N` nodes: 1, 3 or 5"},
			&cli.StringFlag{Name: "data-dir", Value: ".ticketd", Usage: "keep their state in `DIR`", TakesFile: true},
			&cli.IntFlag{Name: "port", Value: 7400, Usage: "the first node's HTTP `PORT`; each next node's is 10 higher"},
			jsonFlag(),
		},
	}
}

func runDev(c *cli.Context) error {
	nodes, port, dir := c.Int("nodes"), c.Int("port"), setting(c, "data-dir")
	if nodes != 1 && nodes != 3 && nodes != 5 {
		return usagef("--nodes must be 1, 3 or 5")
	}
	if port < 1 || port > 65535-10*nodes {
		return usagef("--port must be from 1 to %d", 65535-10*nodes)
	}
	if had, _ := filepath.Glob(filepath.Join(dir, "n[1-5]")); len(had) > nodes {
		return fmt.Errorf("%s holds a cluster of %d nodes; give --nodes %[2]d, or another --data-dir", dir, len(had))
	}

	// Nodes that start or stop together complain of each other, to no purpose.
	var level slog.LevelVar
	level.Set(slog.LevelError)
	logger := newLogger(c, &level)
	hangups := catchHangups()
	var servers []*server.Server
	defer func() {
		level.Set(slog.LevelError)
		var all sync.WaitGroup
		for _, s := range servers {
			all.Go(s.Stop)
		}
		all.Wait()
	}()
	defer tuneCollector()()
	var urls []string
	for i := range nodes {
		s, err := startDevNode(dir, i, nodes, port, logger)
		if err != nil {
			return advise(err, "To run a second dev cluster, give it another --port and --data-dir.")
		}
		servers, urls = append(servers, s), append(urls, "http://"+s.HTTPAddr())
	}

	if err := prepareDev(c.Context, servers, urls); err != nil {
		if c.Err() != nil {
			return nil
		}
		return err
	}
	if err := welcome(c, dir, urls); err != nil {
		return err
	}
	level.Set(slog.LevelWarn)
	select {
	case <-hangups: // left running, it would hold its ports against the next dev
		logger.Warn("stopping on SIGHUP, since dev ends with its terminal")
	case <-c.Done():
	}
	return nil
}

func startDevNode(dir string, i, nodes, port int, logger *slog.Logger) (*server.Server, error) {
	addr := func(node, offset int) string { return fmt.Sprintf("127.0.0.1:%d", port+10*node+offset) }
	name := fmt.Sprintf("n%d", i+1)
	config := server.Config{HTTPAddr: addr(i, 0), RESPAddr: addr(i, 3), Cluster: cluster.Config{
		DataDir: filepath.Join(dir, name), Name: name, RaftAddr: addr(i, 1), GossipAddr: addr(i, 2),
		Archive: cluster.ArchiveConfig{URL: filepath.Join(dir, "archive")},
		Logger:  logger.With("node", name), Halt: halt(logger),
	}}
	if err := os.MkdirAll(config.Cluster.Archive.URL, 0o700); err != nil {
		return nil, err
	}
	if nodes > 1 {
		config.Cluster.BootstrapExpect = nodes
		for node := range nodes {
			config.Cluster.Join = append(config.Cluster.Join, addr(node, 2))
		}
	} else if _, err := os.Stat(config.Cluster.DataDir); err != nil {
		if _, _, err := cluster.Init(config.Cluster.DataDir, name); err != nil {
			return nil, err
		}
	}
	return server.Start(config)
}

// prepareDev waits for the cluster and creates the demos.
func prepareDev(ctx context.Context, servers []*server.Server, urls []string) error {
	ctx, cancel := context.WithTimeout(ctx, devStartLimit)
	defer cancel()
	for _, s := range servers {
		for err := s.Ready(ctx); err != nil; err = s.Ready(ctx) {
			if ctx.Err() != nil {
				return fmt.Errorf("the cluster is not ready after %v: %w", devStartLimit, err)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	api, err := client.New(urls)
	if err != nil {
		return err
	}
	defer api.Close()
	// If the user has added a node that is older or stopped, status warns of the unfinished upgrade.
	if _, err := api.FinishUpgrade(ctx); err != nil && !errors.Is(err, client.ErrConflict) {
		return err
	}
	return cmp.Or(
		createDemo(ctx, "sequences", api.Sequence, api.CreateSequence),
		createDemo(ctx, "codespaces", api.CodeSpace, api.CreateCodeSpace),
		createDemo(ctx, "snowflakes", api.Snowflake, api.CreateSnowflake),
	)
}

// createDemo creates a kind's demo with the defaults. One that the user has since
// retired or redefined is left as it is.
func createDemo[T, C any](ctx context.Context, kind string, describe func(context.Context, string) (T, error), create func(context.Context, string, C) (T, error)) error {
	_, err := describe(ctx, "demo")
	if errors.Is(err, client.ErrNotFound) {
		var defaults C
		_, err = create(ctx, "demo", defaults)
	}
	if err != nil {
		return fmt.Errorf("create %s/demo: %w", kind, err)
	}
	return nil
}

func welcome(c *cli.Context, dir string, urls []string) error {
	return printResult(c, map[string][]string{"urls": urls}, func() {
		say(c, "ticketd is ready at %s", strings.Join(urls, ", "))
		say(c, "Its state is in %s and survives restarts. Ctrl-C stops it. Try:", dir)
		say(c, "")
		for _, demo := range demos {
			say(c, "  curl -X POST %s/v1/%s/demo/%s", urls[0], demo.kind, demo.try)
		}
		say(c, "  redis-cli -p %d INCR demo", c.Int("port")+3)
	})
}
