package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
)

// A suite is one comparison. Each has a file of its own, and registers itself.
type suite struct {
	name     string
	order    int    // its place on the page
	title    string // the heading of its figures
	method   string // the paragraph under that
	onDemand bool   // runs only when it is named
	run      func(*lab) error
	chart    func(*report.Report) string // set by the one suite that draws docs/bench.svg
}

var suites []suite

func register(s suite) {
	suites = append(suites, s)
	slices.SortStableFunc(suites, func(a, b suite) int { return cmp.Compare(a.order, b.order) })
}

func pick(names []string) (picked []suite, err error) {
	var known []string
	for _, s := range suites {
		known = append(known, s.name)
		if slices.Contains(names, s.name) || len(names) == 0 && !s.onDemand {
			picked = append(picked, s)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no suite %q; pick from %s", name, strings.Join(known, ", "))
		}
	}
	return picked, nil
}

// measure runs the suite on fresh servers.
func (s suite) measure(ctx context.Context, host *servers.Host, o options) (*report.Report, error) {
	defer host.Reset()
	empty := &report.Report{Suite: s.name, Title: s.title, Method: s.method, Commit: host.Commit()}
	l := &lab{Host: host, Report: empty, options: o, ctx: ctx}
	if err := s.run(l); err != nil {
		return nil, err
	}
	facts := append([]string{time.Now().Format(time.DateOnly), machine(), runtime.Version()}, host.Versions...)
	l.Setting = strings.Join(facts, ", ")
	return l.Report, nil
}

func machine() string {
	text := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
		text += " (" + string(model[1]) + ")"
	}
	return text
}
