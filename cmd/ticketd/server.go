package main

import (
	"cmp"
	"log/slog"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/network"
	"github.com/ticketd/ticketd/server"
)

func serverCommand() *cli.Command {
	limits := fsm.DefaultLimits()
	return &cli.Command{
		Name:   "server",
		Usage:  "run a node",
		Action: runServer,
		Flags: []cli.Flag{
			dataDirFlag("keep the node's state in `DIR`"),
			nameFlag(),
			&cli.StringFlag{Name: "http-addr", Value: "127.0.0.1:7400", Usage: "listen for clients on `HOST:PORT`"},
			&cli.StringFlag{Name: "raft-addr", Value: "127.0.0.1:7401", Usage: "listen for the other nodes on `HOST:PORT`"},
			&cli.StringFlag{Name: "gossip-addr", Value: "127.0.0.1:7402", Usage: "listen for gossip, TCP and UDP, on `HOST:PORT`"},
			&cli.StringFlag{Name: "resp-addr", Usage: "listen for Redis clients on `HOST:PORT`"},
			&cli.StringFlag{Name: "sentinel-name", Value: "ticketd", Usage: "the master's `NAME`, for Redis clients that use Sentinel"},
			&cli.StringFlag{Name: "advertise", Usage: "the `HOST` at which others reach this node", DefaultText: "that of --raft-addr"},
			&cli.StringSliceFlag{Name: "join", Usage: "find the cluster at these gossip addresses, `HOST:PORT,...`"},
			&cli.IntFlag{Name: "bootstrap-expect", Usage: "found a cluster once `N` new nodes, 3 or 5, see each other"},
			&cli.StringFlag{Name: "statefulset", Usage: "run as a pod of the Kubernetes StatefulSet of this `NAME`, and keep the members equal to its pods"},
			&cli.StringFlag{Name: "found-on", Usage: "let the first pod of --statefulset found the cluster, once, on this `DATE`"},
			&cli.StringFlag{Name: "cluster-name", Usage: "join or found only a cluster of this `NAME`, and as its leader admit no newcomer of another"},
			&cli.StringFlag{Name: "zone", Usage: "the `NAME` of this node's zone; voters are spread over zones"},
			&cli.BoolFlag{Name: "nonvoter", Usage: "serve clients, but never vote"},
			&cli.DurationFlag{Name: "promote-after", Value: cluster.DefaultPromoteAfter, Usage: "give a spare the vote of a voter that has been silent for this `TIME`"},
			&cli.DurationFlag{Name: "drain-delay", Usage: "after SIGTERM, be unready but go on serving for this `TIME`, 10m at most"},
			&cli.StringFlag{Name: "debug-addr", Usage: "serve Go's profiler on this `HOST:PORT`, which must be on loopback"},
			&cli.DurationFlag{Name: "election-timeout", Value: cluster.DefaultElectionTimeout, Usage: "replace a leader that has been silent for this `TIME`"},
			&cli.Uint64Flag{Name: "snapshot-entries", Value: cluster.DefaultSnapshotEntries, Usage: "compact the log every `N` entries"},
			&cli.StringFlag{Name: "archive", Usage: "record how far generators may go at this `URL`, so that a restore needs no guess: a directory that every node shares, or s3://BUCKET/PREFIX[?endpoint=URL]"},
			&cli.BoolFlag{Name: "no-archive", Usage: "found and run a cluster without an archive, so that a restore must guess how far it had come"},
			&cli.DurationFlag{Name: "archive-backup-every", Value: cluster.DefaultBackupEvery,
				Usage: "write a backup to the archive after each `TIME`, 10s at least"},
			&cli.IntFlag{Name: "archive-backups", Value: cluster.DefaultBackups, Usage: "keep the archive's newest `N` backups, 1000 at most"},
			&cli.Int64Flag{Name: "max-generators", Value: limits.Generators, Usage: "the cluster holds `N` generators at most"},
			&cli.Int64Flag{Name: "max-partitions", Value: limits.Partitions, Usage: "the cluster holds `N` partitions at most"},
			&cli.Int64Flag{Name: "max-aliases", Value: limits.Aliases, Usage: "the cluster holds `N` aliases and imported codes at most"},
			&cli.Int64Flag{Name: "max-keys", Value: limits.Keys, Usage: "the cluster holds `N` idempotency keys at most"},
			&cli.Int64Flag{Name: "max-ledger-rows", Value: limits.LedgerRows, Usage: "ledgers refuse grants once they hold `N` rows in all"},
			&cli.StringFlag{Name: "cluster-key-file", Usage: "admit only nodes that hold the key in this `FILE`, made by keygen", TakesFile: true},
			&cli.StringFlag{Name: "admin-token-file", Usage: "require a token of clients, and accept the one in this `FILE` as an admin's", TakesFile: true},
			&cli.StringFlag{Name: "tls-cert", Usage: "serve clients over TLS, with the PEM certificate in this `FILE`; it is read again when it changes", TakesFile: true},
			&cli.StringFlag{Name: "tls-key", Usage: "the `FILE` with the key of --tls-cert", TakesFile: true},
			&cli.BoolFlag{Name: "plaintext", Usage: "take tokens beyond loopback without TLS, behind a proxy or a mesh that encrypts"},
			&cli.BoolFlag{Name: "insecure", Usage: "listen beyond loopback without a cluster key and an admin token, so that anyone who reaches a port can burn or forge IDs"},
			&cli.StringFlag{Name: "log-level", Value: "info", Usage: "log from this `LEVEL` up: debug, info, warn or error"},
			&cli.BoolFlag{Name: "json", Usage: "log JSON instead of text"},
		},
	}
}

func dataDirFlag(usage string) cli.Flag {
	return &cli.StringFlag{Name: "data-dir", Usage: usage, Required: true, TakesFile: true}
}

func nameFlag() cli.Flag {
	return &cli.StringFlag{Name: "name", Usage: "the `NAME` of a new node", DefaultText: "the host's name"}
}

func nodeName(c *cli.Context) string {
	if given(c, "name") {
		return c.String("name")
	}
	host, _ := os.Hostname() // an empty name is refused, with advice
	return host[:min(len(host), 63)]
}

// setting returns a flag's text, or its default if it is empty.
func setting(c *cli.Context, name string) string {
	for _, flag := range c.Command.Flags {
		if text, ok := flag.(*cli.StringFlag); ok && text.Name == name && !given(c, name) {
			return strings.Trim(text.GetDefaultText(), `"`)
		}
	}
	return strings.TrimSpace(c.String(name))
}

func runServer(c *cli.Context) error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(setting(c, "log-level"))); err != nil {
		return usagef("--log-level must be debug, info, warn or error")
	}
	logger := newLogger(c, level)
	config := server.Config{
		HTTPAddr:     setting(c, "http-addr"),
		RESPAddr:     strings.TrimSpace(c.String("resp-addr")),
		SentinelName: setting(c, "sentinel-name"),
		Insecure:     c.Bool("insecure"),
		Plaintext:    c.Bool("plaintext"),
		DrainDelay:   c.Duration("drain-delay"),
		Secrets: server.Secrets{
			ClusterKeyFile: setting(c, "cluster-key-file"), AdminTokenFile: setting(c, "admin-token-file"),
			TLSCert: setting(c, "tls-cert"), TLSKey: setting(c, "tls-key"),
		},
		Cluster: cluster.Config{
			DataDir:         c.String("data-dir"),
			Name:            nodeName(c),
			RaftAddr:        setting(c, "raft-addr"),
			GossipAddr:      setting(c, "gossip-addr"),
			Advertise:       strings.TrimSpace(c.String("advertise")),
			Join:            words(c, "join"),
			BootstrapExpect: c.Int("bootstrap-expect"),
			Placement:       cluster.Placement{ClusterName: setting(c, "cluster-name"), Zone: setting(c, "zone"), Nonvoter: c.Bool("nonvoter")},
			PromoteAfter:    c.Duration("promote-after"),
			ElectionTimeout: c.Duration("election-timeout"),
			SnapshotEntries: c.Uint64("snapshot-entries"),
			Limits: fsm.Limits{
				Generators: c.Int64("max-generators"), Partitions: c.Int64("max-partitions"),
				Aliases: c.Int64("max-aliases"), Keys: c.Int64("max-keys"),
				LedgerRows: cmp.Or(c.Int64("max-ledger-rows"), -1), // 0 is refused, and not taken for the default
			},
			Archive: cluster.ArchiveConfig{
				URL: setting(c, "archive"), Declined: c.Bool("no-archive"),
				BackupEvery: c.Duration("archive-backup-every"), Backups: c.Int("archive-backups"),
			},
			Logger: logger,
			Halt:   halt(logger),
		},
	}
	if err := config.Check(); err != nil {
		return usageError{err}
	}
	if archive := config.Cluster.Archive; archive.Declined && archive.URL != "" {
		return usagef("give either --archive or --no-archive")
	}
	if config.Cluster.PromoteAfter == 0 { // which the configuration takes for the default
		return usagef("--promote-after must be 1s or more; to promote no spare, start the spares with --nonvoter")
	}
	stopProfiles, err := serveProfiles(setting(c, "debug-addr"))
	if err != nil {
		return err
	}
	defer stopProfiles()
	hangups := catchHangups()
	if err := awaitName(c.Context, config.Cluster.Advertise, network.OS{}.LookUp, logger); err != nil || c.Err() != nil {
		return err
	}
	pod, err := preparePod(c, config.Cluster)
	if err != nil {
		return err
	}
	defer tuneCollector()()
	s, err := server.Start(config)
	if err != nil {
		return err
	}
	if given(c, "name") && s.Name() != config.Cluster.Name {
		logger.Warn("--name is ignored: a node keeps the name that its data directory was made with", "name", s.Name())
	}
	go func() {
		for c.Err() == nil {
			select {
			case <-hangups:
				logger.Warn("SIGHUP is ignored: TLS files are read again when they change, and other settings take a restart")
			case <-c.Done():
			}
		}
	}()
	if err := serveUntilStopped(c, s, pod); err != nil {
		return err
	}
	logger.Info("stopped")
	return nil
}

func newLogger(c *cli.Context, level slog.Leveler) *slog.Logger {
	return slog.New(logHandler(c.App.ErrWriter, c.Bool("json"), level))
}

// halt ends the process at once. A graceful stop would need the disk that has failed.
func halt(logger *slog.Logger) func(error) {
	return func(err error) {
		logger.Error("halting: " + err.Error())
		os.Exit(exitFailed)
	}
}
