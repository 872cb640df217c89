package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// A chart is a grid of cells, so its size does not grow with the number of calls.
// The template's view box allows for these sizes.
const (
	chartWidth  = 1000
	chartHeight = 150
	cellSize    = 2
	fastest     = 10 * time.Microsecond
	decades     = 6
)

// frame is what every chart of a run has in common.
type frame struct {
	length           time.Duration
	Bands            []band
	Times, Latencies []tick
}

type band struct {
	X, Width int
	Label    string // empty where there is no room
	history.Strike
}

type tick struct {
	At    int
	Label string
}

type chart struct {
	Workload string
	Layers   []layer
	Culprits []point // the calls of the findings
}

type layer struct {
	Outcome history.Outcome
	Path    string
}

type point struct{ X, Y int }

func newFrame(run *history.Run) frame {
	f := frame{length: max(run.Length, time.Second)}
	const letterWidth = 6
	labelled := 0 // where the last label ends
	for _, s := range run.Strikes {
		end := s.Healed
		if end == 0 {
			end = f.length
		}
		b := band{X: f.x(s.Start), Width: max(1, f.x(end)-f.x(s.Start)), Strike: s}
		if b.X >= labelled {
			b.Label, labelled = s.Fault, b.X+letterWidth*(len(s.Fault)+1)
		}
		f.Bands = append(f.Bands, b)
	}
	for t := time.Duration(0); t <= f.length; t += (f.length / 10).Truncate(time.Second) + time.Second {
		f.Times = append(f.Times, tick{f.x(t), t.String()})
	}
	for i, d := 0, fastest; i <= decades; i, d = i+1, d*10 {
		f.Latencies = append(f.Latencies, tick{latencyY(d), d.String()})
	}
	return f
}

func (f frame) x(t time.Duration) int { return min(max(int(t*chartWidth/f.length), 0), chartWidth-1) }

func latencyY(d time.Duration) int {
	share := math.Log10(float64(max(d, fastest))/float64(fastest)) / decades
	return min(max(int(chartHeight*(1-share)), 0), chartHeight-1)
}

func (f frame) place(op *history.Op) point { return point{f.x(op.Start), latencyY(op.End - op.Start)} }

func (f frame) chart(workload string, ops []*history.Op, findings []checkers.Finding) chart {
	c := chart{Workload: workload}
	for _, outcome := range []history.Outcome{history.Done, history.Refused, history.Unknown} {
		var cells grid
		for _, op := range ops {
			if op.Outcome == outcome {
				p := f.place(op)
				cells[p.X/cellSize][p.Y/cellSize] = true
			}
		}
		c.Layers = append(c.Layers, layer{outcome, cells.path()})
	}
	for _, finding := range findings {
		for _, op := range finding.Ops {
			if op.Workload == workload {
				c.Culprits = append(c.Culprits, f.place(op))
			}
		}
	}
	return c
}

type grid [chartWidth / cellSize][chartHeight / cellSize]bool

// path draws each run of cells in a column as one stroke.
func (g *grid) path() string {
	var path strings.Builder
	for x, column := range g {
		for y := 0; y < len(column); y++ {
			top := y
			for y < len(column) && column[y] {
				y++
			}
			if y > top {
				fmt.Fprintf(&path, "M%d %dv%d", x*cellSize+cellSize/2, top*cellSize, (y-top)*cellSize)
			}
		}
	}
	return path.String()
}
