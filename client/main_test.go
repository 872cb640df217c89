package client_test

import (
	"log"
	"log/slog"
	"os"
	"testing"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/server"
)

// TestMain runs a one-node cluster at TICKETD_ADDR, for the examples.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "ticketd-examples")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if _, _, err := cluster.Init(dir, "n1"); err != nil {
		log.Panic(err)
	}
	const anyPort = "127.0.0.1:0"
	node, err := server.Start(server.Config{HTTPAddr: anyPort, Cluster: cluster.Config{
		DataDir: dir, Name: "n1", RaftAddr: anyPort, GossipAddr: anyPort,
		Logger: slog.New(slog.DiscardHandler), Halt: func(err error) { panic(err) },
	}})
	if err != nil {
		log.Panic(err)
	}
	defer node.Stop()
	if err := os.Setenv("TICKETD_ADDR", node.HTTPAddr()); err != nil {
		log.Panic(err)
	}
	m.Run()
}
