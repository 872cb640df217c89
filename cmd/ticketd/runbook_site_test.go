package main

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
)

func init() {
	scriptCommands["host"] = scriptHost
	scriptCommands["site"] = scriptSite
}

// A site is what surrounds a script's nodes: their archive and clock, and what clients were given.
type site struct {
	archive     objectstore.Store // nil if the script has none
	withoutFlag bool              // new nodes start without --archive
	clockOffset atomic.Int64      // of every node
	cutOff      sync.Map          // the names of the nodes that cannot reach the archive
	halted      sync.Map          // by a node's name, why its process would have ended
	issued      []issued
}

// adopt makes a node a part of the site.
func (s *site) adopt(config *server.Config) {
	if s.archive == nil {
		return
	}
	name := config.Cluster.Name
	config.Cluster.Now = func() time.Time { return time.Now().Add(time.Duration(s.clockOffset.Load())) }
	config.Cluster.Halt = func(reason error) {
		s.halted.Store(name, reason)
		runtime.Goexit()
	}
	if !s.withoutFlag {
		config.Cluster.Archive.Store = archiveLink{s.archive, s, name}
	}
}

// An archiveLink is one node's way to the archive.
type archiveLink struct {
	objectstore.Store
	site *site
	node string
}

var errCutOff = errors.New("no route to the archive")

func (l archiveLink) ListAfter(ctx context.Context, after string) ([]string, error) {
	if _, cut := l.site.cutOff.Load(l.node); cut {
		return nil, errCutOff
	}
	return l.Store.ListAfter(ctx, after)
}

func (l archiveLink) Has(ctx context.Context, names ...string) ([]bool, error) {
	if _, cut := l.site.cutOff.Load(l.node); cut {
		return nil, errCutOff
	}
	return l.Store.Has(ctx, names...)
}

func (l archiveLink) Create(ctx context.Context, name string, content io.Reader, size int64) error {
	if _, cut := l.site.cutOff.Load(l.node); cut {
		return errCutOff
	}
	return l.Store.Create(ctx, name, content, size)
}

// scriptSite changes what holds for all nodes:
//
//	site clock OFFSET    set their clocks so far from this machine's
//	site noflag          start new ones without --archive
func scriptSite(ts *testscript.TestScript, neg bool, args []string) {
	site := &stateOf(ts).site
	switch {
	case !neg && len(args) == 2 && args[0] == "clock":
		offset, err := time.ParseDuration(args[1])
		ts.Check(err)
		site.clockOffset.Store(int64(offset))
	case !neg && len(args) == 1 && args[0] == "noflag":
		site.withoutFlag = true
	default:
		ts.Fatalf("usage: site clock OFFSET | noflag")
	}
}

// scriptHost does what an operator, or an accident, does on the machines of a script's cluster:
//
//	host stop|wipe NAME...
//	host aside NAME...         stop, and move the data directory to DIR.old
//	host boot NAME...
//	host start NAME...         boot, and wait until they are ready
//	host enter NAME            set $dir to its data directory
//	host snapshot NAME...      stop, and copy the data directory
//	host rollback NAME...      stop, and put that copy back
//	host flag NAME...          give them --archive from their next start
//	host cut|mend NAME...      their way to the archive
//	host replaced NAME...      wait until they have stopped for another cluster
func scriptHost(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: host VERB NAME...")
	}
	state := stateOf(ts)
	c, site := state.cluster, &state.site
	each := func(do func(node int)) {
		for _, name := range args[1:] {
			n, err := strconv.Atoi(strings.TrimPrefix(name, "n"))
			ts.Check(err)
			do(n - 1)
		}
	}
	dir := func(node int) string { return c.Config(node).Cluster.DataDir }
	name := func(node int) string { return c.Config(node).Cluster.Name }
	switch args[0] {
	case "stop":
		each(c.Stop)
	case "wipe":
		each(c.Wipe)
	case "aside":
		each(c.Stop)
		each(func(node int) {
			ts.Check(errors.Join(os.RemoveAll(dir(node)+".old"), os.Rename(dir(node), dir(node)+".old")))
		})
	case "boot":
		each(c.Launch)
	case "start":
		each(c.Launch)
		each(c.WaitReady)
	case "enter":
		each(func(node int) { ts.Setenv("dir", dir(node)) })
	case "snapshot":
		each(c.Stop)
		each(func(node int) { ts.Check(os.CopyFS(dir(node)+".snapshot", os.DirFS(dir(node)))) })
	case "rollback":
		each(c.Wipe)
		each(func(node int) { ts.Check(os.Rename(dir(node)+".snapshot", dir(node))) })
	case "flag":
		each(func(node int) { c.Config(node).Cluster.Archive.Store = archiveLink{site.archive, site, name(node)} })
	case "cut":
		each(func(node int) { site.cutOff.Store(name(node), true) })
	case "mend":
		each(func(node int) { site.cutOff.Delete(name(node)) })
	case "replaced":
		each(func(node int) {
			testkit.Eventually(state.t, func() error {
				if reason, halted := site.halted.Load(name(node)); !halted || !strings.Contains(reason.(error).Error(), "was replaced") {
					return errors.New(name(node) + " has not stopped for another cluster")
				}
				return nil
			})
		})
	default:
		ts.Fatalf("host cannot %s", args[0])
	}
}
