package cluster

import (
	"testing"

	"github.com/ticketd/ticketd/fsm"
)

func TestAPlannedChangeOfLeaderGivesReservationsBack(t *testing.T) {
	for name, change := range map[string]func(r *rig, leader, follower int){
		"stop": func(r *rig, leader, _ int) { r.stop(leader) },
		"transfer": func(r *rig, _, follower int) {
			r.until("the lead has passed", func() bool {
				_, err := r.nodes[follower].Transfer(r.Context(), r.configs[follower].Name)
				return err == nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t)
			r.until("a change of leader has left no gap", func() bool { // on a slow machine, an election may come first
				leader, followers := r.roles()
				last := r.reserve(leader)
				change(r, leader, followers[0])
				next := &fsm.GetSequence{Name: "s"}
				r.do(followers[0], next)
				if r.nodes[leader] == nil {
					r.start(leader)
					r.ready()
				}
				if int64(next.Info.Used) < last.Last() {
					r.Fatalf("%d IDs count as used after %+v", next.Info.Used, last)
				}
				return int64(next.Info.Used) == last.Last()
			})
		})
	}
}
