package main

import (
	"fmt"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ticketd/ticketd/internal/pgfeed/pgtest"
)

func init() { scriptCommands["shards"] = scriptShards }

// scriptShards starts PostgreSQL with the databases shard1 and shard2, each with the schema in a file: shards FILE
//
// It sets $shard1 and $shard2 to their URLs, which hold $password, and puts psql on the PATH.
func scriptShards(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 1 {
		ts.Fatalf("usage: shards FILE")
	}
	server := pgtest.StartNewest(stateOf(ts).t)
	for _, name := range []string{"shard1", "shard2"} {
		ts.Check(server.Admin("postgres", fmt.Sprintf("CREATE DATABASE %s OWNER %s", name, pgtest.Owner)))
		_, err := pgtest.Query(server.URL(name), ts.ReadFile(args[0]))
		ts.Check(err)
		ts.Setenv(name, server.URL(name))
	}
	ts.Setenv("password", server.Password)
	ts.Setenv("PGHOST", server.Host)
	ts.Setenv("PGPORT", server.Port)
	ts.Setenv("PATH", ts.Getenv("PATH")+":"+server.Bin)
}
