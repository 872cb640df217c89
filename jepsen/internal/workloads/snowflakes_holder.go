package workloads

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	// pastTheWindow is long enough for a one-second lease to go to another holder.
	pastTheWindow = 1300 * time.Millisecond
	holderTimeout = 500 * time.Millisecond
)

// A holder is one life of a process that makes snowflakes with the Go client.
type holder struct {
	*Client
	life      int64
	link      *link
	generator *client.SnowflakeGenerator

	offset atomic.Int64 // of its clock, in nanoseconds
	freeze atomic.Bool  // pause at the next reading of the clock
}

// holdLeases lives one short life after another, each at some node.
func holdLeases(ctx context.Context, c *Client) error {
	for life := int64(1); ctx.Err() == nil; life++ {
		c.Move()
		h := &holder{Client: c, life: life}
		if err := h.live(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (h *holder) live(ctx context.Context) (err error) {
	if h.link, err = openLink(h.Node.HTTPAddr()); err != nil {
		return err
	}
	defer h.link.close()
	cluster, err := h.link.client(h.env.Access)
	if err != nil {
		return err
	}
	defer cluster.Close()

	op := h.Begin("lease", "leased")
	h.generator, err = cluster.SnowflakeGenerator(ctx, "leased", client.SnowflakeOptions{Now: h.now})
	if h.record(op, err); err != nil {
		Sleep(ctx, 5*snowflakePause)
		return nil
	}
	defer h.generator.Close()

	h.make(ctx, 200*time.Millisecond)
	h.suffer(ctx)
	h.make(ctx, 300*time.Millisecond)
	if h.Rand.IntN(4) == 0 {
		h.link.cut.Store(true) // it vanishes: its release never arrives
	}
	return nil
}

// suffer puts the holder through one mishap.
func (h *holder) suffer(ctx context.Context) {
	switch h.Rand.IntN(6) {
	case 0:
		h.freeze.Store(true)
	case 1:
		h.link.cut.Store(true)
		h.make(ctx, pastTheWindow)
		h.link.cut.Store(false)
	case 2:
		h.offset.Store(int64(time.Duration(h.Rand.Int64N(7200)-3600) * time.Second))
		h.make(ctx, 100*time.Millisecond)
		h.offset.Store(0)
	default:
		// Small enough to go unnoticed. A fast clock leaves the worker's ceiling in the future.
		h.offset.Store(int64(time.Duration(h.Rand.Int64N(1100)-400) * time.Millisecond))
	}
}

// now is the holder's clock. A pause strikes at the worst moment: after the
// generator has read the time, and before it has used it.
func (h *holder) now() time.Time {
	now := time.Now().Add(time.Duration(h.offset.Load()))
	if h.freeze.Swap(false) {
		h.link.cut.Store(true)
		time.Sleep(pastTheWindow)
		h.link.cut.Store(false)
	}
	return now
}

// make makes IDs for a while.
func (h *holder) make(ctx context.Context, length time.Duration) {
	for began := time.Now(); ctx.Err() == nil && time.Since(began) < length; Sleep(ctx, 2*snowflakePause) {
		op := h.Begin("make", "leased")
		op.Count, op.Mark = 1+h.Rand.Int64N(8), h.life
		ids := make([]int64, op.Count)
		err := h.generator.Fill(ctx, ids, nil)
		if err == nil {
			for _, id := range ids {
				op.Add(id)
			}
		}
		h.record(op, err)
	}
}

func (h *holder) record(op *history.Op, err error) {
	op.Outcome = history.Done
	if err != nil {
		op.Outcome, op.Error = history.Unknown, err.Error()
		if refusal, ok := errors.AsType[*client.Error](err); ok {
			op.Outcome, op.Status, op.Error = history.Refused, refusal.Status, refusal.Code
		}
	}
	h.End(op)
}

// A link relays a holder's connections to its node, and drops them while it is cut.
type link struct {
	node     string
	listener net.Listener
	cut      atomic.Bool
	stop     context.CancelFunc
	relays   sync.WaitGroup
}

func openLink(node string) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &link{node: node, listener: listener, stop: stop}
	l.relays.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.relays.Go(func() { l.relay(ctx, near) })
		}
	})
	return l, nil
}

// client returns a Go client whose only way to the cluster is the link.
func (l *link) client(access api.Access) (*client.Client, error) {
	options := []client.Option{client.WithToken(access.Token), client.WithTimeout(holderTimeout)}
	if config := access.TLS.Clone(); config != nil {
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(l.node)
		}
		options = append(options, client.WithTLS(config))
	}
	return client.New([]string{l.listener.Addr().String()}, options...)
}

func (l *link) relay(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", l.node)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	pass := func(to, from net.Conn) {
		defer hangUp()
		_, _ = io.Copy(gate{to, &l.cut}, from) // any end is a hang-up
	}
	l.relays.Go(func() { pass(far, near) })
	l.relays.Go(func() { pass(near, far) })
	<-ctx.Done()
	far.Close()
}

func (l *link) close() {
	l.listener.Close()
	l.stop()
	l.relays.Wait()
}

// A gate passes writes on unless it is shut.
type gate struct {
	to   io.Writer
	shut *atomic.Bool
}

func (g gate) Write(p []byte) (int, error) {
	if g.shut.Load() {
		return 0, net.ErrClosed
	}
	return g.to.Write(p)
}
