# For `promtool test rules`: every alert fires on its fault, and none on a healthy cluster.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: healthy, with a standby and a busy queue
    interval: 1m
    input_series:
      - {series: 'moorage_lease_held{instance="a",group="core",name="leader"}', values: 1x60}
      - {series: 'moorage_lease_held{instance="b",group="core",name="leader"}', values: 0x60}
      - {series: 'moorage_core_kind_stale{instance="a",kind="pods"}', values: 0x60}
      - {series: 'moorage_core_kind_stale{instance="b",kind="pods"}', values: 1x60}
      - {series: 'moorage_core_binds_outstanding{instance="a"}', values: 40x60}
      - {series: 'moorage_binder_results_total{instance="c",action="bind",outcome="done"}', values: 0+100x60}
      - {series: 'moorage_binder_results_total{instance="c",action="bind",outcome="refused"}', values: 0+1x60}
      - {series: 'moorage_binder_events_total{instance="c",outcome="left_out"}', values: 0+100x60}
      - {series: 'moorage_log_lag_messages{instance="a"}', values: 20x60}
      - {series: 'moorage_log_fresh_starts_total{instance="a"}', values: 0x30 1x30}
      - {series: 'moorage_queue_config_valid{instance="d"}', values: 1x60}
      - {series: 'moorage_queue_resource{instance="d",queue="root.a",resource="cpu",state="used"}', values: 9x60}
      - {series: 'moorage_queue_resource{instance="d",queue="root.a",resource="cpu",state="guaranteed"}', values: 10x60}
      - {series: 'moorage_queue_resource{instance="d",queue="root.a",resource="cpu",state="waiting"}', values: 5x60}
      - {series: 'moorage_queue_pods_waiting{instance="d",queue="root.a",reason="Unschedulable"}', values: 5x60}
      - {series: 'moorage_queue_longest_wait_seconds{instance="d",queue="root.a"}', values: 0+60x60}
      - {series: 'moorage_evictions_total{instance="d",cause="preemption",outcome="done"}', values: 0+5x60}
      - {series: 'moorage_descheduler_invalid_policies{instance="e"}', values: 0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 59m, exp_samples: []}

  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'moorage_lease_held{instance="a",group="core",name="leader"}', values: 0x60}
      - {series: 'moorage_core_kind_stale{instance="a",kind="pods"}', values: 1x60}
      - {series: 'moorage_core_kind_stale{instance="a",kind="storageclasses"}', values: 1x60}
      - {series: 'moorage_core_binds_outstanding{instance="a"}', values: 40x60}
      - {series: 'moorage_binder_results_total{instance="c",action="bind",outcome="refused"}', values: 0+9x60}
      - {series: 'moorage_binder_events_total{instance="c",outcome="dropped"}', values: 0+100x60}
      - {series: 'moorage_log_lag_messages{instance="a"}', values: 5000x60}
      - {series: 'moorage_log_fresh_starts_total{instance="a"}', values: 0+1x60}
      - {series: 'moorage_queue_config_valid{instance="d"}', values: 0x60}
      - {series: 'moorage_queue_resource{instance="d",queue="root.a",resource="cpu",state="used"}', values: 0x60}
      - {series: 'moorage_queue_resource{instance="d",queue="root.a",resource="cpu",state="guaranteed"}', values: 10x60}
      - {series: 'moorage_queue_resource{instance="d",queue="root.a",resource="cpu",state="waiting"}', values: 5x60}
      - {series: 'moorage_queue_pods_waiting{instance="d",queue="root.a",reason="Unschedulable"}', values: 5x60}
      - {series: 'moorage_queue_longest_wait_seconds{instance="d",queue="root.a"}', values: 30000+60x60}
      - {series: 'moorage_evictions_total{instance="d",cause="preemption",outcome="done"}', values: 0+50x60}
      - {series: 'moorage_descheduler_invalid_policies{instance="e"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 59m
        exp_samples:
          - {labels: '{alertname="MoorageNoLeader"}', value: 1}
          - {labels: '{alertname="MoorageWatchStale"}', value: 1}
          - {labels: '{alertname="MoorageOptionalWatchStale"}', value: 1}
          - {labels: '{alertname="MoorageBindsStuck"}', value: 1}
          - {labels: '{alertname="MoorageBindsRefused"}', value: 1}
          - {labels: '{alertname="MoorageFoldBehind"}', value: 1}
          - {labels: '{alertname="MoorageLogStartsOver"}', value: 1}
          - {labels: '{alertname="MoorageEventsDropped"}', value: 1}
          - {labels: '{alertname="MoorageQueueConfigInvalid"}', value: 1}
          - {labels: '{alertname="MoorageQueueStarved"}', value: 1}
          - {labels: '{alertname="MooragePodsWaitLong"}', value: 1}
          - {labels: '{alertname="MoorageManyEvictions"}', value: 1}
          - {labels: '{alertname="MoorageDeschedulingPolicyInvalid"}', value: 1}

  - name: nothing runs
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="MoorageNoLeader"}', value: 1}]
