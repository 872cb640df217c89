# Prometheus alert rules for `ticketd postgres feed --metrics-addr`. They take the feeders of one schema to be one scrape job.
groups:
  - name: ticketd-feeder
    rules:
      # A feeder moves a sequence at about 0.2. Of a block for a day, 0.1 lasts for over two hours.
      - alert: TicketdBlockRunningOut
        expr: min by (job, database, sequence) (ticketd_postgres_block_left_ratio) < 0.1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.sequence }} in {{ $labels.database }} has {{ $value | humanizePercentage }} of its block left"
          description: "Inserts fail when it ends. The feeder's log says why it cannot move the sequence."

      # Without a feeder, the rule above has nothing to read.
      - alert: TicketdDatabaseNotFed
        expr: max by (job, database) (last_over_time(ticketd_postgres_up[1d])) unless max by (job, database) (ticketd_postgres_up) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No feeder reaches {{ $labels.database }}"
          description: "Its inserts go on until a block ends. `ticketd postgres status` shows how long that is."

      - alert: TicketdSequenceNotSafe
        expr: max by (job, database, state) (ticketd_postgres_sequences{state!~"ok|left_alone|used_up"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.database }} has sequences in the state {{ $labels.state }}"
          description: "They may repeat another shard's keys. `ticketd postgres status` names them, and says what to do."
