# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: one node without a leader is no outage, but all are
    interval: 15s
    input_series:
      - {series: 'ticketd_has_leader{job="ids",instance="a"}', values: 0x20}
      - {series: 'ticketd_has_leader{job="ids",instance="b"}', values: 1x3 0 1x3 0x11}
    alert_rule_test:
      - {eval_time: 1m, alertname: TicketdNoLeader}
      - {eval_time: 2m, alertname: TicketdNoLeader}
      - eval_time: 3m
        alertname: TicketdNoLeader
        exp_alerts:
          - exp_labels: {job: ids, severity: critical}
            exp_annotations:
              summary: ids has no leader, and grants nothing
              description: Run `ticketd status` to see which nodes are missing, and bring them back.

  - name: every node vanishes
    interval: 1m
    input_series:
      - {series: 'ticketd_has_leader{job="ids",instance="a"}', values: 1 stale}
      - {series: 'ticketd_has_leader{job="ids",instance="b"}', values: 1x4 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: TicketdUnreachable}
      - eval_time: 7m
        alertname: TicketdUnreachable
        exp_alerts:
          - exp_labels: {job: ids, severity: critical}
            exp_annotations:
              summary: No node of ids can be scraped
              description: Either all are down, or Prometheus has lost its way to them or its token.

  - name: a restart is not reported, but a node that stays away is
    interval: 1m
    input_series:
      - {series: 'ticketd_failures_to_spare{job="ids",instance="a"}', values: 1 0 0 1 1 1 1 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: TicketdNoFailureToSpare}
      - eval_time: 13m
        alertname: TicketdNoFailureToSpare
        exp_alerts:
          - exp_labels: {job: ids, severity: warning}
            exp_annotations:
              summary: ids cannot survive another failure
              description: Run `ticketd node list`, then bring back or replace the missing node.

  - name: a full generator is reported once, not by each node
    interval: 1m
    input_series:
      - {series: 'ticketd_generator_used_ratio{job="ids",instance="a",kind="sequences",name="orders"}', values: 0.85x10}
      - {series: 'ticketd_generator_used_ratio{job="ids",instance="b",kind="sequences",name="orders"}', values: 0.84x10}
      - {series: 'ticketd_generator_used_ratio{job="ids",instance="a",kind="codespaces",name="links"}', values: 0.8x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: TicketdGeneratorAlmostUsed
        exp_alerts:
          - exp_labels: {job: ids, kind: sequences, name: orders, severity: warning}
            exp_annotations:
              summary: sequences/orders is 85% used
              description: Raise its max, or move to a larger generator. It never wraps, and refuses once it is used up.

  - name: a clock that is behind counts too
    interval: 1m
    input_series:
      - {series: 'ticketd_clock_skew_seconds{job="ids",instance="a"}', values: 0.2x5}
      - {series: 'ticketd_clock_skew_seconds{job="ids",instance="b"}', values: -3x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: TicketdClockSkew
        exp_alerts:
          - exp_labels: {job: ids, instance: b, severity: warning}
            exp_annotations:
              summary: The clock of b is 3s off
              description: Check its time service. A leader that is more than 2s off refuses to lease snowflake workers.

  - name: a node that stops itself is reported at once, with its fault
    interval: 1m
    input_series:
      - {series: 'ticketd_node_fault{job="ids",instance="a",fault="copied"}', values: 0x5}
      - {series: 'ticketd_node_fault{job="ids",instance="a",fault="diverged"}', values: 0 0 1x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: TicketdNodeFault}
      - eval_time: 2m
        alertname: TicketdNodeFault
        exp_alerts:
          - exp_labels: {job: ids, instance: a, fault: diverged, severity: critical}
            exp_annotations:
              summary: "a has stopped serving and voting: diverged"
              description: Its data cannot be trusted, and `ticketd status` says why. Keep its data directory, and start it on a new one.

  - name: the check after a restart is not reported, but a refusal that lasts is
    interval: 15s
    input_series:
      - {series: 'ticketd_archive_refusing{job="ids",instance="a"}', values: 1 0x7 1x10}
      - {series: 'ticketd_archive_refusing{job="ids",instance="b"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: TicketdArchiveRefusing}
      - eval_time: 4m
        alertname: TicketdArchiveRefusing
        exp_alerts:
          - exp_labels: {job: ids, severity: critical}
            exp_annotations:
              summary: ids issues nothing, for its archive's sake
              description: The archive is out of reach after a restart, or shows a rollback or a takeover. `ticketd archive status` says which.

  - name: a near horizon matters only once no node sees new records
    interval: 1m
    input_series:
      - {series: 'ticketd_archive_record_age_seconds{job="ids",instance="a"}', values: 5x4 65+60x5}
      - {series: 'ticketd_archive_record_age_seconds{job="ids",instance="cut-off"}', values: 600+60x10}
      - {series: 'ticketd_archive_horizon_seconds{job="ids",instance="a",kind="sequences",name="orders"}', values: 600x10}
      - {series: 'ticketd_archive_horizon_seconds{job="ids",instance="a",kind="sequences",name="users"}', values: 80000x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TicketdArchiveBehind}
      - {eval_time: 4m, alertname: TicketdHorizonNear}
      - eval_time: 8m
        alertname: TicketdArchiveBehind
        exp_alerts:
          - exp_labels: {job: ids, severity: warning}
            exp_annotations:
              summary: ids cannot write its archive
              description: Ledgers, partitions, aliases and changes are refused, and other generators stop at their horizons. `ticketd archive status` says why.
      - eval_time: 5m
        alertname: TicketdHorizonNear
        exp_alerts:
          - exp_labels: {job: ids, kind: sequences, name: orders, severity: critical}
            exp_annotations:
              summary: sequences/orders meets its horizon in 10m 0s
              description: Bring the archive back. If it is lost for good, run `ticketd archive disable --force`.

  - name: an archive that never gets a backup
    interval: 1m
    input_series:
      - {series: 'ticketd_archive_backup_age_seconds{job="ids",instance="a"}', values: Inf+0x40}
      - {series: 'ticketd_archive_backup_age_seconds{job="well",instance="b"}', values: 1200+60x40}
    alert_rule_test:
      - {eval_time: 10m, alertname: TicketdArchiveBackupOld}
      - eval_time: 35m
        alertname: TicketdArchiveBackupOld
        exp_alerts:
          - exp_labels: {job: ids, severity: warning}
            exp_annotations:
              summary: The archive of ids has no backup from the last three hours
              description: The journal grows, and a restore takes longer. `ticketd archive status` says why the leader cannot write one.

  - name: only the leader's limits hold
    interval: 1m
    input_series:
      - {series: 'ticketd_limit_used_ratio{job="ids",instance="a",limit="max-aliases"}', values: 0.5x9 0.9x30}
      - {series: 'ticketd_limit_used_ratio{job="ids",instance="b",limit="max-aliases"}', values: 0.99x40}
      - {series: 'ticketd_is_leader{job="ids",instance="a"}', values: 1x40}
      - {series: 'ticketd_is_leader{job="ids",instance="b"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: TicketdLimitNear}
      - eval_time: 30m
        alertname: TicketdLimitNear
        exp_alerts:
          - exp_labels: {job: ids, limit: max-aliases, severity: warning}
            exp_annotations:
              summary: ids uses 90% of --max-aliases
              description: Raise it on every node. At --max-keys the oldest keys are dropped; at any other limit, requests are refused.

  - name: a certificate nears its end
    interval: 1m
    input_series:
      - {series: 'ticketd_certificate_expiry_timestamp_seconds{job="ids",instance="a"}', values: 1210200x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: TicketdCertificateExpiring}
      - eval_time: 30m
        alertname: TicketdCertificateExpiring
        exp_alerts:
          - exp_labels: {job: ids, instance: a, severity: warning}
            exp_annotations:
              summary: The certificate of a expires within two weeks, or has expired
              description: Replace its two files. The node needs no restart.

  - name: failed requests count, and failed probes do not
    interval: 1m
    input_series:
      - {series: 'ticketd_requests_total{job="ids",route="GET /readyz",status="503"}', values: 0+50x40}
      - {series: 'ticketd_requests_total{job="ids",route="redis INCR",status="200"}', values: 0+90x40}
      - {series: 'ticketd_requests_total{job="ids",route="redis INCR",status="503"}', values: 0x19 10+10x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: TicketdErrors}
      - eval_time: 35m
        alertname: TicketdErrors
        exp_alerts:
          - exp_labels: {job: ids, severity: warning}
            exp_annotations:
              summary: ids fails 10% of its requests
              description: ticketd_requests_total shows on which routes and nodes, and `ticketd status` may say why.

  - name: a disk turns slow
    interval: 1m
    input_series:
      - {series: 'ticketd_fsync_duration_seconds_bucket{job="ids",instance="a",le="0.1"}', values: 0+100x19 1950+50x20}
      - {series: 'ticketd_fsync_duration_seconds_bucket{job="ids",instance="a",le="0.5"}', values: 0+100x40}
      - {series: 'ticketd_fsync_duration_seconds_bucket{job="ids",instance="a",le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {eval_time: 15m, alertname: TicketdSlowDisk}
      - eval_time: 35m
        alertname: TicketdSlowDisk
        exp_alerts:
          - exp_labels: {job: ids, instance: a, severity: warning}
            exp_annotations:
              summary: The disk of a takes over 100 ms for some writes
              description: Grants wait for such writes, and a slow leader hands over. Give the node a quicker disk, or one of its own.

  - name: a rolling restart is no flapping
    interval: 1m
    input_series:
      - {series: 'ticketd_leader_changes_total{job="ids",instance="a"}', values: 1+1x5 6x19 7+1x15}
    alert_rule_test:
      - {eval_time: 12m, alertname: TicketdLeaderFlapping}
      - eval_time: 39m
        alertname: TicketdLeaderFlapping
        exp_alerts:
          - exp_labels: {job: ids, severity: warning}
            exp_annotations:
              summary: ids keeps changing its leader
              description: Look for a lossy network, a slow disk or a starved node. Over long distances, raise --election-timeout.

  - name: an upgrade may take some hours
    interval: 1m
    input_series:
      - {series: 'ticketd_max_format{job="ids",instance="a"}', values: 2x400}
      - {series: 'ticketd_format{job="ids",instance="a"}', values: 1x400}
    alert_rule_test:
      - {eval_time: 5h, alertname: TicketdUpgradeUnfinished}
      - eval_time: 6h1m
        alertname: TicketdUpgradeUnfinished
        exp_alerts:
          - exp_labels: {job: ids, severity: warning}
            exp_annotations:
              summary: ids has been half upgraded for six hours
              description: Upgrade every node, then run `ticketd upgrade finish`.

  - name: a waiting node is in no other cluster
    interval: 1m
    input_series:
      - {series: 'ticketd_node_info{job="ids",instance="a",cluster_id="x"}', values: 1x20}
      - {series: 'ticketd_node_info{job="ids",instance="b",cluster_id=""}', values: 1x9 stale}
      - {series: 'ticketd_node_info{job="ids",instance="b",cluster_id="y"}', values: _x10 1x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: TicketdSeveralClusters}
      - eval_time: 15m
        alertname: TicketdSeveralClusters
        exp_alerts:
          - exp_labels: {job: ids, severity: critical}
            exp_annotations:
              summary: The nodes of ids belong to 2 different clusters
              description: Stop the nodes that do not belong. `ticketd status` shows each one's cluster ID.

  - name: a burst is no alarm, but a lasting rate is
    interval: 1m
    input_series:
      - {series: 'ticketd_generator_time_left_seconds{job="ids",kind="sequences",name="orders"}', values: 60x9 1e9x9 86400x70}
    alert_rule_test:
      - {eval_time: 65m, alertname: TicketdGeneratorRunningOut}
      - eval_time: 85m
        alertname: TicketdGeneratorRunningOut
        exp_alerts:
          - exp_labels: {job: ids, kind: sequences, name: orders, severity: warning}
            exp_annotations:
              summary: sequences/orders runs out in 1d 0h 0m 0s at its present rate
              description: Raise its max or max_length, or find who takes so many in ticketd_token_ids_total.

  - name: a disk fills up, and then holds no snapshot
    interval: 1m
    input_series:
      - {series: 'ticketd_disk_free_bytes{job="ids",instance="a"}', values: 900x4 400x20}
      - {series: 'ticketd_disk_needed_bytes{job="ids",instance="a"}', values: 500x25}
      - {series: 'ticketd_snapshot_failing{job="ids",instance="a"}', values: 0x14 1x10}
    alert_rule_test:
      - {eval_time: 8m, alertname: TicketdDiskFilling}
      - {eval_time: 12m, alertname: TicketdSnapshotFailing}
      - eval_time: 12m
        alertname: TicketdDiskFilling
        exp_alerts:
          - exp_labels: {job: ids, instance: a, severity: warning}
            exp_annotations:
              summary: The disk of a may lack room for its next snapshot
              description: Make room, or enlarge the disk. `ticketd status` says how much it needs.
      - eval_time: 17m
        alertname: TicketdSnapshotFailing
        exp_alerts:
          - exp_labels: {job: ids, instance: a, severity: critical}
            exp_annotations:
              summary: a cannot store a snapshot
              description: Its log grows until the disk is full, and then the node stops. `ticketd status` gives the cause.
