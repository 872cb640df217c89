package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/pgfeed"
)

func postgresFeedCommand() *cli.Command {
	return &cli.Command{
		Name:        "feed",
		Usage:       "move each sequence to a new block before its own ends; runs until it is stopped",
		Description: postgresURLs,
		ArgsUsage:   "URL...",
		Flags: remoteFlags(
			&cli.BoolFlag{Name: "once", Usage: "do one round; exit with 1 if a sequence is left that is not safe to write to"},
			&cli.BoolFlag{Name: "fresh", Usage: "with --once, move every sequence to a new block, as a copy of a database needs"},
			&cli.DurationFlag{Name: "reserve", Value: pgfeed.DefaultReserve, DefaultText: "24h", Usage: "the `TIME` that a block lasts"},
			&cli.StringFlag{Name: "metrics-addr", Usage: "serve /metrics at `HOST:PORT`, with no token"},
		),
		Action: withDatabases(feedPostgres),
	}
}

func feedPostgres(c *cli.Context, api *session, databases []*pgfeed.Database) error {
	switch {
	case c.Duration("reserve") < time.Second:
		return usagef("--reserve must be at least 1s")
	case c.Bool("once"):
		return feedPostgresOnce(c, api, databases)
	case c.Bool("fresh"):
		return usagef("--fresh needs --once, or every restart of the feeder would burn every block")
	}
	log := slog.New(logHandler(c.App.ErrWriter, c.Bool("json"), slog.LevelInfo))
	feeder := pgfeed.NewFeeder(api.Client, databases, c.Duration("reserve"), log)
	if addr := c.String("metrics-addr"); addr != "" {
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			return fmt.Errorf("--metrics-addr: %w", err)
		}
		server := feederMetrics(feeder)
		defer server.Close()
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("cannot serve metrics", "error", err)
			}
		}()
		log.Info("serving metrics", "addr", listener.Addr().String())
	}
	catchHangups()
	feeder.Run(c.Context)
	return nil
}

func feederMetrics(feeder *pgfeed.Feeder) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(feeder, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
}

func feedPostgresOnce(c *cli.Context, api *session, databases []*pgfeed.Database) error {
	round, err := pgfeed.FeedOnce(c.Context, api.Client, databases, c.Duration("reserve"), c.Bool("fresh"))
	return errors.Join(err, printResult(c, round, func() {
		printMoves(c, round.Moves)
		for _, e := range round.NotAdopted {
			remark(c, "Warning: %s in %s: %s.", e.Sequence, e.Database, e.Reason)
		}
	}))
}
