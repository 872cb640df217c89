package resp

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/problem"
)

// Every node is also a Redis Sentinel, which tells clients where the master is.
// Any node takes increments, so a wrong answer costs time and never an ID.
//
// It needs no token, as most Sentinels need no password: clients send theirs to the
// master alone unless told otherwise. It tells nothing but the addresses of this port.

// DefaultSentinelName is the master's name unless another is chosen.
const DefaultSentinelName = "ticketd"

// leaderLag holds back the leader's answer to where the master is. go-redis asks all
// Sentinels at once and from then on listens to the quickest alone, which must not
// be the node whose failure it needs to hear of.
const leaderLag = 25 * time.Millisecond

// Nodes says where the cluster's Redis ports are. See cluster.Node.
type Nodes interface {
	RedisNodes() (nodes cluster.RedisNodes, changed <-chan struct{})
}

// master returns the leader, or else this node, which waits out an election for its
// clients. One that is stopping names another if it can.
//
// A node that is cut off would keep its clients from a majority that serves. So after
// CutOffAfter it names the members that it has lost, each for as long again.
func (s *Server) master(nodes cluster.RedisNodes) string {
	if turn := int(time.Since(*s.connectedAt.Load()) / s.config.CutOffAfter); turn > 0 && len(nodes.Lost) > 0 {
		return nodes.Lost[(turn-1)%len(nodes.Lost)]
	}
	if nodes.Leader == "" && nodes.Self == "" && len(nodes.Others) > 0 {
		return nodes.Others[0]
	}
	return cmp.Or(nodes.Leader, s.config.Addr)
}

func (s *session) sentinel(args [][]byte) error {
	out, name := s.reply(), s.server.config.SentinelName
	nodes, _ := s.server.config.Nodes.RedisNodes()
	master := s.server.master(nodes)
	describeMaster := func() {
		others := strconv.Itoa(len(nodes.Others))
		describeNode(out, name, master, "master", "role-reported", "master", "config-epoch", "0",
			"num-slaves", "0", "num-other-sentinels", others, "quorum", strconv.Itoa((len(nodes.Others)+1)/2+1))
	}
	about := func(subcommand string) bool { return len(args) == 2 && is(args[0], subcommand) }

	switch {
	case len(args) == 1 && is(args[0], "MASTERS"):
		out.array(1)
		describeMaster()
	case about("GET-MASTER-ADDR-BY-NAME") && string(args[1]) != name:
		out.nullArray()
	case about("GET-MASTER-ADDR-BY-NAME"):
		if nodes.Leader == s.server.config.Addr && len(nodes.Others) > 0 && !s.lagged {
			time.Sleep(leaderLag)
			s.lagged = true
		}
		out.texts(splitAddr(master))
	case !about("MASTER") && !about("SENTINELS") && !about("REPLICAS") && !about("SLAVES"):
		return problem.New(problem.Invalid, "SENTINEL has MASTERS, and with a name GET-MASTER-ADDR-BY-NAME, MASTER, SENTINELS and REPLICAS")
	case string(args[1]) != name:
		out.failure("ERR No such master with that name; this node's --sentinel-name is " + name)
	case about("MASTER"):
		describeMaster()
	case about("SENTINELS"):
		out.array(len(nodes.Others))
		for _, addr := range nodes.Others {
			describeNode(out, addr, addr, "sentinel")
		}
	default:
		// There are no replicas: every node says that it is a master, and clients such as Predis check that.
		out.array(0)
	}
	return nil
}

// describeNode replies with the fields that every instance has, and then more keys and values.
func describeNode(out *replies, name, addr, flags string, more ...string) {
	host, port := splitAddr(addr)
	runID := sha256.Sum256([]byte(addr))
	fields := append([]string{"name", name, "ip", host, "port", port, "runid", hex.EncodeToString(runID[:20]), "flags", flags}, more...)
	out.pairs(len(fields) / 2)
	for _, text := range fields {
		out.bulk(text)
	}
}

func splitAddr(addr string) (host, port string) {
	host, port, _ = net.SplitHostPort(addr) // every node has made its own with JoinHostPort
	return host, port
}
