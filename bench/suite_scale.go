package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/ticketd/ticketd/bench/internal/load"
	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/fsm"
)

func init() {
	register(suite{
		name: "scale", order: 80, title: "Many sequences, and many partitions", run: runScale,
		method: "64 clients, spread over three nodes, each time pick a sequence or a partition at random and take a block of it. " +
			"The clusters are restored from backups that hold them all, which is far quicker than making them over HTTP. " +
			"Memory is the largest node's resident set after a turn.",
	})
}

// A population is the sequences or partitions of a cluster, numbered from 0.
type population struct {
	noun  string
	small int // the large one is ten times this
	// create returns the commands that bring member i into being.
	create func(i int) []fsm.Command
	// ask fills in a request for a block of member i.
	ask func(post *load.Post, i int64)
}

var populations = []population{{
	noun: "sequences", small: 1000,
	create: func(i int) []fsm.Command {
		return []fsm.Command{&fsm.PutSequence{Name: "s" + strconv.Itoa(i), Start: 1, Step: 1, Max: -1}}
	},
	ask: func(post *load.Post, i int64) {
		post.Path = append(strconv.AppendInt(append(post.Path[:0], "/v1/sequences/s"...), i, 10), "/blocks"...)
		post.Body = append(post.Body[:0], blockBody...)
	},
}, {
	noun: "partitions", small: 1_000_000,
	create: func(i int) []fsm.Command {
		grant := &fsm.Grant{Name: "chats", Partition: "chat-" + strconv.Itoa(i)}
		if i == 0 {
			return []fsm.Command{&fsm.PutSequence{Name: "chats", Start: 1, Step: 1, Max: -1, Partitioned: true}, grant}
		}
		return []fsm.Command{grant}
	},
	ask: func(post *load.Post, i int64) {
		post.Path = append(post.Path[:0], "/v1/sequences/chats/blocks"...)
		post.Body = append(strconv.AppendInt(append(post.Body[:0], `{"partition":"chat-`...), i, 10), `"}`...)
	},
}}

func runScale(l *lab) error {
	for _, p := range populations {
		if l.smoke {
			p.small /= 100
		}
		small, err := l.populated(p, p.small)
		if err != nil {
			return err
		}
		large, err := l.populated(p, 10*p.small)
		if err != nil {
			return err
		}
		if err := l.inTurns(small, large); err != nil {
			return err
		}
		l.AtLeast(fmt.Sprintf("Blocks/s with %s against %s", large.Name, small.Name), 0.8, large.Of(rate), small.Of(rate))
		l.AtMost(fmt.Sprintf("Memory with %s against %s", large.Name, small.Name), 10, large.Of(memoryMB), small.Of(memoryMB))
		l.Reset()
	}
	return nil
}

// populated starts a cluster with count members, and returns its contender.
func (l *lab) populated(p population, count int) (*contender, error) {
	backup, err := l.Backup(func(yield func(fsm.Command) bool) {
		for i := range count {
			for _, cmd := range p.create(i) {
				if !yield(cmd) {
					return
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	cluster, err := l.Ticketd(servers.TicketdConfig{Nodes: 3, Backup: backup})
	if err != nil {
		return nil, err
	}
	c := l.underLoad(report.Number(float64(count))+" "+p.noun, cluster, fullLoad, func(i int) (load.Client, error) {
		return load.DialHTTP(cluster.Endpoints[i%len(cluster.Endpoints)], func(post *load.Post) {
			post.Scope = rand.Int64N(int64(count))
			p.ask(post, post.Scope)
		}, load.ReadBlock)
	})
	underLoad := c.turn
	c.turn = func(row *report.Row) error {
		if err := underLoad(row); err != nil {
			return err
		}
		memory, err := servers.Largest(cluster.Nodes, (*servers.Process).Memory)
		row.Add(memoryMB, megabytes(memory))
		return err
	}
	return c, nil
}
