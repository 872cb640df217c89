package main

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	mathrand "math/rand/v2"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

// blockSize is how many IDs a grant takes, from ticketd and from its peers.
const blockSize = 1000

var blockBody = fmt.Sprintf(`{"size":%d}`, blockSize)

// startWithSequences starts a cluster and creates sequences with the default definition.
func (l *lab) startWithSequences(config servers.TicketdConfig, names ...string) (*servers.Ticketd, error) {
	cluster, err := l.Ticketd(config)
	for i := 0; err == nil && i < len(names); i++ {
		err = cluster.Create("sequences/"+names[i], "")
	}
	return cluster, err
}

func blocksPath(sequence string) string { return "/v1/sequences/" + sequence + "/blocks" }

// blocks spreads clients over the nodes, to take blocks of one sequence.
func blocks(cluster *servers.Ticketd, sequence string) load.Dialer {
	return cluster.Post(blocksPath(sequence), blockBody, load.ReadBlock)
}

// keyedBlocks also gives each request a new idempotency key, as random as a UUID.
func keyedBlocks(cluster *servers.Ticketd, sequence string) load.Dialer {
	return keyedPosts(cluster, blocksPath(sequence), blockBody)
}

func keyedPosts(cluster *servers.Ticketd, path, body string) load.Dialer {
	return func(i int) (load.Client, error) {
		var seed [32]byte
		var key [16]byte
		rand.Read(seed[:])
		random, same := mathrand.NewChaCha8(seed), load.Same(path, body)
		return load.DialHTTP(cluster.Endpoints[i%len(cluster.Endpoints)], func(post *load.Post) {
			same(post)
			_, _ = random.Read(key[:]) // it never fails
			post.Key = hex.AppendEncode(post.Key[:0], key[:])
		}, load.ReadBlock)
	}
}

// A replicated service is a cluster of ticketd or of etcd.
type replicated interface {
	Processes() []*servers.Process
	Leads(node int) bool
	AwaitHealthy() error
}

// roles returns the node that leads and those that do not.
func roles(cluster replicated) (leader int, followers []int, err error) {
	for node := range cluster.Processes() {
		if cluster.Leads(node) {
			leader = node
		} else {
			followers = append(followers, node)
		}
	}
	if leaders := len(cluster.Processes()) - len(followers); leaders != 1 {
		return 0, nil, fmt.Errorf("the cluster has %d leaders", leaders)
	}
	return leader, followers, nil
}

// atFollowers sends clients to the followers only. For dial, a client's number must pick its node.
func atFollowers(cluster replicated, dial load.Dialer) load.Dialer {
	return func(i int) (load.Client, error) {
		_, followers, err := roles(cluster)
		if err != nil {
			return nil, err
		}
		return dial(followers[i%len(followers)])
	}
}
