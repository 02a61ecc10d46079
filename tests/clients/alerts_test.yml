# For `promtool test rules`: which alerts fire for these figures, and which stay silent.
rule_files: [../../docs/monitoring/alerts.yml]
tests:
  - name: a group that catches up is left alone
    interval: 1m
    input_series:
      - {series: 'ringtide_group_lag{group="growing"}', values: 20000+100x30}
      - {series: 'ringtide_group_lag{group="stalled"}', values: 20000+0x30}
      - {series: 'ringtide_group_lag{group="recovering"}', values: 90000-100x30}
      - {series: 'ringtide_group_lag{group="near"}', values: 0+10x30}
    promql_expr_test:
      - expr: count by (group) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{group="growing"}', value: 1}
          - {labels: '{group="stalled"}', value: 1}

  - name: memory without a limit is never near it
    interval: 1m
    input_series:
      - {series: 'ringtide_memory_used_bytes{instance="limited"}', values: 95x10}
      - {series: 'ringtide_memory_limit_bytes{instance="limited"}', values: 100x10}
      - {series: 'ringtide_memory_used_bytes{instance="free"}', values: 95x10}
      - {series: 'ringtide_memory_limit_bytes{instance="free"}', values: 0x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="limited"}', value: 1}]

  - name: old losses raise no alert, and new ones do
    interval: 1m
    input_series:
      - {series: ringtide_dead_letters_total, values: 7x20}
      - {series: ringtide_dropped_subscribers_total, values: 0x15 1x4}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="RingtideSubscribersDropped"}', value: 1}]

  - name: only the leader reports a member that is down, and one failover is no alert
    interval: 1m
    input_series:
      - {series: 'ringtide_replication_role{instance="a",role="leader"}', values: 1x20}
      - {series: 'ringtide_replication_role{instance="b",role="leader"}', values: 0x20}
      - {series: 'ringtide_replication_member_up{instance="a",member="c"}', values: 0x20}
      - {series: 'ringtide_replication_member_up{instance="b",member="c"}', values: 0x20}
      - {series: 'ringtide_replication_member_lag_entries{instance="a",member="c"}', values: 50000x20}
      - {series: 'ringtide_replication_elections_total{instance="a"}', values: 1x10 2x10}
      - {series: 'ringtide_replication_has_majority{instance="c"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RingtideMemberDown",instance="a"}', value: 1}
          - {labels: '{alertname="RingtideNoMajority",instance="c"}', value: 1}
