package metrics

import (
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/fsm"
)

var (
	archiveEnabled  = describe("ticketd_archive_enabled", "1 if no generator goes further than the archive knows.")
	archiveRefusing = describe("ticketd_archive_refusing",
		"1 if the cluster issues nothing until its archive has been checked, or because of what was found there.")
	archiveAway = describe("ticketd_archive_away",
		"1 if ledgers, partitions, aliases and changes are refused, since the archive cannot take them.")
	recordAge = describe("ticketd_archive_record_age_seconds", "Time since the archive's last record, while it is enabled.")
	backupAge = describe("ticketd_archive_backup_age_seconds", "Time since the archive's last backup, while it is enabled.")
)

func collectArchive(out chan<- prometheus.Metric, archive fsm.ArchiveState, now time.Time) {
	enabled := archive.Mode == fsm.ArchiveEnabled
	out <- gauge(archiveEnabled, truth(enabled))
	out <- gauge(archiveRefusing, truth(archive.Refusal() != nil))
	out <- gauge(archiveAway, truth(archive.Away))
	if enabled {
		out <- gauge(recordAge, age(archive.RecordedMS, now))
		out <- gauge(backupAge, age(archive.BackupMS, now))
	}
}

// age is infinite for what has never happened, so that an alert on a high one covers that too.
func age(unixMS int64, now time.Time) (seconds float64) {
	if unixMS == 0 {
		return math.Inf(1)
	}
	return max(now.Sub(time.UnixMilli(unixMS)).Seconds(), 0)
}
