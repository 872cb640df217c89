package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

//go:embed report.html.tmpl
var pageSource string

var pageTemplate = template.Must(template.New("report").Funcs(template.FuncMap{
	"join":    strings.Join,
	"millis":  millis,
	"seconds": func(d time.Duration) string { return fmt.Sprintf("%.4f s", d.Seconds()) },
}).Parse(pageSource))

type page struct {
	Run      *history.Run
	Word     string
	Totals   Totals
	Findings []checkers.Finding
	Frame    frame
	Charts   []chart
	Strikes  []strikeRow
}

type strikeRow struct {
	history.Strike
	Pause, Return time.Duration
}

// HTML returns a page about the run that needs no other file.
func HTML(run *history.Run, totals Totals, findings []checkers.Finding) ([]byte, error) {
	p := page{Run: run, Word: checkers.Word(findings), Totals: totals, Findings: findings, Frame: newFrame(run)}
	for _, name := range run.Workloads {
		p.Charts = append(p.Charts, p.Frame.chart(name, run.Ops[name], findings))
	}
	for i, pause := range pauses(run) {
		s := run.Strikes[i]
		p.Strikes = append(p.Strikes, strikeRow{Strike: s, Pause: pause, Return: max(0, s.Back-s.Healed)})
	}
	var out bytes.Buffer
	err := pageTemplate.Execute(&out, p)
	return out.Bytes(), err
}
