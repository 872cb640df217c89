package runner

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/bugs"
	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/faults"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
	"github.com/ticketd/ticketd/jepsen/internal/workloads"
)

// All stands for every workload, or for every fault that the hosts allow. A fault that needs
// the release must be named beside it, since much of such a run tests the release's code.
const All = "all"

// Options describes a run.
type Options struct {
	Workloads, Faults []string
	Nodes             int
	Time              time.Duration // the run goes on past it until every fault has struck
	PileUp            time.Duration // for how long faults then pile up
	Seed              uint64
	Out               string
	Secure            bool
	Archive           bool   // a fault that is named and needs one sets it too
	Bug               string // a bug to plant
	Binary            string // a ticketd that has the patches of Bug; if empty, the run builds one
	FailFast          bool   // check while running, and stop at the first violation
	DropHistory       bool   // save the calls only if the run fails

	Hosts     string // a kind of host; by default, local unless a fault needs netns
	SSHConfig string
	SSHHosts  []string
}

// A plan is Options with every name looked up.
type plan struct {
	Options
	workloads []workloads.Workload
	faults    []faults.Fault
	kind      hosts.Kind
	needs     hosts.Ability
	build     build.Options
	founders  nodes.Version
}

func newPlan(o Options) (*plan, error) {
	switch {
	case o.Nodes != 3 && o.Nodes != 5:
		return nil, fmt.Errorf("--nodes must be 3 or 5, not %d", o.Nodes)
	case o.Time <= 0 || o.Time > maxTime:
		return nil, fmt.Errorf("--time must be above 0 and at most %s, since the history is held in memory; a campaign runs for longer", maxTime)
	case o.PileUp < 0 || o.PileUp > maxTime-o.Time:
		return nil, fmt.Errorf("--pile-up must be 0 or more, and with --time at most %s", maxTime)
	case len(o.Workloads) == 0:
		return nil, errors.New("--workload names no workload")
	}
	p := &plan{Options: o}
	if err := p.chooseFaults(); err != nil {
		return nil, err
	}
	if err := p.chooseWorkloads(); err != nil {
		return nil, err
	}
	if p.PileUp > 0 && !slices.ContainsFunc(p.faults, faults.Fault.CanPile) {
		return nil, errors.New("--pile-up needs a fault that can pile up, such as kill")
	}
	p.build.ForLinux = p.Hosts == "ssh"
	if p.Bug != "" {
		planted, err := bugs.Catalog.Find(p.Bug)
		if err != nil {
			return nil, err
		}
		p.build.Patches = planted[0].Patches
	}
	return p, nil
}

// chooseFaults settles the faults and the hosts, which depend on each other.
func (p *plan) chooseFaults() (err error) {
	named := slices.DeleteFunc(slices.Clone(p.Faults), func(name string) bool { return name == All })
	if p.faults, err = faults.Catalog.Find(named...); err != nil {
		return err
	}
	p.Archive = p.Archive || slices.ContainsFunc(p.faults, func(f faults.Fault) bool { return f.NeedsArchive })
	all := slices.Contains(p.Faults, All)
	if all {
		p.faults = faults.Catalog.All()
	}
	if p.Hosts == "" {
		p.Hosts = "local"
		if slices.ContainsFunc(p.faults, func(f faults.Fault) bool { return f.Needs&^hosts.SharedFiles != 0 }) {
			p.Hosts = "netns"
		}
	}
	if p.kind, err = hosts.Find(p.Hosts); err != nil {
		return err
	}
	if p.Archive && p.kind.Can&hosts.SharedFiles == 0 {
		return fmt.Errorf("%s hosts share no directory for an archive: use --hosts local or netns", p.Hosts)
	}
	if all {
		p.faults = slices.DeleteFunc(p.faults, func(f faults.Fault) bool {
			return !slices.Contains(named, f.Name) && (f.NeedsRelease || p.forbids(f) != nil)
		})
	}
	p.Faults = nil
	for _, f := range p.faults {
		if err := p.forbids(f); err != nil {
			return err
		}
		p.Faults = append(p.Faults, f.Name)
		p.needs |= f.Needs
		p.build.JumpingClock = p.build.JumpingClock || f.NeedsJumping
		if f.NeedsRelease {
			p.founders = nodes.Released
		}
	}
	return nil
}

func (p *plan) forbids(f faults.Fault) error {
	switch {
	case f.Needs&^p.kind.Can != 0:
		return fmt.Errorf("the fault %s is not possible on %s hosts: use --hosts netns, as root", f.Name, p.Hosts)
	case f.NeedsSecure && !p.Secure:
		return fmt.Errorf("the fault %s needs --secure", f.Name)
	case f.NeedsArchive && !p.Archive:
		return fmt.Errorf("the fault %s needs --archive", f.Name)
	case f.NeedsRelease && p.Archive:
		return fmt.Errorf("the fault %s cannot run with an archive, which the release lacks", f.Name)
	}
	return nil
}

func (p *plan) serverFlags(place hosts.Place) (flags []string) {
	for _, w := range p.workloads {
		if w.Flags != nil {
			flags = append(flags, w.Flags(place)...)
		}
	}
	return flags
}

// chooseWorkloads leaves out of "all" those that the cluster's founders cannot serve.
func (p *plan) chooseWorkloads() error {
	all := slices.Equal(p.Workloads, []string{All})
	if all {
		p.Workloads = workloads.Catalog.Names()
	}
	named, err := workloads.Catalog.Find(p.Workloads...)
	p.Workloads = nil
	for _, w := range named {
		var obstacle string
		if w.AfterRelease && p.founders == nodes.Released {
			obstacle = "cannot run on the release, on which a fault founds the cluster"
		} else if w.NeedsArchive && !p.Archive {
			obstacle = "needs --archive, or a disaster among the faults"
		}
		if obstacle == "" {
			p.workloads, p.Workloads = append(p.workloads, w), append(p.Workloads, w.Name)
		} else if !all {
			return fmt.Errorf("the workload %s %s", w.Name, obstacle)
		}
	}
	return err
}
