package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

func init() { scriptCommands["cluster"] = scriptCluster }

// scriptCluster runs real nodes for a script:
//
//	cluster start SIZE
//	cluster spare            one more node, which waits for "node add"
//	cluster stop|restart NAME
//
// It sets TICKETD_ADDR to all of them, and $n1, $n1_gossip and so on to each.
func scriptCluster(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) == 0 {
		ts.Fatalf("usage: cluster start SIZE | spare | stop NAME | restart NAME")
	}
	number := func() int {
		n, err := strconv.Atoi(strings.TrimPrefix(args[len(args)-1], "n"))
		ts.Check(err)
		return n
	}
	state := stateOf(ts)
	switch args[0] {
	case "start":
		state.cluster = servertest.Start(state.t, number(), state.options...)
	case "spare":
		state.cluster.Add(func(config *server.Config) { config.Cluster.Join = nil })
	case "stop":
		state.cluster.Stop(number() - 1)
	case "restart":
		state.cluster.Restart(number() - 1)
	default:
		ts.Fatalf("cluster cannot %s", args[0])
	}
	urls := state.cluster.URLs()
	ts.Setenv("TICKETD_ADDR", strings.Join(urls, ","))
	for i, url := range urls {
		ts.Setenv(fmt.Sprintf("n%d", i+1), url)
		ts.Setenv(fmt.Sprintf("n%d_gossip", i+1), state.cluster.Config(i).Cluster.GossipAddr)
	}
}
