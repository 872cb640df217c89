package servers

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// CPU returns the processor time that the process has used so far. It needs Linux.
func (p *Process) CPU() (total time.Duration, err error) {
	// The figure for the whole process counts in hundredths of a second, and those of its threads in nanoseconds.
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.latest.Process.Pid)) // the pattern is valid
	for _, thread := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(thread) // a thread that has just ended counts for nothing
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	if total == 0 {
		return 0, cmp.Or(p.Alive(), fmt.Errorf("there is no /proc that gives the processor time of %s", filepath.Base(p.Dir)))
	}
	return total, nil
}

// A Cost is what one run of the command line took.
type Cost struct {
	Command, Node time.Duration // of processor time
	Memory        int64         // the command's largest resident set
	Output        []byte
}

// Cost runs ticketd's command line against the first node of a cluster that is not secure.
func (c *Ticketd) Cost(args ...string) (cost Cost, err error) {
	binary, err := c.host.buildTicketd()
	if err != nil {
		return cost, err
	}
	dir, err := c.host.TempDir("command")
	if err != nil {
		return cost, err
	}
	defer os.RemoveAll(dir)
	before, err := c.Nodes[0].CPU()
	if err != nil {
		return cost, err
	}
	p := c.host.newProcess(filepath.Join(dir, "output"), append([]string{binary}, args...)...)
	p.env = []string{"TICKETD_ADDR=" + c.URL(0)}
	if err := p.Start(); err != nil {
		return cost, err
	}
	// The system's own figure for the peak would include this process's, from which the child was forked.
	for !p.latest.ExitsWithin(5 * time.Millisecond) {
		memory, _ := p.Memory() // it may just have ended
		cost.Memory = max(cost.Memory, memory)
		if err := c.host.ctx.Err(); err != nil {
			return cost, err
		}
	}
	if !p.latest.ProcessState.Success() {
		return cost, fmt.Errorf("ticketd %s: %w", strings.Join(args, " "), p.Alive())
	}
	after, err := c.Nodes[0].CPU()
	if err != nil {
		return cost, err
	}
	cost.Command, cost.Node = p.latest.ProcessState.UserTime()+p.latest.ProcessState.SystemTime(), after-before
	cost.Output, err = os.ReadFile(p.Dir + ".log")
	return cost, err
}
