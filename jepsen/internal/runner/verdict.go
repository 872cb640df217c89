package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/report"
	"github.com/ticketd/ticketd/jepsen/internal/workloads"
)

const (
	reportFile  = "report.html"
	verdictFile = "verdict.json"
)

// Verdict is the result of a run.
type Verdict struct {
	Findings []checkers.Finding `json:"findings"`
	Totals   report.Totals      `json:"totals"`
	Report   string             `json:"report"` // the path of the HTML report
}

// Judge checks a run, and writes its verdict and its report into dir.
func Judge(run *history.Run, dir string) (*Verdict, error) {
	used, err := workloads.Catalog.Find(run.Workloads...)
	if err != nil {
		return nil, err
	}
	v := &Verdict{Totals: report.Count(run), Report: filepath.Join(dir, reportFile)}
	for _, w := range used {
		v.Findings = append(v.Findings, checkCalls(w, run.Ops[w.Name])...)
		if run.Complete && w.CheckEnd != nil {
			v.Findings = append(v.Findings, w.CheckEnd(run.Ops[w.Name])...)
		}
	}
	v.Findings = append(v.Findings, checkers.Run(run)...)

	page, err := report.HTML(run, v.Totals, v.Findings)
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return nil, err
	}
	return v, errors.Join(os.WriteFile(v.Report, page, 0o644), os.WriteFile(filepath.Join(dir, verdictFile), text, 0o644))
}

func checkCalls(w workloads.Workload, ops []*history.Op) []checkers.Finding {
	return checkers.Generations(ops, w.Check, w.Exact)
}

// Passed reports whether the checkers found nothing.
func (v *Verdict) Passed() bool { return len(v.Findings) == 0 }

// Print writes the findings, and then the verdict in one line.
func (v *Verdict) Print(w io.Writer) {
	for _, f := range v.Findings {
		fmt.Fprintf(w, "%s: %s\n", f.Check, f.Message)
		for _, op := range f.Ops {
			fmt.Fprintf(w, "    %.4fs to %.4fs  %s client %d at %s: %s %s\n", op.Start.Seconds(), op.End.Seconds(), op.Workload, op.Client, op.Node, op.Kind, op.Result())
		}
	}
	fmt.Fprintf(w, "report: %s\n%s: %s\n", v.Report, checkers.Word(v.Findings), v.Totals)
}
