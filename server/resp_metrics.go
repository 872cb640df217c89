package server

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/resp"
)

// meteredNode counts what Redis clients ask of the cluster. Increments that
// share a grant, as those of a pipeline do, count as one request.
type meteredNode struct {
	node      resp.Node
	incr, get *metrics.Meter
	issued    prometheus.Counter
}

func meterRESP(node resp.Node, m *metrics.Set) resp.Node {
	return &meteredNode{node: node, incr: m.Meter("redis INCR"), get: m.Meter("redis GET"), issued: m.Issued(fsm.Sequences)}
}

func (m *meteredNode) Do(ctx context.Context, cmd fsm.Command) error {
	start, meter, status := time.Now(), m.get, http.StatusOK
	err := m.node.Do(ctx, cmd)
	if err != nil {
		status = problem.From(err).Code.Status()
	}
	if grant, ok := cmd.(*fsm.Grant); ok {
		meter = m.incr
		if err == nil {
			m.issued.Add(float64(grant.Block.Size))
		}
	}
	meter.Observe(status, time.Since(start))
	return err
}
