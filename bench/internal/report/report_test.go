package report

import (
	"encoding/xml"
	"strings"
	"testing"
)

func row(name string, rounds ...float64) *Row {
	return &Row{Name: name, Series: []Series{{"Rate", rounds}}}
}

func TestFiguresAndVerdicts(t *testing.T) {
	ours, theirs := row("ours", 41234, 30000, 1234567), row("theirs", 10000, 10000, 10000)
	theirs.Add("Errors", 0.01234)
	r := &Report{Suite: "s", Tables: [][]*Row{{ours, theirs}}}
	r.AtLeast("a", 4, ours.Of("Rate"), theirs.Of("Rate"))
	r.AtLeast("b", 4.2, ours.Of("Rate"), theirs.Of("Rate"))
	r.AtMost("c", 4, ours.Of("Rate"), theirs.Of("Rate"))
	r.AtLeast("f", 4, Series{Rounds: []float64{3999}}, Series{Rounds: []float64{1000}})
	r.Under("d", 50000, ours.Of("Rate"))
	r.None("e", Series{Rounds: []float64{0, 0, 2}})

	got := r.Figures() + Targets(r)
	for _, want := range []string{
		"| ours | 41,200 (30,000–1,230,000) |  |", "| theirs | 10,000 | 0.0123 |",
		"| a | at least 4x | 4.12x (3–123) | met |", "| b | at least 4.2x | 4.12x (3–123) | **missed** |",
		"| f | at least 4x | 3.999x | **missed** |",
		"| c | at most 4x | 4.12x (3–123) | **missed** |", "| d | at most 50,000 | 1,230,000 | **missed** |", "| e | none | 2 | **missed** |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}

func TestReplace(t *testing.T) {
	got, err := Replace("a\n<!-- x -->\nold\n<!-- /x -->\nb", "x", "new\n")
	if want := "a\n<!-- x -->\nnew\n<!-- /x -->\nb"; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Replace("<!-- x -->\nthe rest of the page", "x", ""); err == nil {
		t.Error("a page with no closing marker was accepted")
	}
}

func TestChartIsSortedAndWellFormed(t *testing.T) {
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(Chart("a < b", "c", []*Row{row("`x` & y", 1, 2, 3), row("ours", 5)}, "Rate", "ours")), &svg); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(svg.Texts, "|"), "a < b|c|ours|5|x & y|2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
