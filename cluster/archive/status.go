package archive

import (
	"cmp"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/lowest"
)

// How many generators a Status names.
const (
	shownHorizons = 10
	shownWaiting  = 100
)

// Status says how far the archive protects the cluster.
type Status struct {
	// State is "unused", "enabled" or "disabled"; or, while the cluster issues
	// nothing, "unchecked", "rolled_back" or "replaced".
	State      string    `json:"state"`
	Enabled    bool      `json:"enabled"` // horizons hold
	URL        string    `json:"url,omitempty"`
	Generation uint64    `json:"generation,omitempty"`
	LastRecord time.Time `json:"last_record,omitzero"`
	LastBackup time.Time `json:"last_backup,omitzero"`
	Problems   []string  `json:"problems"`
	Nearest    []Horizon `json:"nearest"`

	// Waiting names the first 100 partitioned sequences whose grants wait for the archive, or will from format 3 on.
	Waiting      []string `json:"waiting"`
	WaitingCount int      `json:"waiting_count"`
}

// A Horizon says how much a generator can issue while the archive is away.
type Horizon struct {
	Kind fsm.Kind `json:"kind"`
	Name string   `json:"name"`
	Left uint64   `json:"left,string"`
	// Seconds is how long that lasts at its recent demand. It is nil if there is no demand.
	Seconds *float64 `json:"seconds,omitempty"`
}

// Status describes the archive as this node's state has it.
func (k *Keeper) Status(problems []string) Status {
	state := k.state.Archive()
	status := Status{
		State: stateName(state), Enabled: state.Mode == fsm.ArchiveEnabled, URL: k.URL(), Generation: state.Generation,
		LastRecord: timeAt(state.RecordedMS), LastBackup: timeAt(state.BackupMS), Problems: problems, Waiting: []string{},
	}
	nearest := lowest.List[fsm.Usage]{Limit: shownHorizons, Compare: nearestFirst}
	k.state.VisitUsages(k.nowMS(), func(u fsm.Usage) {
		if u.Bounded && !u.Retired {
			nearest.Offer(u)
		}
		if !status.Enabled || !u.Partitioned || !u.Journalled || u.Retired {
			return
		}
		status.WaitingCount++
		if len(status.Waiting) < shownWaiting {
			status.Waiting = append(status.Waiting, u.Name)
		}
	})
	status.Nearest = horizons(nearest.Items)
	return status
}

// Problems returns what the state and the leader say is wrong with the archive.
func Problems(state fsm.ArchiveState, leadersTrouble *string) []string {
	problems := []string{}
	if err := state.Refusal(); err != nil {
		problems = append(problems, err.Error())
	} else if state.Away {
		problems = append(problems, "the archive is away or lacks a first backup, so ledgers, partitions, aliases and changes are refused")
	}
	if state.Untold {
		problems = append(problems, "the archive was disabled by force and does not know it, so a restore from it would issue IDs again")
	}
	if leadersTrouble != nil {
		problems = append(problems, "the leader cannot keep the archive: "+*leadersTrouble)
	}
	return problems
}

func stateName(state fsm.ArchiveState) string {
	switch {
	case state.Successor != "":
		return "replaced"
	case state.RolledBack:
		return "rolled_back"
	case state.Unchecked:
		return "unchecked"
	}
	return [...]string{fsm.ArchiveUnused: "unused", fsm.ArchiveEnabled: "enabled", fsm.ArchiveDisabled: "disabled"}[state.Mode]
}

func timeAt(unixMS int64) time.Time {
	if unixMS == 0 {
		return time.Time{}
	}
	return time.UnixMilli(unixMS).UTC()
}

func nearestFirst(a, b fsm.Usage) int {
	return cmp.Or(cmp.Compare(a.SecondsToHorizon(), b.SecondsToHorizon()), cmp.Compare(a.BeforeHorizon, b.BeforeHorizon))
}

func horizons(usages []fsm.Usage) []Horizon {
	nearest := []Horizon{}
	for _, u := range usages {
		h := Horizon{Kind: u.Kind, Name: u.Name, Left: u.BeforeHorizon}
		if u.PerSecond > 0 {
			h.Seconds = new(u.SecondsToHorizon())
		}
		nearest = append(nearest, h)
	}
	return nearest
}
