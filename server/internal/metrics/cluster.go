package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
	"github.com/ticketd/ticketd/server/internal/service"
)

// Events returns what a node must be opened with. Call it once.
func (s *Set) Events() cluster.Events {
	with := promauto.With(s.Registry)
	fsync := with.NewHistogram(prometheus.HistogramOpts{
		Name: "ticketd_fsync_duration_seconds", Help: "Time for one synced write to the log.", Buckets: durationBuckets,
	})
	changes := with.NewCounter(prometheus.CounterOpts{
		Name: "ticketd_leader_changes_total", Help: "Times that this node has learned of a leader, its first included.",
	})
	return cluster.Events{
		Wrote:         func(took time.Duration) { fsync.Observe(took.Seconds()) },
		Burned:        func(ids uint64) { s.unserved.Add(ids) },
		LeaderChanged: changes.Inc,
	}
}

// Watch adds the metrics that are read from a node at each scrape.
func (s *Set) Watch(node *cluster.Node, served *service.Service, limits fsm.Limits) {
	s.Registry.MustRegister(
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectCluster(out, node.Status(), node.LastOverview()) }),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectRoom(out, node.Room()) }),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { s.collectCounts(out, &served.Counts) }),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectTokens(out, served.TakenByToken()) }),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectArchive(out, node.State().Archive(), clock.Now()) }),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectLimits(out, node.State().Totals(), limits) }),
		&generators{visit: node.State().VisitUsages, now: clock.Now},
	)
}

var (
	nodeInfo = describe("ticketd_node_info",
		"Always 1; its labels say who this node is.", "name", "cluster_id", "role", "version")
	nodeFault = describe("ticketd_node_fault",
		"1 if this node has stopped serving and voting for that fault in its data.", "fault")
	hasLeader       = describe("ticketd_has_leader", "1 if this node knows of a leader.")
	isLeader        = describe("ticketd_is_leader", "1 if this node leads.")
	term            = describe("ticketd_term", "This node's Raft term.")
	appliedIndex    = describe("ticketd_applied_index", "The last log entry that this node has applied.")
	voters          = describe("ticketd_voters", "Voters in the cluster.")
	failuresToSpare = describe("ticketd_failures_to_spare",
		"Voters that may still fail, as this node sees it; negative without a majority.")
	lag       = describe("ticketd_lag_entries", "Log entries by which this node is behind the furthest that it hears from.")
	clockSkew = describe("ticketd_clock_skew_seconds", "How far this node's clock is ahead of the voters' median.")
	format    = describe("ticketd_format", "The cluster's format.")
	maxFormat = describe("ticketd_max_format", "The newest format that this node's version knows.")
	memberUp  = describe("ticketd_member_up", "1 if a member answers this node.", "member")

	diskFree        = describe("ticketd_disk_free_bytes", "Free space on the disk of the data directory.")
	diskNeeded      = describe("ticketd_disk_needed_bytes", "Free space that the log and the next snapshot may need.")
	snapshotFailing = describe("ticketd_snapshot_failing", "1 if this node could not store its latest snapshot.")

	issued        = describe("ticketd_ids_issued_total", "IDs and codes that this node has handed to clients.", "kind")
	burned        = describe("ticketd_ids_burned_total", "IDs and codes that this node has dropped from its memory unused.", "kind")
	clockRefusals = describe("ticketd_clock_refusals_total",
		"Requests for snowflakes or leases that were refused because a clock is wrong.")
)

func (s *Set) collectCounts(out chan<- prometheus.Metric, c *service.Counts) {
	count := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	count(issued, c.Sequences.Issued.Load(), string(fsm.Sequences))
	count(issued, c.CodeSpaces.Issued.Load(), string(fsm.CodeSpaces))
	count(issued, c.Snowflakes.Issued.Load(), string(fsm.Snowflakes))
	count(burned, c.Sequences.Burned.Load()+s.unserved.Load(), string(fsm.Sequences))
	count(burned, c.CodeSpaces.Burned.Load(), string(fsm.CodeSpaces))
	count(clockRefusals, c.ClockRefusals.Load())
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func collectCluster(out chan<- prometheus.Metric, status cluster.Status, overview cluster.Overview) {
	out <- gauge(nodeInfo, 1, status.Name, status.ClusterID, string(status.Role), status.Version)
	for _, fault := range []string{cluster.FaultCopied, cluster.FaultRolledBack, cluster.FaultDiverged} {
		out <- gauge(nodeFault, truth(status.Fault == fault), fault)
	}
	out <- gauge(hasLeader, truth(overview.Leader != ""))
	out <- gauge(isLeader, truth(status.Role == cluster.RoleLeader))
	out <- gauge(term, float64(status.Term))
	out <- gauge(appliedIndex, float64(status.AppliedIndex))
	if overview.Voters == 0 { // it is waiting, removed or stopped, and cannot speak for a cluster
		return
	}
	out <- gauge(format, float64(overview.Format))
	out <- gauge(voters, float64(overview.Voters))
	out <- gauge(failuresToSpare, float64(overview.FailuresToSpare))
	up := map[string]bool{} // a wiped node shares its name with its old self
	for _, node := range overview.Nodes {
		if node.Role != cluster.RoleWaiting {
			up[node.Name] = up[node.Name] || node.Health == cluster.Alive
		}
		if node.ID == status.ID {
			out <- gauge(maxFormat, float64(node.MaxFormat))
			out <- gauge(lag, float64(node.Lag))
			out <- gauge(clockSkew, float64(node.ClockSkewMS)/1000)
		}
	}
	for name, alive := range up {
		out <- gauge(memberUp, truth(alive), name)
	}
}

func collectRoom(out chan<- prometheus.Metric, room cluster.Room) {
	out <- gauge(diskFree, float64(room.Free))
	out <- gauge(diskNeeded, float64(room.Needed))
	out <- gauge(snapshotFailing, truth(room.SnapshotFailure != ""))
}
