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
