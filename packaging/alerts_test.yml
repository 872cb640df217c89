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
              description: Each generator stops at its horizon. `ticketd archive status` says what is in the way, and how long they last.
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
              description: A restore would lose the aliases and tokens made since. The leader's log says why it cannot write one.
