package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// switchLimit is how long an operator's request waits for the archive.
	switchLimit = 4 * time.Second
	// shownHorizons is how many generators an ArchiveStatus names.
	shownHorizons = 10
)

// ArchiveStatus says how far the archive protects the cluster.
type ArchiveStatus struct {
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
}

// A Horizon says how much a generator can issue while the archive is away.
type Horizon struct {
	Kind fsm.Kind `json:"kind"`
	Name string   `json:"name"`
	Left uint64   `json:"left,string"`
	// Seconds is how long that lasts at its recent demand. It is nil if there is no demand.
	Seconds *float64 `json:"seconds,omitempty"`
}

// Archive describes the archive, as of the call.
func (n *Node) Archive(ctx context.Context) (ArchiveStatus, error) {
	if err := n.CatchUp(ctx); err != nil {
		return ArchiveStatus{}, err
	}
	n.peers.Refresh(ctx)
	state := n.state.Archive()
	status := ArchiveStatus{
		State: stateName(state), Enabled: state.Mode == fsm.ArchiveEnabled, Generation: state.Generation,
		LastRecord: timeAt(state.RecordedMS), LastBackup: timeAt(state.BackupMS), Problems: n.archiveProblems(), Nearest: n.nearestHorizons(),
	}
	if n.archiver.archive != nil {
		status.URL = n.archiver.archive.String()
	}
	return status, nil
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

func (n *Node) nearestHorizons() []Horizon {
	usages, _ := n.state.Usages(n.config.Now().UnixMilli())
	usages = slices.DeleteFunc(usages, func(u fsm.Usage) bool { return !u.Bounded || u.Retired })
	slices.SortStableFunc(usages, func(a, b fsm.Usage) int {
		return cmp.Or(cmp.Compare(a.SecondsToHorizon(), b.SecondsToHorizon()), cmp.Compare(a.BeforeHorizon, b.BeforeHorizon))
	})
	nearest := []Horizon{}
	for _, u := range usages[:min(len(usages), shownHorizons)] {
		h := Horizon{Kind: u.Kind, Name: u.Name, Left: u.BeforeHorizon}
		if u.PerSecond > 0 {
			h.Seconds = new(u.SecondsToHorizon())
		}
		nearest = append(nearest, h)
	}
	return nearest
}

// archiveProblems returns what the state and the leader say is wrong with the archive.
func (n *Node) archiveProblems() []string {
	problems, state := []string{}, n.state.Archive()
	if err := state.Refusal(); err != nil {
		problems = append(problems, err.Error())
	}
	if state.Untold {
		problems = append(problems, "the archive was disabled by force and does not know it, so a restore from it would issue IDs again")
	}
	if trouble := cmp.Or(n.archiver.trouble.Load(), n.peers.Peer(n.raft.LeaderID()).ArchiveTrouble); trouble != nil {
		problems = append(problems, "the leader cannot keep the archive: "+*trouble)
	}
	return problems
}

// EnableArchive sets horizons where the generators stand, and returns once the archive has them.
func (n *Node) EnableArchive(ctx context.Context) (ArchiveStatus, error) {
	return n.switchArchive(ctx, request{Op: opEnableArchive})
}

// DisableArchive tells the archive that it can no longer be trusted, and lifts the
// horizons. With force it lifts them even if the archive cannot be told.
func (n *Node) DisableArchive(ctx context.Context, force bool) (ArchiveStatus, error) {
	return n.switchArchive(ctx, request{Op: opDisableArchive, Force: force})
}

func (n *Node) switchArchive(ctx context.Context, req request) (ArchiveStatus, error) {
	// This also refuses a cluster whose format has no archive, and whose leader may not know the request.
	if _, err := n.proposer.encode(ctx, new(fsm.NoteArchive)); err != nil {
		return ArchiveStatus{}, err
	}
	if _, err := n.askLeader(ctx, req); err != nil {
		return ArchiveStatus{}, err
	}
	return n.Archive(ctx)
}

// An archiveSwitch is an operator's request on its way to the recorder.
type archiveSwitch struct {
	on   bool
	done chan error
}

// request answers an operator at the leader.
func (a *archiver) request(req request) response {
	l := a.proposer.route.Load().leadership
	if l == nil {
		return response{Again: true}
	}
	ctx, cancel := context.WithTimeout(l.ctx, switchLimit)
	defer cancel()
	s := archiveSwitch{req.Op == opEnableArchive, make(chan error, 1)}
	err := errArchiveSlow
	select {
	case a.switches <- s:
		select {
		case err = <-s.done:
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	if err != nil && req.Force {
		err = l.apply(&fsm.NoteArchive{Event: fsm.ArchiveForcedOff})
	}
	switch stopped := new(a.state.Archive()).Stopped(); {
	case l.ctx.Err() != nil:
		return response{Again: true}
	case stopped != nil:
		return refuse(stopped)
	case err != nil && s.on:
		return refuse(problem.New(problem.Conflict, "the archive is not known to be enabled: %v", err))
	case err != nil:
		return refuse(problem.New(problem.Conflict, "the archive could not be told, so horizons may still hold: %v. With force they are lifted anyway, and a restore from that archive would then issue IDs again", err))
	}
	return response{Overview: new(Overview)}
}

var errArchiveSlow = problem.New(problem.Conflict, "it has not answered within %v", switchLimit)

// flip enables or disables the archive.
func (r *recorder) flip(on bool) error {
	state := r.state.Archive()
	switch err := r.usable(); {
	case !on && !state.Untold && (state.Generation == 0 || state.Mode == fsm.ArchiveDisabled):
		return r.leadership.apply(&fsm.NoteArchive{Event: fsm.ArchiveTurnedOff}) // it has nothing that could be trusted
	case err != nil:
		return err
	case on:
		return r.record(fsm.RecordDue, false)
	}
	return r.turnOff()
}
