// Package sim runs whole clusters of the real server in one process, on a simulated
// network, disks and clocks, through long schedules of faults. See jepsen/README.md.
//
// A seed decides the schedule, but not the order in which goroutines run. So a
// schedule that has failed may pass the next time, and must be run until it fails again.
package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A Schedule is all that happens to one cluster. Any part of its steps is a schedule too.
type Schedule struct {
	Seed            uint64 `json:"seed"`
	Nodes           int    `json:"nodes"`    // that start together
	Founders        int    `json:"founders"` // their --bootstrap-expect
	SnapshotEntries uint64 `json:"snapshot_entries"`
	OldFormat       bool   `json:"old_format"` // its nodes start as an older release
	// Headroom, unless 0, gives the cluster an archive, and is that of its sequences.
	Headroom int `json:"headroom,omitempty"`
	// Zones spreads the hosts over three, and has a spare take over from a silent voter within a second.
	Zones bool `json:"zones,omitempty"`
	// Remoteness is what each host, in order, adds to a one-way trip between itself and any other.
	Remoteness []time.Duration `json:"remoteness_ns,omitempty"`
	// Pause is how long a client waits between calls, on average.
	Pause time.Duration `json:"pause_ns"`
	// Repairs is the longest time between repairs, while there is no majority.
	Repairs time.Duration `json:"repairs_ns"`
	// Of the nodes that come back after they were down, these shares have an empty disk or a new address.
	Wipes float64 `json:"wipes"`
	Moves float64 `json:"moves"`
	// Reckless lets wipes cost the cluster its majority, though never its last copy.
	Reckless bool   `json:"reckless"`
	Steps    []Step `json:"steps"`
}

// A Step is one fault, repair or act of an operator's. Nothing is undone but by a
// later step, or as far as it takes to have a majority again.
type Step struct {
	Action string        `json:"action"`
	Target Target        `json:"target"`
	Long   bool          `json:"long,omitempty"` // its node stays away until it is needed
	Seed   uint64        `json:"seed"`           // for its choices
	Wait   time.Duration `json:"wait_ns"`
	// Hurried has the next step follow before the cluster has had time to recover.
	Hurried bool `json:"hurried,omitempty"`
}

// A Target is the node that a step strikes.
type Target string

// The targets.
const (
	Leader  Target = "leader"
	Elected Target = "elected" // the next node to win an election, in the instant that it does
	Anyone  Target = "anyone"
)

func (s Step) String() string { return fmt.Sprintf("%s %s", s.Action, s.Target) }

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// NewSchedule makes up a schedule. Each leaves some actions out and favours others,
// which reaches rare histories far sooner than one mixture of everything would.
//
// If disastrous is set, the cluster has an archive, and a quarter of the steps are disasters.
func NewSchedule(seed uint64, steps int, disastrous bool) Schedule {
	random := rand.New(rand.NewPCG(seed, 0))
	s := Schedule{
		Seed: seed, Nodes: oneOf(random, 3, 3, 3, 5), SnapshotEntries: oneOf[uint64](random, 1, 1, 2, 8, 64, 4096), OldFormat: random.IntN(3) == 0,
		Pause: oneOf(random, 200*time.Millisecond, time.Second, time.Minute),
		Wipes: oneOf(random, 0, 0.05, 0.2), Moves: oneOf(random, 0, 0, 0.2),
	}
	s.Repairs = oneOf(random, 10*time.Millisecond, 500*time.Millisecond, 500*time.Millisecond)
	if s.Reckless = random.IntN(5) == 0 && !disastrous; s.Reckless {
		s.Nodes, s.Wipes, s.Repairs = oneOf(random, 3, 5, 5), 0.7, 5*time.Second
	}
	s.Founders = oneOf(random, 3, 3, s.Nodes)
	choices := actions
	if disastrous || !s.Reckless && random.IntN(8) == 0 {
		s.Headroom, s.OldFormat, s.Pause = oneOf(random, 4, 30, 100_000), false, min(s.Pause, 200*time.Millisecond)
		choices = slices.Concat(actions, archiveActions, archiveActions, disasters)
	} else if s.Zones = !s.Reckless && seed%16 == 7; s.Zones {
		s.Nodes, choices = 7, slices.Concat(actions, zoneActions)
	} else if !s.Reckless && seed%8 == 3 {
		s.Remoteness, choices = distances(random), slices.Concat(actions, distantActions)
	}
	menu := s.menu(choices, random)
	for length := len(menu); disastrous && len(menu) < length*4/3+1; {
		menu = append(menu, oneOf(random, disasters...))
	}
	s.addSteps(steps, menu, random)
	return s
}

func (s *Schedule) addSteps(steps int, menu []action, random *rand.Rand) {
	hurry, ambush := oneOf(random, 0, 0.2, 0.6), oneOf(random, 0, 0.3, 0.9)
	for i := range steps {
		a := oneOf(random, menu...)
		step := Step{Action: a.name, Target: Anyone, Long: random.IntN(10) == 0, Seed: random.Uint64(), Hurried: random.Float64() < hurry}
		step.Wait = time.Duration(random.Int64N(int64(oneOf(random, 5*time.Millisecond, 50*time.Millisecond, 500*time.Millisecond))))
		if random.IntN(100) == 0 {
			step.Wait *= 100 // long enough for time-outs to pass
		}
		if a.strikes && random.IntN(6) > 0 {
			if step.Target = Leader; i > 0 && s.Steps[i-1].Hurried && random.Float64() < ambush {
				step.Target = Elected
			}
		}
		s.Steps = append(s.Steps, step)
	}
}

// distances puts one host far from the others, or all far from each other, with a round trip of up to 300 ms.
func distances(random *rand.Rand) []time.Duration {
	roundTrip := oneOf(random, 20*time.Millisecond, 100*time.Millisecond, 100*time.Millisecond, 300*time.Millisecond)
	if random.IntN(3) == 0 {
		return slices.Repeat([]time.Duration{roundTrip / 4}, leastHosts)
	}
	return append(make([]time.Duration, random.IntN(3)), roundTrip/2)
}

// menu returns the actions to draw from, each as many times as it is favoured.
func (s Schedule) menu(choices []action, random *rand.Rand) (menu []action) {
	for len(menu) == 0 {
		for _, a := range choices {
			favour := oneOf(random, 0, 1, 1, 3)
			if s.Reckless && a.name == blackout {
				favour = 20 // only a host that was down can come back wiped
			}
			for range a.weight * favour {
				menu = append(menu, a)
			}
		}
	}
	return menu
}
