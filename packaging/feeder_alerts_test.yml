# promtool test rules feeder_alerts_test.yml
rule_files: [feeder_alerts.yml]
evaluation_interval: 1m

tests:
  - name: a block that is moved in time is no alarm, but one that is not moved is
    interval: 1m
    input_series:
      - {series: 'ticketd_postgres_block_left_ratio{job="shop",database="a",sequence="orders"}', values: 0.18x4 1x4 0.05x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: TicketdBlockRunningOut}
      - eval_time: 13m
        alertname: TicketdBlockRunningOut
        exp_alerts:
          - exp_labels: {job: shop, database: a, sequence: orders, severity: critical}
            exp_annotations:
              summary: orders in a has 5% of its block left
              description: Inserts fail when it ends. The feeder's log says why it cannot move the sequence.

  - name: one feeder is enough, and none is an alarm also when it cannot be scraped
    interval: 1m
    input_series:
      - {series: 'ticketd_postgres_up{job="shop",instance="1",database="a"}', values: 0x10 stale}
      - {series: 'ticketd_postgres_up{job="shop",instance="2",database="a"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: TicketdDatabaseNotFed}
      - eval_time: 20m
        alertname: TicketdDatabaseNotFed
        exp_alerts:
          - exp_labels: {job: shop, database: a, severity: critical}
            exp_annotations:
              summary: No feeder reaches a
              description: Its inserts go on until a block ends. `ticketd postgres status` shows how long that is.

  - name: a migration adds a table that nobody adopts
    interval: 1m
    input_series:
      - {series: 'ticketd_postgres_sequences{job="shop",database="a",state="ok"}', values: 30x10}
      - {series: 'ticketd_postgres_sequences{job="shop",database="a",state="left_alone"}', values: 1x10}
      - {series: 'ticketd_postgres_sequences{job="shop",database="a",state="not_adopted"}', values: 1x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: TicketdSequenceNotSafe
        exp_alerts:
          - exp_labels: {job: shop, database: a, state: not_adopted, severity: warning}
            exp_annotations:
              summary: a has sequences in the state not_adopted
              description: They may repeat another shard's keys. `ticketd postgres status` names them, and says what to do.
