# Prometheus alert rules for ticketd. They take each cluster to be one scrape job.
groups:
  - name: ticketd
    rules:
      - alert: TicketdNoLeader
        expr: max by (job) (ticketd_has_leader) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} has no leader, and grants nothing"
          description: "Run `ticketd status` to see which nodes are missing, and bring them back."

      # With every node down, the rule above has nothing to read.
      - alert: TicketdUnreachable
        expr: max by (job) (last_over_time(ticketd_has_leader[1d])) unless max by (job) (ticketd_has_leader)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "No node of {{ $labels.job }} can be scraped"
          description: "Either all are down, or Prometheus has lost its way to them or its token."

      - alert: TicketdNoFailureToSpare
        expr: max by (job) (ticketd_failures_to_spare) < 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} cannot survive another failure"
          description: "Run `ticketd node list`, then bring back or replace the missing node."

      - alert: TicketdNodeFault
        expr: ticketd_node_fault == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has stopped serving and voting: {{ $labels.fault }}"
          description: "Its data cannot be trusted, and `ticketd status` says why. Keep its data directory, and start it on a new one."

      - alert: TicketdGeneratorAlmostUsed
        expr: max by (job, kind, name) (ticketd_generator_used_ratio) > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }}/{{ $labels.name }} is {{ $value | humanizePercentage }} used"
          description: "Raise its max, or move to a larger generator. It never wraps, and refuses once it is used up."

      - alert: TicketdClockSkew
        expr: abs(ticketd_clock_skew_seconds) > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} off"
          description: "Check its time service. A leader that is more than 2s off refuses to lease snowflake workers."

      - alert: TicketdArchiveRefusing
        expr: max by (job) (ticketd_archive_refusing) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} issues nothing, for its archive's sake"
          description: "The archive is out of reach after a restart, or shows a rollback or a takeover. `ticketd archive status` says which."

      # A record is due every 10s. The lowest age counts, since a node that is cut off sees no new one.
      - alert: TicketdArchiveBehind
        expr: min by (job) (ticketd_archive_record_age_seconds) > 60 or min by (job) (ticketd_archive_away) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} cannot write its archive"
          description: "Ledgers, partitions, aliases and changes are refused, and other generators stop at their horizons. `ticketd archive status` says why."

      - alert: TicketdHorizonNear
        expr: min by (job, kind, name) (ticketd_archive_horizon_seconds) < 3600 and on (job) min by (job) (ticketd_archive_record_age_seconds) > 60
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.kind }}/{{ $labels.name }} meets its horizon in {{ $value | humanizeDuration }}"
          description: "Bring the archive back. If it is lost for good, run `ticketd archive disable --force`."

      # This suits the default of a backup an hour.
      - alert: TicketdArchiveBackupOld
        expr: min by (job) (ticketd_archive_backup_age_seconds) > 3 * 3600
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The archive of {{ $labels.job }} has no backup from the last three hours"
          description: "The journal grows, and a restore takes longer. `ticketd archive status` says why the leader cannot write one."

      - alert: TicketdLimitNear
        expr: max by (job, limit) (ticketd_limit_used_ratio and on (job, instance) ticketd_is_leader == 1) > 0.8
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} uses {{ $value | humanizePercentage }} of --{{ $labels.limit }}"
          description: "Raise it on every node. At --max-keys the oldest keys are dropped; at any other limit, requests are refused."

      - alert: TicketdCertificateExpiring
        expr: ticketd_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within two weeks, or has expired"
          description: "Replace its two files. The node needs no restart."

      # A node that is draining answers its readiness probe with 503, which is no error.
      - alert: TicketdErrors
        expr: >-
          sum by (job) (rate(ticketd_requests_total{status=~"5..", route!="GET /readyz"}[5m]))
          / sum by (job) (rate(ticketd_requests_total{route!="GET /readyz"}[5m])) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} fails {{ $value | humanizePercentage }} of its requests"
          description: "ticketd_requests_total shows on which routes and nodes, and `ticketd status` may say why."

      - alert: TicketdSlowDisk
        expr: histogram_quantile(0.99, rate(ticketd_fsync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The disk of {{ $labels.instance }} takes over 100 ms for some writes"
          description: "Grants wait for such writes, and a slow leader hands over. Give the node a quicker disk, or one of its own."

      - alert: TicketdDiskFilling
        expr: ticketd_disk_free_bytes < ticketd_disk_needed_bytes
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The disk of {{ $labels.instance }} may lack room for its next snapshot"
          description: "Make room, or enlarge the disk. `ticketd status` says how much it needs."

      - alert: TicketdSnapshotFailing
        expr: ticketd_snapshot_failing == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot store a snapshot"
          description: "Its log grows until the disk is full, and then the node stops. `ticketd status` gives the cause."

      # A rolling restart of five voters may change the leader five times.
      - alert: TicketdLeaderFlapping
        expr: max by (job) (increase(ticketd_leader_changes_total[15m])) > 8
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader"
          description: "Look for a lossy network, a slow disk or a starved node. Over long distances, raise --election-timeout."

      - alert: TicketdUpgradeUnfinished
        expr: max by (job) (ticketd_max_format) > max by (job) (ticketd_format)
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has been half upgraded for six hours"
          description: "Upgrade every node, then run `ticketd upgrade finish`."

      # Two clusters behind one address issue the same IDs.
      - alert: TicketdSeveralClusters
        expr: count by (job) (count by (job, cluster_id) (ticketd_node_info{cluster_id!=""})) > 1
        labels:
          severity: critical
        annotations:
          summary: "The nodes of {{ $labels.job }} belong to {{ $value }} different clusters"
          description: "Stop the nodes that do not belong. `ticketd status` shows each one's cluster ID."

      # It must hold for an hour, so that one import or burst is no alarm.
      - alert: TicketdGeneratorRunningOut
        expr: min by (job, kind, name) (ticketd_generator_time_left_seconds) < 30 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }}/{{ $labels.name }} runs out in {{ $value | humanizeDuration }} at its present rate"
          description: "Raise its max or max_length, or find who takes so many in ticketd_token_ids_total."
