package service

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/codeimport"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service/internal/codestock"
)

// maxImports bounds the imports under way at one node, and so the disk that their files take.
const maxImports = 4

// Codes issues the codes and aliases of code spaces.
type Codes struct {
	node    Node
	config  codestock.Config
	issued  prometheus.Counter
	stocks  sync.Map // by name, one for each space in use or being asked about
	fileDir string
	imports atomic.Int64
}

// NewCodes returns an issuer whose memory is empty. It keeps the files of
// imports in fileDir while they run.
func NewCodes(node Node, m *metrics.Set, nodeName, fileDir string) *Codes {
	burned := m.Burned(fsm.CodeSpaces)
	return &Codes{
		node:   node,
		config: codestock.Config{Node: node, NodeName: nodeName, Patience: patience, Burned: func(count int) { burned.Add(float64(count)) }},
		issued: m.Issued(fsm.CodeSpaces), fileDir: fileDir,
	}
}

// Draw appends count codes from this node's memory to codes.
func (c *Codes) Draw(ctx context.Context, name string, count int, codes []string) ([]string, error) {
	entry, ok := c.stocks.Load(name)
	if !ok {
		entry, _ = c.stocks.LoadOrStore(name, codestock.New(c.config, name))
	}
	stock := entry.(*codestock.Stock)
	drawn, err := stock.Take(ctx, count)
	if err != nil {
		// So that mistyped names take no memory. A second stock of one space is harmless.
		if stock.Held() == 0 {
			c.stocks.CompareAndDelete(name, stock)
		}
		return nil, err
	}
	c.issued.Add(float64(count))
	return drawn.AppendTo(codes), nil
}

// Claim has the leader grant an alias.
func (c *Codes) Claim(ctx context.Context, claim *fsm.ClaimAlias) error {
	// The node may ask twice, and must not lose to its own first attempt.
	ownKey := claim.Key == ""
	if ownKey {
		claim.Key, claim.RetryKey = retryKey(c.node)
	}
	if err := c.config.Node.Do(ctx, claim); err != nil {
		return err
	}
	if claim.Replayed = claim.Replayed && !ownKey; !claim.Replayed {
		c.issued.Inc()
	}
	return nil
}

// Import claims the codes in upload, which it stores first to read it twice.
func (c *Codes) Import(ctx context.Context, name string, upload io.Reader, options codeimport.Options) (report codeimport.Report, err error) {
	defer c.imports.Add(-1)
	if c.imports.Add(1) > maxImports {
		return report, problem.New(problem.Overloaded, "this node runs its limit of %d imports; wait for one to end, or use another node", maxImports)
	}
	job, err := codeimport.Begin(ctx, c.config.Node.Do, name, options)
	if err != nil {
		return report, err
	}
	file, err := codefile.Store(upload, c.fileDir)
	if errors.Is(err, codefile.ErrTooLarge) {
		return report, problem.New(problem.TooLarge, "%v", err)
	} else if onDisk, ok := errors.AsType[*fs.PathError](err); ok {
		return report, problem.New(problem.Overloaded, "this node cannot store the file: %v; make room in its data directory, or use another node", onDisk.Err)
	} else if err != nil {
		return report, err
	}
	defer file.Close()
	return job.Run(ctx, file)
}
